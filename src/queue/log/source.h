/*
 * A source queue as a log: services read it from their cursors, and rows that all have passed are
 * trimmed. The queue must be open for writing, which is what brings its watermark up to date.
 */
#ifndef DBQUEUE_SOURCE_H
#define DBQUEUE_SOURCE_H

#include "queue/store/numbering.h"
#include "queue/store/scan.h"

/* A scan of a source queue in the order of msg_no. */
typedef struct SourceScan
{
	Watermark watermark;
	Snapshot snapshot;
	LaneScan *lane;
} SourceScan;

/* Covers the messages after `after` and below the watermark; see queue/store/numbering.h. */
extern SourceScan source_begin_scan(Queue *queue, int64 after);

/*
 * Lets the scan stop early after many index entries. Call it before the first row. The dead entries
 * that it has passed become an empty range, so the next scan gets further.
 */
extern void source_bound(SourceScan *scan);

static inline bool
source_has_stopped(const SourceScan *scan)
{
	return scan->lane->has_stopped;
}

/* The row is good until the next call. NULL at the end. */
extern TupleTableSlot *source_next(SourceScan *scan);
extern void source_end_scan(SourceScan *scan);

/* What is left after a bounded step. */
typedef enum SourceWork
{
	SOURCE_DONE,
	SOURCE_MORE,
	SOURCE_PENDING /* it waits for another transaction, whose end will send no signal */
} SourceWork;

/* Removes a bounded share of the messages numbered up to `last`. Needs LOCK_RETENTION. */
extern SourceWork source_trim(Queue *queue, int64 last);

/*
 * At PREPARE: gives negative numbers to the rows, from `first` on, that this transaction has
 * already flushed.
 */
extern void source_stage_own(Queue *queue, int64 first);

/* Gives real numbers to rows that prepared transactions have staged and committed. */
extern SourceWork source_number_staged(Queue *queue);

static inline int64
source_row_number(TupleTableSlot *row)
{
	bool isnull;

	return DatumGetInt64(slot_getattr(row, MSG_NO + 1, &isnull));
}

#endif
