/*
 * A scan along a lane. It jumps over the lane's empty ranges, and adds the new ones that it finds.
 * queue/lane/ranges.h explains why that is safe.
 *
 * The scan reads the index one stretch at a time, from the end of one empty range to the start of
 * the next. It returns the rows that its snapshot sees. But whether a row is gone is judged from
 * the row's own header, so any caller may add ranges, whatever its isolation level or filter.
 *
 * Call scan_peek() for the next row and scan_advance() to move past it, and end with scan_close().
 */
#ifndef DBQUEUE_SCAN_H
#define DBQUEUE_SCAN_H

#include "utils/snapshot.h"

#include "queue/lane/lane.h"
#include "queue/store/queue.h"
#include "queue/table/row_status.h"

/* Consecutive dead entries, which will become one empty range. */
typedef struct EmptyRun
{
	Range range;
	int64 entries;
	Range held;		  /* the part that has the caller's own removals, if from < to */
	int64 since_held; /* how many entries have come after that part */
} EmptyRun;

typedef struct LaneScan
{
	/* The caller may set these before the first peek. */
	int64 earliest; /* rows outside these times are passed over */
	int64 latest;
	int64 budget;			 /* entries to look at; it then stops at the next new key */
	bool hides_own_removals; /* ranges may cover this transaction's removals */
	bool shows_all;			 /* it stops at every row that is not gone, whatever its status */
	int64 expected;			 /* how many rows the caller is likely to want */

	/* What the scan has found. */
	int64 next_time;	  /* the earliest time after `latest` */
	bool saw_uncommitted; /* it has passed a row that its snapshot does not see yet */
	bool is_contended;	  /* another transaction is removing the current row */
	RowStatus status;	  /* of the current row */
	bool has_stopped;	  /* the budget ran out before the end */

	bool remembers; /* it jumps over empty ranges, and adds new ones */
	bool has_row;	/* `row` has been peeked at and not yet passed */
	bool is_in_stretch;
	bool stretch_ends_at_range; /* a known empty range starts at stretch_end */
	Lane lane;
	MemoryContext memory;
	Queue *queue;
	Snapshot snapshot;
	Range rest; /* the current stretch, and all that is to come after it */
	int64 id;	/* what to look for in the id lane */
	IndexScanDesc index_scan;
	LaneKey stretch_end;
	uint64 generation; /* of the lane's ranges, noted before the stretch was read */
	TupleTableSlot *row;
	LaneKey key; /* of the entry that was read last */
	EmptyRun run;
} LaneScan;

/* Take the snapshot first, or the scan could jump over a new row that the snapshot sees. */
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

/* Likewise, for a lapsed row. It is still there, but an empty range of this lane may cover it. */
extern void scan_skip_for_good(LaneScan *scan);

/* Where a later scan has to start, so as to miss nothing that this one has not passed. */
extern LaneKey scan_resume_key(const LaneScan *scan);

/* Starts the scan at the resume key of an earlier one. Call it before the first peek. */
extern void scan_resume(LaneScan *scan, LaneKey resume_key);

extern void scan_close(LaneScan *scan);

#endif
