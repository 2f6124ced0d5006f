/*
 * A source queue as a log: services read it from their cursors, and rows that all have passed are
 * trimmed. The queue must be open for writing, which is what brings its watermark up to date.
 */
#ifndef DBQUEUE_SOURCE_H
#define DBQUEUE_SOURCE_H

#include "queue/store/scan.h"
#include "queue/store/numbering.h"

typedef struct SourceScan
{
	Watermark watermark;
	Snapshot snapshot;
	LaneScan *lane;
} SourceScan;

/* Over every message after `after` that no other can still come before. */
extern SourceScan source_begin_scan(Queue *queue, int64 after);

/*
 * Before the first row: lets the scan stop short after a long run of dead entries. It remembers
 * them, so the next scan gets further.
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

typedef enum SourceWork
{
	SOURCE_DONE,
	SOURCE_MORE,
	SOURCE_PENDING /* on another transaction, whose end will send no signal */
} SourceWork;

/* Removes a bounded share of the messages numbered up to `last`. Needs LOCK_RETENTION. */
extern SourceWork source_trim(Queue *queue, int64 last);

/* Stages the rows, from `first` on, that this transaction numbered before it came to prepare. */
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
