#include "core/compat.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/settings.h"
#include "message/message_row.h"
#include "queue/history/history.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/store/wait.h"

const HistoryTable *
history_lock(const Queue *queue, LOCKMODE mode)
{
	Assert(history_is_kept(queue));
	LockRelationOid(queue->def->history_table, mode);

	const HistoryTable *history = history_table_lookup(queue->def->history_table);

	if (history->defect != NULL)
		queue_def_report_defect(queue->def, history->defect);
	return history;
}

void
history_check_result(const Queue *queue, Jsonb *result)
{
	if (result != NULL && history_is_kept(queue) &&
		VARSIZE(result) - VARHDRSZ > (Size) setting_max_message_size)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("result for queue \"%s\" is too large", queue->def->name),
				errdetail("It has %zu bytes, and the limit is %d.",
						  (Size) VARSIZE(result) - VARHDRSZ, setting_max_message_size),
				errhint("Give a reference to the data, or raise dbqueue.max_message_size."));
}

/* Counts uncommitted rows too, such as those of a prepared transaction. */
static TimestampTz
latest_stored_time(Relation table, Oid by_time)
{
	Relation index = index_open(by_time, AccessShareLock);
	IndexScanDesc scan = begin_index_scan(table, index, SnapshotAny, 0);
	TimestampTz latest = 0;
	bool isnull;

	scan->xs_want_itup = true;
	index_rescan(scan, NULL, 0, NULL, 0);
	if (index_getnext_tid(scan, BackwardScanDirection) != NULL)
		latest = DatumGetTimestampTz(index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, &isnull));
	index_endscan(scan);
	index_close(index, AccessShareLock);
	return IS_VALID_TIMESTAMP(latest) ? latest : 0;
}

/* Returns a time that is at least `earliest`, and later than any that it has returned before. */
static TimestampTz
draw_time(QueueState *state, TimestampTz earliest)
{
	uint64 last = pg_atomic_read_u64(&state->last_finished);
	TimestampTz time;

	do
		time = Max(earliest, (TimestampTz) last + 1);
	while (!pg_atomic_compare_exchange_u64(&state->last_finished, &last, time));
	return time;
}

static void
open_history(Queue *queue)
{
	const HistoryTable *history = history_lock(queue, RowExclusiveLock);
	MemoryContext caller = MemoryContextSwitchTo(queue->memory);

	queue->history = side_table_open(queue->def->history_table);
	queue->history->runs_as_owner = history->has_other_indexes;
	if (pg_atomic_read_u64(&queue->state->last_finished) == 0)
		(void) draw_time(queue->state, latest_stored_time(queue->history->table, history->by_time));
	MemoryContextSwitchTo(caller);
}

static text *
last_error(const Queue *queue, TupleTableSlot *row, const Ending *ending, TimestampTz now)
{
	if (ending->error != NULL)
		return ending->error;
	return ending->is_by_holder ? row_delivery(queue->def, row).error
								: row_last_error(queue->def, row, now);
}

static void
insert_row(Queue *queue, TupleTableSlot *row, const Ending *ending, TimestampTz finished_at)
{
	text *error = last_error(queue, row, ending, finished_at);
	Datum values[HISTORY_COLUMNS] = {[HISTORY_OUTCOME] = CStringGetTextDatum(ending->outcome),
									 [HISTORY_FINISHED_AT] = TimestampTzGetDatum(finished_at),
									 [HISTORY_LAST_ERROR] = PointerGetDatum(error),
									 [HISTORY_RESULT] = PointerGetDatum(ending->result)};
	bool nulls[HISTORY_COLUMNS] = {
		[HISTORY_LAST_ERROR] = error == NULL, [HISTORY_RESULT] = ending->result == NULL};
	Message message;

	message_from_row(&message, queue->def, row);
	message_pack(&message);
	memcpy(values, message.values, sizeof(message.values));
	memcpy(nulls, message.nulls, sizeof(message.nulls));
	side_table_insert(queue->history, values, nulls);
}

void
history_write(Queue *queue, TupleTableSlot *row, const Ending *ending)
{
	QueueTransaction *transaction = transaction_of(queue);

	if (queue->history == NULL)
		open_history(queue);

	TimestampTz finished_at = draw_time(queue->state, GetCurrentTimestamp());
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue history", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	insert_row(queue, row, ending, finished_at);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	transaction->finished |= wait_bit_of_id(DatumGetInt64(row->tts_values[MSG_ID]));
	transaction->trim_at = Min(transaction->trim_at, finished_at + queue->def->history_us);
}
