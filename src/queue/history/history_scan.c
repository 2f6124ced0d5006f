#include "core/compat.h"

#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/history/history_scan.h"

HistoryScan
history_scan_begin(const Queue *queue, const int64 *id, TimestampTz before)
{
	const HistoryTable *history = history_lock(queue, AccessShareLock);
	HistoryScan scan = {
		.table = table_open(queue->def->history_table, NoLock),
		.index = index_open(id != NULL ? history->by_id : history->by_time, AccessShareLock)};
	ScanKeyData bounds[2];
	int count = 0;

	if (id != NULL)
		ScanKeyInit(&bounds[count++], 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(*id));
	ScanKeyInit(&bounds[count], (AttrNumber) (count + 1), BTLessStrategyNumber, F_TIMESTAMP_LT,
				TimestampTzGetDatum(before));
	count++;

	scan.row = table_slot_create(scan.table, NULL);
	scan.index_scan = begin_index_scan(scan.table, scan.index, GetActiveSnapshot(), count);
	index_rescan(scan.index_scan, bounds, count, NULL, 0);
	return scan;
}

TupleTableSlot *
history_scan_next(HistoryScan *scan, ScanDirection direction)
{
	CHECK_FOR_INTERRUPTS();
	if (!index_getnext_slot(scan->index_scan, direction, scan->row))
		return NULL;
	slot_getallattrs(scan->row);
	return scan->row;
}

void
history_scan_end(HistoryScan *scan)
{
	index_endscan(scan->index_scan);
	ExecDropSingleTupleTableSlot(scan->row);
	index_close(scan->index, AccessShareLock);
	table_close(scan->table, AccessShareLock);
}
