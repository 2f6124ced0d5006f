/*
 * A set of key ranges of one lane that hold nothing to take, so that scans can jump over them.
 *
 * Forgetting a range costs only time, but a false one strands messages. Two rules keep them true:
 *
 * - A writer inserts its index entry, then cuts the set at that key, then commits.
 * - A scan notes the generation before it reads the index, and what it adds is first reduced by
 *   every cut since then. If those are too many to recall, it adds nothing.
 *
 * So a scan either saw the entry, or loses the range at that key to the cut. Writers cut even with
 * dbqueue.skip_empty_ranges off, so sessions may differ in that setting.
 *
 * The caller holds the queue's lock: shared for ranges_skip, exclusive for the rest. None of these
 * raises an error; without memory they forget.
 */
#ifndef DBQUEUE_RANGES_H
#define DBQUEUE_RANGES_H

#include "storage/lwlock.h"
#include "utils/dsa.h"

typedef struct LaneKey
{
	int64 group;
	int64 time;
	int64 number;
} LaneKey;

#define LANE_KEY_FIRST ((LaneKey){PG_INT64_MIN, PG_INT64_MIN, PG_INT64_MIN})
#define LANE_KEY_LAST ((LaneKey){PG_INT64_MAX, PG_INT64_MAX, PG_INT64_MAX})

/* From `from` up to, but not including, `to`. */
typedef struct Range
{
	LaneKey from;
	LaneKey to;
} Range;

#define RECENT_CUTS 32

typedef struct RangeSet
{
	dsa_pointer ranges; /* sorted; neither overlapping nor touching */
	int count;
	int allocated;
	ptrdiff_t lock_offset; /* from the set to its lock, which is the same in every process */
	uint64 generation;
	LaneKey recent_cuts[RECENT_CUTS];
} RangeSet;

static inline int
lane_key_compare(LaneKey a, LaneKey b)
{
	if (a.group != b.group)
		return a.group < b.group ? -1 : 1;
	if (a.time != b.time)
		return a.time < b.time ? -1 : 1;
	if (a.number != b.number)
		return a.number < b.number ? -1 : 1;
	return 0;
}

static inline bool
lane_key_before(LaneKey a, LaneKey b)
{
	return lane_key_compare(a, b) < 0;
}

static inline LaneKey
lane_key_after(LaneKey key)
{
	if (key.number < PG_INT64_MAX)
		key.number++;
	return key;
}

extern void ranges_init(RangeSet *set, LWLock *lock);

/* The first stretch, at or after `from`, that is not known to be empty. */
extern Range ranges_skip(const RangeSet *set, LaneKey from);

/* With only_extend, a range that touches no other is not worth a place. */
extern void ranges_add(RangeSet *set, Range range, uint64 seen_generation, bool only_extend);

/* Cuts from the key to the end of its group and time, where later numbers will go too. */
extern void ranges_cut(RangeSet *set, LaneKey key);

/* Takes back a range that relied on the caller's own, now undone, removals. */
extern void ranges_erase(RangeSet *set, Range range);

extern void ranges_forget(RangeSet *set);

#endif
