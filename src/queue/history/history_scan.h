/* Reading a queue's history with the active snapshot, in the order of finished_at. */
#ifndef DBQUEUE_HISTORY_SCAN_H
#define DBQUEUE_HISTORY_SCAN_H

#include "queue/history/history.h"

typedef struct HistoryScan
{
	Relation table;
	Relation index;
	IndexScanDesc index_scan;
	TupleTableSlot *row;
} HistoryScan;

/* Over the rows that finished before that time. `id` is NULL for those of every id. */
extern HistoryScan history_scan_begin(const Queue *queue, const int64 *id, TimestampTz before);

/* The row is taken apart, with the columns of queue/history/history_table.h. NULL at the end. */
extern TupleTableSlot *history_scan_next(HistoryScan *scan, ScanDirection direction);

/* Gives back the table's lock. */
extern void history_scan_end(HistoryScan *scan);

#endif
