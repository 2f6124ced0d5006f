#include "core/compat.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "message/message_row.h"
#include "queue/job/edit.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/table/heap_row.h"
#include "queue/table/row_status.h"

IdScan
id_scan_begin(Queue *queue, int64 id, int64 lowest_number, ScanDirection direction)
{
	IdScan scan = {direction,
				   begin_index_scan(queue->table, queue_index(queue, LANE_ID), SnapshotAny, 2),
				   queue_row_slot(queue)};
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id));
	ScanKeyInit(&keys[1], queue->def->by_priority ? 3 : 2, BTGreaterEqualStrategyNumber, F_INT8GE,
				Int64GetDatum(lowest_number));
	index_rescan(scan.index_scan, keys, 2, NULL, 0);
	return scan;
}

TupleTableSlot *
id_scan_next(IdScan *scan)
{
	while (index_getnext_tid(scan->index_scan, scan->direction) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (row_fetch(scan->index_scan, scan->index_scan->xs_heaptid, scan->row))
		{
			slot_getallattrs(scan->row);
			return scan->row;
		}
	}
	return NULL;
}

void
id_scan_end(IdScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->row);
	index_endscan(scan->index_scan);
}

/*
 * Waits for the editor, and not for the row: if the editor rolls back, a consumer may get the row
 * first. Only when several transactions share the row's lock is there no one editor to wait for.
 */
static TM_Result
wait_and_lock(Queue *queue, TupleTableSlot *row, TransactionId editor)
{
	if (TransactionIdIsValid(editor) && !TransactionIdIsCurrentTransactionId(editor))
		XactLockTableWait(editor, NULL, NULL, XLTW_None);
	return heap_row_lock(queue->table, row->tts_tid, LockTupleNoKeyExclusive,
						 !TransactionIdIsValid(editor));
}

EditLock
edit_lock(Queue *queue, TupleTableSlot *row)
{
	QueueTransaction *transaction = transaction_of(queue);
	TM_Result result = heap_row_lock(queue->table, row->tts_tid, LockTupleNoKeyExclusive, false);

	for (TransactionId editor; result == TM_WouldBlock && row_find_editor(row, &editor);)
		result = wait_and_lock(queue, row, editor);
	transaction->claimed += result == TM_Ok;
	if (result == TM_WouldBlock)
		return EDIT_UNAVAILABLE;
	return result == TM_Ok ? EDIT_LOCKED : EDIT_OUTDATED;
}

static HeapTuple
copy_of(const Queue *queue, TupleTableSlot *row)
{
	slot_getallattrs(row);
	return heap_form_tuple(queue->def->columns, row->tts_values, row->tts_isnull);
}

void
edit_rewrite(Queue *queue, TupleTableSlot *row, Message *message)
{
	Writer *writer = writer_begin(queue, WRITE_NEW_VERSIONS);
	HeapTuple version;

	if (message == NULL)
		version = copy_of(queue, row);
	else
	{
		message_set(message, MSG_NO, row->tts_values[MSG_NO], false);
		version = message_to_row(message, queue->def, NULL);

		/* The new content may have another key. */
		if (queue->def->limits.is_set)
			row_note_leaving(queue, row);
	}
	(void) writer_update(writer, &row->tts_tid, version);
	(void) writer_finish(writer);
	CommandCounterIncrement();
}

/*
 * A delete would make the row look taken. So it is updated, and the new version is deleted. Nobody
 * ever sees that version, so it needs no index entries.
 */
void
edit_withdraw(Queue *queue, TupleTableSlot *row)
{
	TupleTableSlot *version = MakeSingleTupleTableSlot(queue->def->columns, &TTSOpsHeapTuple);
	IndexUpdates updates;

	ExecStoreHeapTuple(copy_of(queue, row), version, true);
	if (queue->def->limits.is_set)
		row_note_leaving(queue, row);
	simple_table_tuple_update(queue->table, &row->tts_tid, version, InvalidSnapshot, &updates);
	CommandCounterIncrement();
	simple_table_tuple_delete(queue->table, &version->tts_tid, InvalidSnapshot);
	transaction_note_removal(queue);
	ExecDropSingleTupleTableSlot(version);
	CommandCounterIncrement();
}
