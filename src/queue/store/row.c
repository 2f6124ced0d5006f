#include "core/compat.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/lane/sections.h"
#include "queue/store/gate.h"
#include "queue/store/passed.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/table/heap_row.h"

static text *
text_of(TupleTableSlot *row, int column)
{
	return row->tts_isnull[column] ? NULL : (text *) DatumGetPointer(row->tts_values[column]);
}

Delivery
row_delivery(const QueueDef *queue, TupleTableSlot *row)
{
	slot_getallattrs(row);
	return (Delivery){
		.due =
			row->tts_isnull[MSG_DUE] ? DT_NOBEGIN : DatumGetTimestampTz(row->tts_values[MSG_DUE]),
		.attempts = DatumGetInt32(row->tts_values[MSG_ATTEMPTS]),
		.lease = row->tts_isnull[queue->lease_column]
					 ? 0
					 : DatumGetInt64(row->tts_values[queue->lease_column]),
		.holder = text_of(row, queue->holder_column),
		.error = text_of(row, queue->error_column),
		.was_leased =
			!row->tts_isnull[queue->lease_column] ||
			(!row->tts_isnull[MSG_DUE] && DatumGetInt32(row->tts_values[MSG_ATTEMPTS]) > 0),
	};
}

text *
row_last_error(const QueueDef *queue, TupleTableSlot *row, TimestampTz now)
{
	Delivery delivery = row_delivery(queue, row);

	return delivery_has_run_out(&delivery, now) ? cstring_to_text(LEASE_RAN_OUT) : delivery.error;
}

bool
row_is_large(TupleTableSlot *row)
{
	return HeapTupleHasExternal(ExecFetchSlotHeapTuple(row, false, NULL));
}

bool
row_fetch(IndexScanDesc scan, ItemPointerData place, TupleTableSlot *row)
{
	BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) row;
	bool goes_on = false;
	bool is_visible = false;

	Assert(scan->xs_snapshot == SnapshotAny);
	while (!is_visible &&
		   table_index_fetch_tuple(scan->xs_heapfetch, &place, SnapshotAny, row, &goes_on, NULL))
	{
		LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
		is_visible =
			HeapTupleSatisfiesVisibility(slot->base.tuple, GetActiveSnapshot(), slot->buffer);
		LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	}
	return is_visible;
}

bool
row_find(Queue *queue, int64 number, TupleTableSlot *row)
{
	IndexScanDesc scan = queue_scan_numbers(queue, SnapshotAny, number, number);
	bool is_found = false;

	while (!is_found && index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		is_found = row_fetch(scan, scan->xs_heaptid, row);
	}
	index_endscan(scan);
	return is_found;
}

/* Counts a claim that has succeeded, and notes a row that an editor has kept from the caller. */
static bool
note_claim(Queue *queue, QueueTransaction *transaction, TupleTableSlot *row, TM_Result result)
{
	if (result == TM_WouldBlock)
		passed_note(queue, row);
	transaction->claimed += result == TM_Ok;
	return result == TM_Ok;
}

bool
row_lock(Queue *queue, TupleTableSlot *row, bool wait)
{
	QueueTransaction *transaction = transaction_of(queue);

	return note_claim(queue, transaction, row,
					  heap_row_lock(queue->table, row->tts_tid, LockTupleExclusive, wait));
}

static bool
delete_row(Queue *queue, TupleTableSlot *row, bool wait)
{
	QueueTransaction *transaction = transaction_of(queue);

	return note_claim(queue, transaction, row, heap_row_delete(queue->table, row->tts_tid, wait));
}

void
row_note_leaving(Queue *queue, TupleTableSlot *row)
{
	if (limits_have_key(&queue->def->limits))
		transaction_touch(queue, gate_key_of(queue, row), false);
	transaction_of(queue)->written++;
}

bool
row_remove(Queue *queue, TupleTableSlot *row, bool wait)
{
	if (!delete_row(queue, row, wait))
		return false;
	transaction_note_removal(queue);
	if (queue->def->limits.is_set)
		row_note_leaving(queue, row);
	return true;
}

static HeapTuple
new_version(const QueueDef *queue, TupleTableSlot *row, const Delivery *delivery)
{
	int count = queue->columns->natts;

	slot_getallattrs(row);

	Datum *values = memcpy(palloc(sizeof(Datum) * count), row->tts_values, sizeof(Datum) * count);
	bool *nulls = memcpy(palloc(count), row->tts_isnull, count);

	values[MSG_DUE] = TimestampTzGetDatum(delivery->due);
	nulls[MSG_DUE] = false;
	values[MSG_ATTEMPTS] = Int32GetDatum(delivery->attempts);
	values[queue->lease_column] = Int64GetDatum(delivery->lease);
	nulls[queue->lease_column] =
		delivery->lease == 0 && (delivery->attempts > 0 || !delivery->was_leased);
	values[queue->holder_column] = PointerGetDatum(delivery->holder);
	nulls[queue->holder_column] = delivery->holder == NULL;
	values[queue->error_column] = PointerGetDatum(delivery->error);
	nulls[queue->error_column] = delivery->error == NULL;

	HeapTuple version = heap_form_tuple(queue->columns, values, nulls);

	pfree(values);
	pfree(nulls);
	return version;
}

/*
 * Deleting and inserting would be quicker. But a user's DELETE that has waited for the row finds
 * the new version only after an update. An update always waits for another transaction, so the row
 * is locked first, which need not.
 */
bool
row_change(Queue *queue, Writer *writer, TupleTableSlot *row, const Delivery *delivery, bool wait)
{
	if (!row_lock(queue, row, wait))
		return false;
	row_change_locked(queue, writer, row, delivery);
	return true;
}

void
row_change_locked(Queue *queue, Writer *writer, TupleTableSlot *row, const Delivery *delivery)
{
	(void) writer_update(writer, &row->tts_tid, new_version(queue->def, row, delivery));
}

bool
row_mark(Queue *queue, Writer *writer, TupleTableSlot *row, ItemPointer mark)
{
	Delivery delivery = row_delivery(queue->def, row);

	if (!row_lock(queue, row, false))
		return false;
	delivery.due = MARK_DUE;
	delivery.lease = 1;
	*mark = writer_update(writer, &row->tts_tid, new_version(queue->def, row, &delivery));
	transaction_note_removal(queue);
	return true;
}

void
row_remove_mark(Queue *queue, ItemPointer mark)
{
	simple_table_tuple_delete(queue->table, mark, InvalidSnapshot);
}

void
row_require_fresh_snapshots(const Queue *queue)
{
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access to a message of queue \"%s\"", queue->def->name),
				errhint("Retry the transaction."));
}
