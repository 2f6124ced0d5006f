/*
 * Where a key's rows begin in each section of the key lane. Whatever lies below a floor is dead or
 * has lapsed, so a scan starts there, and dead rows cost one visit however long a snapshot keeps
 * them. A floor that is too low costs only time.
 *
 * A row that stays for long, such as a slow worker's lease, keeps its floor down. The dead rows
 * that gather above it are remembered as gaps.
 */
#ifndef DBQUEUE_FLOORS_H
#define DBQUEUE_FLOORS_H

#include "queue/lane/sections.h"

/* A lane key without its group. */
typedef struct Floor
{
	int64 time;
	int64 number;
} Floor;

/* The floor of a section that has no row. */
#define NO_FLOOR ((Floor){PG_INT64_MAX, PG_INT64_MAX})

typedef struct Floors
{
	Floor of[SECTION_COUNT];
} Floors;

#define MOST_GAPS 64

/* In the order of the lane, if they come from the directory. */
typedef struct Gaps
{
	int count;
	Range of[MOST_GAPS];
} Gaps;

static inline bool
floor_is_set(Floor floor)
{
	return floor.time != PG_INT64_MAX;
}

static inline void
floor_lower(Floor *floor, Floor to)
{
	if (to.time < floor->time || (to.time == floor->time && to.number < floor->number))
		*floor = to;
}

static inline void
floors_lower(Floors *floors, const Floors *to)
{
	for (Section section = 0; section < SECTION_COUNT; section++)
		floor_lower(&floors->of[section], to->of[section]);
}

static inline void
floors_set_empty(Floors *floors)
{
	for (Section section = 0; section < SECTION_COUNT; section++)
		floors->of[section] = NO_FLOOR;
}

/* For a key of which nothing is known. */
static inline void
floors_set_unknown(Floors *floors)
{
	for (Section section = 0; section < SECTION_COUNT; section++)
		floors->of[section] = (Floor){section_time(section, 0), PG_INT64_MIN};
}

static inline bool
floors_are_empty(const Floors *floors)
{
	for (Section section = 0; section < SECTION_COUNT; section++)
	{
		if (floor_is_set(floors->of[section]))
			return false;
	}
	return true;
}

#endif
