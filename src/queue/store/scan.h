/*
 * A walk along a lane that jumps over its empty ranges, and teaches new ones as it goes.
 *
 * Whether a row is gone is judged from its own header, never from the caller's snapshot. A row
 * counts as there while its insert, or another transaction's removal, is uncommitted. So any caller
 * may teach, whatever its isolation level or filter. The caller's own removals count as gone in a
 * target queue; the transaction takes those ranges back if the transaction does not commit.
 */
#ifndef DBQUEUE_SCAN_H
#define DBQUEUE_SCAN_H

#include "utils/snapshot.h"

#include "queue/lane/lane.h"
#include "queue/store/queue.h"

/* Dead entries in a row, which will become one empty range. */
typedef struct EmptyRun
{
	Range range;
	int64 entries;
	Range held;		  /* the part that has the caller's own removals, if from < to */
	int64 since_held; /* entries after it */
} EmptyRun;

typedef struct LaneScan
{
	/* The caller may set these before the first peek. */
	int64 earliest; /* rows outside these times are passed over */
	int64 latest;
	int64 budget; /* entries to look at; it then stops at the next new key */
	bool hides_own_removals;
	int64 expected; /* how many rows the caller is likely to want */

	/* What the walk has found. */
	int64 next_time;	  /* the earliest time after `latest` */
	bool saw_uncommitted; /* a row that may yet come to be available */
	bool is_contended;	  /* another transaction is removing the current row */
	bool has_stopped;	  /* for want of budget */

	bool remembers; /* it jumps over empty ranges, and teaches them */
	bool has_row;
	bool is_in_stretch;
	bool stretch_ends_at_range;
	Lane lane;
	MemoryContext memory;
	Queue *queue;
	Snapshot snapshot;
	Range rest;
	int64 id;
	IndexScanDesc index_scan;
	LaneKey stretch_end;
	uint64 generation;
	TupleTableSlot *row;
	LaneKey key;
	EmptyRun run;
} LaneScan;

/* Take the snapshot first. */
extern LaneScan *scan_open(Queue *queue, Lane lane, Range range, Snapshot snapshot);
extern LaneScan *scan_open_id(Queue *queue, int64 id, Snapshot snapshot);

/* Over the number lane, from `first` up to but not including `end`. */
extern LaneScan *scan_open_numbers(Queue *queue, int64 first, int64 end, Snapshot snapshot);

/* The next row that the snapshot sees and that is not gone, up to `last_group`; or NULL. */
extern TupleTableSlot *scan_peek_up_to(LaneScan *scan, int64 last_group);

static inline TupleTableSlot *
scan_peek(LaneScan *scan)
{
	return scan_peek_up_to(scan, PG_INT64_MAX);
}

/* Moves past the row that was peeked at, which the caller may have removed. */
extern void scan_advance(LaneScan *scan, bool removed);

/* Likewise, for a row that is still there, and that no later walk along this lane needs to see. */
extern void scan_skip_for_good(LaneScan *scan);

/* Where a later scan has to start, so as to miss nothing that this one has not passed. */
extern LaneKey scan_resume_key(const LaneScan *scan);

/* Before the first peek. */
extern void scan_resume(LaneScan *scan, LaneKey resume_key);

extern void scan_close(LaneScan *scan);

#endif
