/* Telling a queue's own indexes from those that its users have made, or have remade by hand. */
#ifndef DBQUEUE_LANE_INDEX_H
#define DBQUEUE_LANE_INDEX_H

#include "utils/relcache.h"

#include "catalog/limits.h"

/* The indexes of a queue; see queue/lane/lane.h. */
typedef enum Lane
{
	LANE_NUMBER,
	LANE_PRIORITY,
	LANE_DUE,
	LANE_SUBJECT,
	LANE_SWEEP,
	LANE_LEASED,
	LANE_ID,
	LANE_BY_KEY
} Lane;

#define LANE_COUNT (LANE_BY_KEY + 1)

/* The facts about a queue that decide which lanes it has, and what their keys are. */
typedef struct LaneSpec
{
	bool is_source;
	bool by_priority;
	int lease_column;
	const Limits *limits;
} LaneSpec;

/*
 * Finds the index of each lane that the queue needs, and leaves the other places alone. Returns why
 * the table is not usable as a queue, or NULL.
 */
extern const char *lane_index_map(Relation table, const LaneSpec *spec, Oid lanes[LANE_COUNT],
								  bool *has_other_indexes);

#endif
