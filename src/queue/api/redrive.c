/* dbqueue.redrive(), which moves dead letters back to where they came from, or to a named queue. */
#include "core/compat.h"

#include "utils/memutils.h"

#include "catalog/extension.h"
#include "core/arguments.h"
#include "core/settings.h"
#include "message/dead_letter_header.h"
#include "message/message_row.h"
#include "queue/send/capacity.h"
#include "queue/send/enqueue.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/take/picker.h"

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

PG_FUNCTION_INFO_V1(dbqueue_redrive);

/* (queue, max_messages, subject, id, to_queue) */
Datum
dbqueue_redrive(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_CONSUME);
	int64 wanted = PG_ARGISNULL(1) ? PG_INT64_MAX : argument_count(fcinfo, 1, "max_messages");
	Selector selector = selector_from_arguments(fcinfo, 2, false);
	char *to_queue = PG_ARGISNULL(4) ? NULL : argument_required_text(fcinfo, 4, "to_queue");
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue message", ALLOCSET_DEFAULT_SIZES);
	int settings = settings_begin_portable();
	int64 moved = 0;
	int64 homeless = 0;
	char *gone = NULL;
	TupleTableSlot *row;
	Picker picker;

	if (to_queue != NULL)
		check_destination(queue, to_queue);

	picker_open(&picker, queue, &selector, 0);
	while (moved < wanted && (row = picker_next(&picker)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Message message;

		message_from_row(&message, queue->def, row);

		char *destination = to_queue != NULL ? to_queue : dead_letter_header_home(&message);

		if (to_queue == NULL && destination != NULL &&
			!OidIsValid(extension_relation(QUEUE_SCHEMA, destination)))
		{
			gone = gone != NULL ? gone : MemoryContextStrdup(caller, destination);
			destination = NULL;
		}
		homeless += destination == NULL;
		if (destination != NULL && row_remove(queue, row, false))
		{
			send_back(&message, destination);
			picker_taken(&picker);
			moved++;
		}
		else
			picker_pass(&picker, false);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	picker_close(&picker);
	settings_end_portable(settings);

	if (homeless > 0)
		report_homeless(queue, homeless, gone, moved == 0 ? ERROR : WARNING);
	transaction_of(queue)->counters.dequeued += moved;
	queue_close(queue);
	PG_RETURN_INT64(moved);
}
