/*
 * Empty ranges: the parts of a lane that are known to hold nothing to take.
 *
 * A message that has been taken leaves a dead index entry until vacuum removes it, and an old
 * snapshot can put that off for hours. So a scan that passes dead entries records their range of
 * keys in shared memory, and later scans jump over it. Each lane of each queue has one RangeSet.
 *
 * Forgetting a range only costs time, but a false range would hide a message for good. So the
 * invariant is that no range covers the key of a committed row that a consumer may take along that
 * lane. The four arguments below keep it.
 *
 * 1. A scan adds only what it has seen to be empty.
 *
 * It judges each row by the row's own header, and not by its snapshot (queue/store/scan.c). A row
 * is gone if its insert was rolled back or its removal has committed. While its insert, or another
 * transaction's removal, is still open, the row counts as there and ends the range.
 *
 * 2. A new row cannot end up inside a range.
 *
 * A writer and a scan each take three steps, in this order:
 *
 *    writer   insert the index entry,  cut the set at its key,  commit
 *    scan     note the generation,     read the index,          add the range
 *
 * A cut erases the ranges at a key, raises the generation, and is noted in recent_cuts. Suppose
 * that the scan wants to add a range over the writer's key. Then it did not see the entry, so the
 * entry was inserted after the scan had noted the generation, and the cut is later still. If the
 * cut comes before the add, ranges_add() finds it among the cuts since that generation and leaves
 * its keys out; if there have been too many cuts to recall, it adds nothing. If the cut comes after
 * the add, it erases that part of the range. Either way the key is uncovered before the row
 * commits. A scan that jumped over the key before the cut has missed nothing, since it took its
 * snapshot before that commit.
 *
 * A lease, a nack, an extension or an edit writes a new version of the row, which is a new row in
 * this sense. All rows that anyone can come to see go through queue/store/writer.c, which cuts even
 * with dbqueue.skip_empty_ranges off, so sessions may differ in that setting. Only a restore, or a
 * session that acts as a logical replica, writes in another way, and a trigger then has all the
 * ranges forgotten (queue/api/guard.c).
 *
 * 3. A consumer that rolls back takes its ranges back.
 *
 * In a target queue, a consumer also counts its own uncommitted removals as empty, so that nobody
 * walks over them again. Others lose nothing by that, since they would skip those rows anyway.
 * Before the consumer adds such a range, it records the keys in its transaction's state as held. If
 * the transaction or the savepoint rolls back, queue/send/commit.c erases the held keys and wakes a
 * waiter. No other scan can put them back: by rule 1 it saw those rows as there, or else it jumped
 * over them and adds only what lies on either side. PREPARE erases them too, since ROLLBACK
 * PREPARED runs none of our code. Only for the instant between the rollback and the erasing is a
 * row both there and covered.
 *
 * 4. A message that has expired or is out of attempts may be covered, since nobody may take it.
 *
 * A consumer covers it only if it is also in the sweep lane, where it stays uncovered so that the
 * keeper finds it. If a change of options, or a clock that was set back, may have revived such a
 * message, all of the queue's ranges are forgotten (QueueState.skipped_as_of).
 *
 * A crash or a restart loses all ranges, and an empty set hides nothing. A standby keeps none. On a
 * server with assertions, queue/store/range_audit.c compares a sample of the ranges with the index.
 *
 * The caller of these functions holds QueueState.lock: shared for ranges_skip(), and exclusive for
 * those that change the set. It is never held while the index is read. None of them raises an error
 * for want of memory; they forget a range instead.
 */
#ifndef DBQUEUE_RANGES_H
#define DBQUEUE_RANGES_H

#include "storage/lwlock.h"
#include "utils/dsa.h"

/* A place in a lane, ordered by group, then time, then msg_no. lane.h says what the parts hold. */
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

/* How many cuts a scan can be overtaken by and still add its range. */
#define RECENT_CUTS 32

typedef struct RangeSet
{
	dsa_pointer ranges; /* sorted; neither overlapping nor touching */
	int count;
	int allocated;
	ptrdiff_t lock_offset; /* from the set to its lock, which is the same in every process */
	uint64 generation;	   /* rises with each cut */
	LaneKey recent_cuts[RECENT_CUTS]; /* a ring, indexed by generation */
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

/* Copies the first ranges that end within the stretch, and returns how many. */
extern int ranges_list(const RangeSet *set, Range within, Range *found, int most);

/*
 * Adds a range that a scan has seen to be empty, less whatever has been cut since
 * `seen_generation`. With only_extend it may join a neighbour, but is too short to be worth a place
 * of its own.
 */
extern void ranges_add(RangeSet *set, Range range, uint64 seen_generation, bool only_extend);

/*
 * For a writer that has inserted an entry at the key. Also uncovers the higher numbers of that
 * group and time, so that one cut serves a whole batch.
 */
extern void ranges_cut(RangeSet *set, LaneKey key);

/* Takes back a range that was empty only by the caller's own removals, which may now be undone. */
extern void ranges_erase(RangeSet *set, Range range);

/* Drops every range, and keeps the scans that are under way from adding theirs. */
extern void ranges_forget(RangeSet *set);

#endif
