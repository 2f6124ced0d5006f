/* dbqueue.cancel() and dbqueue.reschedule(), which act on the waiting messages with one id. */
#include "core/compat.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "admin/forward.h"
#include "catalog/extension.h"
#include "core/arguments.h"
#include "message/message_row.h"
#include "queue/history/history.h"
#include "queue/job/edit.h"
#include "queue/send/capacity.h"
#include "queue/send/enqueue.h"
#include "queue/send/own_messages.h"
#include "queue/store/numbering.h"
#include "queue/store/row.h"
#include "queue/take/message_state.h"

/* The messages that a call acts on. */
typedef struct Choice
{
	Queue *queue;
	int64 id;
	bool takes_lapsed;
	List *places; /* of the rows that it has locked, the highest number first */
} Choice;

static bool
is_chosen(const Choice *choice, TupleTableSlot *row)
{
	MessageState state = message_state(choice->queue->def, row, GetCurrentTimestamp());

	return state == MESSAGE_READY || state == MESSAGE_DELAYED ||
		   (choice->takes_lapsed && state != MESSAGE_LEASED);
}

/* False if a row has changed since the snapshot was taken. */
static bool
lock_with_one_snapshot(Choice *choice)
{
	IdScan scan = id_scan_begin(choice->queue, choice->id, PG_INT64_MIN, BackwardScanDirection);
	TupleTableSlot *row;
	bool is_current = true;

	list_free_deep(choice->places);
	choice->places = NIL;
	while ((row = id_scan_next(&scan)) != NULL)
	{
		EditLock lock = is_chosen(choice, row) ? edit_lock(choice->queue, row) : EDIT_UNAVAILABLE;

		if (lock == EDIT_LOCKED)
			choice->places = lappend(choice->places, memcpy(palloc(sizeof(ItemPointerData)),
															&row->tts_tid, sizeof(row->tts_tid)));
		is_current &= lock != EDIT_OUTDATED;
	}
	id_scan_end(&scan);
	return is_current;
}

/* All rows are locked before any is changed, so that looking again meets none twice. */
static Choice
choose(FunctionCallInfo fcinfo, bool takes_lapsed)
{
	Choice choice = {.queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_CONSUME),
					 .id = DatumGetInt64(argument_required(fcinfo, 1, "id")),
					 .takes_lapsed = takes_lapsed};

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	while (!lock_with_one_snapshot(&choice))
	{
		row_require_fresh_snapshots(choice.queue);
		PopActiveSnapshot();
		PushActiveSnapshot(GetTransactionSnapshot());
	}
	PopActiveSnapshot();
	return choice;
}

/* Fetches the locked rows one by one, the lowest number first. */
static bool
fetch_next(Choice *choice, TupleTableSlot *row)
{
	if (choice->places == NIL)
		return false;
	CHECK_FOR_INTERRUPTS();
	if (!table_tuple_fetch_row_version(choice->queue->table, llast(choice->places), SnapshotAny,
									   row))
		elog(ERROR, "a message of queue \"%s\" has vanished", choice->queue->def->name);
	choice->places = list_delete_last(choice->places);
	return true;
}

static Datum
finish(Choice *choice, TupleTableSlot *row, int32 count)
{
	ExecDropSingleTupleTableSlot(row);
	CommandCounterIncrement();
	queue_close(choice->queue);
	PG_RETURN_INT32(count);
}

/* Such a message has no number yet, and draws one for its history. */
static int32
cancel_spooled(Queue *queue, int64 id)
{
	OwnMessages own;
	int32 count = 0;

	for (own_messages_begin(&own, queue, id); own_messages_next(&own); count++)
	{
		own_messages_remove(&own);
		capacity_give_back(queue);
		if (history_is_kept(queue))
			own.row->tts_values[MSG_NO] = Int64GetDatum(numbering_reserve(queue->state, 1, NULL));
		history_record(queue, own.row, (Ending){.outcome = OUTCOME_CANCELLED});
	}
	own_messages_end(&own);
	return count;
}

PG_FUNCTION_INFO_V1(dbqueue_cancel);

/* (queue, id) */
Datum
dbqueue_cancel(PG_FUNCTION_ARGS)
{
	extension_require_execute("discard");
	if (forward_is_needed(fcinfo))
		return forward_call(fcinfo);

	Choice choice = choose(fcinfo, true);
	TupleTableSlot *row = queue_row_slot(choice.queue);
	int32 count = 0;

	while (fetch_next(&choice, row))
	{
		if (!row_remove(choice.queue, row, true))
			continue;
		history_record(choice.queue, row, (Ending){.outcome = OUTCOME_CANCELLED});
		count++;
	}
	return finish(&choice, row, count + cancel_spooled(choice.queue, choice.id));
}

/* As for a new message, whose ttl must end after its run_at. */
static void
check_outlives(const Queue *queue, TupleTableSlot *row, TimestampTz due)
{
	slot_getallattrs(row);
	if (message_has_expired(row, due))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("run_at is after the expiry of a message of queue \"%s\"", queue->def->name),
				errdetail("It expires at %s.",
						  timestamptz_to_str(DatumGetTimestampTz(row->tts_values[MSG_EXPIRES]))),
				errhint("Cancel the message, and enqueue it again with a longer ttl."));
}

/* A dead letter that has come with too many attempts is still owed its one try. */
static int32
with_one_try_left(const Queue *queue, int32 attempts)
{
	return queue_def_is_last_attempt(queue->def, attempts) ? queue->def->max_attempts - 1
														   : attempts;
}

/* They are enqueued again in the order that they had among themselves. */
static int32
reschedule_spooled(Choice *choice, TimestampTz due, bool is_delayed)
{
	Queue *queue = choice->queue;
	List *rows = NIL;
	OwnMessages own;
	Message message;

	for (own_messages_begin(&own, queue, choice->id); own_messages_next(&own);)
	{
		if (!is_chosen(choice, own.row))
			continue;
		check_outlives(queue, own.row, due);
		rows = lappend(rows, ExecCopySlotHeapTuple(own.row));
		own_messages_remove(&own);
	}
	for (int i = list_length(rows) - 1; i >= 0; i--)
	{
		message_from_row(&message, queue->def,
						 ExecStoreHeapTuple(list_nth(rows, i), own.row, true));
		message_set(&message, MSG_DUE, TimestampTzGetDatum(due), !is_delayed);
		message_set(
			&message, MSG_ATTEMPTS,
			Int32GetDatum(with_one_try_left(queue, DatumGetInt32(message.values[MSG_ATTEMPTS]))),
			false);
		enqueue_unchecked(queue, &message);
	}
	own_messages_end(&own);
	return list_length(rows);
}

static void
reschedule_row(Queue *queue, Writer *writer, TupleTableSlot *row, TimestampTz due)
{
	Delivery delivery = row_delivery(queue->def, row);

	check_outlives(queue, row, due);

	/* With a later msg_due, a lease that has run out would seem to run again. */
	if (delivery.lease != 0)
		delivery.error = cstring_to_text(LEASE_RAN_OUT);
	delivery.lease = 0;
	delivery.holder = NULL;
	delivery.attempts = with_one_try_left(queue, delivery.attempts);
	delivery.due = due;
	row_change_locked(queue, writer, row, &delivery);
}

PG_FUNCTION_INFO_V1(dbqueue_reschedule);

/* (queue, id, run_at) */
Datum
dbqueue_reschedule(PG_FUNCTION_ARGS)
{
	if (forward_is_needed(fcinfo))
		return forward_call(fcinfo);

	TimestampTz run_at = argument_time(fcinfo, 2, "run_at");
	TimestampTz now = GetCurrentTimestamp();
	Choice choice = choose(fcinfo, false);
	TupleTableSlot *row = queue_row_slot(choice.queue);
	Writer *writer = writer_begin(choice.queue, WRITE_NEW_VERSIONS);
	int32 count = 0;

	for (; fetch_next(&choice, row); count++)
		reschedule_row(choice.queue, writer, row, Max(run_at, now));
	(void) writer_finish(writer);
	return finish(&choice, row,
				  count + reschedule_spooled(&choice, Max(run_at, now), run_at > now));
}
