/* Moving dead letters back to where they came from, or to a named queue. */
#include "core/compat.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "admin/event.h"
#include "admin/forward.h"
#include "catalog/extension.h"
#include "core/arguments.h"
#include "core/settings.h"
#include "message/dead_letter_header.h"
#include "message/message_row.h"
#include "queue/history/history.h"
#include "queue/send/capacity.h"
#include "queue/send/enqueue.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/take/message_state.h"
#include "queue/take/picker.h"

/* One call of redrive() or redrive_messages(). */
typedef struct Redrive
{
	Queue *queue;
	char *to_queue; /* or NULL, for each message's own */
	MemoryContext scratch;
	int settings;

	int64 moved;
	int64 homeless; /* messages that stay for want of a queue */
	char *gone;		/* the first queue that one of them names, and that does not exist */
} Redrive;

/* The message starts afresh, with no attempts, delay or expiry. */
static void
send_back(Message *message, const char *destination)
{
	Queue *queue = queue_open(destination, QUEUE_ENQUEUE);

	dead_letter_header_remove(message);
	message_set(message, MSG_ATTEMPTS, Int32GetDatum(0), false);
	message_clear_times(message);
	message_check_accepted(message, queue->def);
	capacity_reserve(queue, 1);
	enqueue_message(queue, message);
	queue_close(queue);
}

static void
check_destination(const Queue *queue, const char *address)
{
	Queue *destination = queue_open(address, QUEUE_ENQUEUE);

	/* The letters would stay, and only forget where they came from. */
	if (destination->def->relid == queue->def->relid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot redrive queue \"%s\" into itself", queue->def->name),
				errhint("Name another queue, or leave out to_queue."));
	queue_close(destination);
}

static void
report_homeless(const Queue *queue, int64 count, const char *gone, int level)
{
	ereport(level, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg_plural("%lld message in queue \"%s\" has no queue to go back to",
						  "%lld messages in queue \"%s\" have no queue to go back to", count,
						  (long long) count, queue->def->name),
			gone != NULL ? errdetail("One names queue \"%s\", which does not exist.", gone)
						 : errdetail("A service skipped them, or they are not dead letters."),
			errhint("Name a queue with the argument to_queue."));
}

static Redrive
begin_redrive(Queue *queue, text *to_queue)
{
	Redrive redrive = {.queue = queue,
					   .to_queue = to_queue == NULL ? NULL : text_to_cstring(to_queue),
					   .scratch = AllocSetContextCreate(CurrentMemoryContext, "dbqueue message",
														ALLOCSET_DEFAULT_SIZES),
					   .settings = settings_begin_portable()};

	if (redrive.to_queue != NULL)
		check_destination(queue, redrive.to_queue);
	return redrive;
}

/* False if the message stays, because it has nowhere to go or another transaction has it. */
static bool
redrive_row(Redrive *redrive, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(redrive->scratch);
	Message message;

	message_from_row(&message, redrive->queue->def, row);

	char *destination =
		redrive->to_queue != NULL ? redrive->to_queue : dead_letter_header_home(&message);

	if (redrive->to_queue == NULL && destination != NULL &&
		!OidIsValid(extension_relation(QUEUE_SCHEMA, destination)))
	{
		if (redrive->gone == NULL)
			redrive->gone = MemoryContextStrdup(caller, destination);
		destination = NULL;
	}

	bool is_moved = destination != NULL && row_remove(redrive->queue, row, false);

	if (is_moved)
	{
		history_record(redrive->queue, row, (Ending){.outcome = OUTCOME_DONE});
		send_back(&message, destination);
	}
	redrive->moved += is_moved;
	redrive->homeless += destination == NULL;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(redrive->scratch);
	return is_moved;
}

static void
record_event(const Redrive *redrive)
{
	event_record_on_queue(
		redrive->queue->def->name, "redrive",
		psprintf("%lld message%s, %s", (long long) redrive->moved, redrive->moved == 1 ? "" : "s",
				 redrive->to_queue == NULL ? "sent back"
										   : psprintf("sent to %s", redrive->to_queue)));
}

/* Closes the queue, and returns how many messages have moved. */
static int64
finish_redrive(Redrive *redrive)
{
	settings_end_portable(redrive->settings);
	MemoryContextDelete(redrive->scratch);
	if (redrive->homeless > 0)
		report_homeless(redrive->queue, redrive->homeless, redrive->gone,
						redrive->moved == 0 ? ERROR : WARNING);
	if (redrive->moved > 0)
		record_event(redrive);
	transaction_of(redrive->queue)->counters.dequeued += redrive->moved;
	queue_close(redrive->queue);
	return redrive->moved;
}

PG_FUNCTION_INFO_V1(dbqueue_redrive);

/* (queue, max_messages, subject, id, to_queue) */
Datum
dbqueue_redrive(PG_FUNCTION_ARGS)
{
	if (forward_is_needed(fcinfo))
		return forward_call(fcinfo);

	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_CONSUME);
	int64 wanted = PG_ARGISNULL(1) ? PG_INT64_MAX : argument_count(fcinfo, 1, "max_messages");
	Selector selector = selector_from_arguments(fcinfo, 2, false);
	Redrive redrive = begin_redrive(queue, argument_optional_text(fcinfo, 4));
	TupleTableSlot *row;
	Picker picker;

	picker_open(&picker, queue, &selector, 0);
	while (redrive.moved < wanted && (row = picker_next(&picker)) != NULL)
	{
		if (redrive_row(&redrive, row))
			picker_taken(&picker);
		else
			picker_pass(&picker, false);
	}
	picker_close(&picker);
	PG_RETURN_INT64(finish_redrive(&redrive));
}

static int
compare_numbers(const void *a, const void *b)
{
	int64 first = DatumGetInt64(*(const Datum *) a);
	int64 second = DatumGetInt64(*(const Datum *) b);

	return (first > second) - (first < second);
}

/* Each number once, and rising, so that the messages keep their order. Returns how many. */
static int
sorted_numbers(ArrayType *array, Datum **numbers)
{
	int count;

	if (array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("msg_nos must not contain a null"),
				errhint("Pass the msg_no of each message, as dbqueue.browse() shows it."));
	deconstruct_array(array, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, numbers,
					  NULL, &count);
	qsort(*numbers, count, sizeof(Datum), compare_numbers);
	return (int) qunique(*numbers, count, sizeof(Datum), compare_numbers);
}

PG_FUNCTION_INFO_V1(dbqueue_redrive_messages);

/* (queue, msg_nos, to_queue) */
Datum
dbqueue_redrive_messages(PG_FUNCTION_ARGS)
{
	extension_require_execute("redrive");
	if (forward_is_needed(fcinfo))
		return forward_call(fcinfo);

	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_CONSUME);
	Datum *numbers = NULL;

	/* array_agg gives NULL when nothing was selected. */
	int count = PG_ARGISNULL(1) ? 0 : sorted_numbers(PG_GETARG_ARRAYTYPE_P(1), &numbers);
	Redrive redrive = begin_redrive(queue, argument_optional_text(fcinfo, 2));
	TupleTableSlot *row = queue_row_slot(queue);

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (row_find(queue, DatumGetInt64(numbers[i]), row) &&
			message_state_as_marked(queue->def, row, GetCurrentTimestamp()) != MESSAGE_LEASED)
			(void) redrive_row(&redrive, row);
	}
	ExecDropSingleTupleTableSlot(row);
	PopActiveSnapshot();
	CommandCounterIncrement();
	PG_RETURN_INT64(finish_redrive(&redrive));
}
