#include "core/compat.h"

#include "core/arguments.h"
#include "queue/api/dequeue.h"
#include "queue/api/output.h"
#include "queue/history/history.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/take/take.h"

typedef struct Dequeue
{
	Output output;
	void (*put)(Output *output, const Queue *queue, TupleTableSlot *row);
} Dequeue;

static bool
claim_for_good(Take *take, Queue *queue, TupleTableSlot *row)
{
	Dequeue *dequeue = take->argument;

	if (!claim_remove(take, queue, row))
		return false;
	transaction_of(queue)->counters.dequeued++;
	history_record(queue, row, (Ending){.outcome = OUTCOME_DONE});
	dequeue->put(&dequeue->output, queue, row);
	return true;
}

/* ([queue,] max_messages, wait, subject, id, message_type) */
static Datum
run_dequeue(FunctionCallInfo fcinfo, Queue *queue, const char *address)
{
	int at = address != NULL;
	Dequeue dequeue = {.put = address != NULL ? output_packed : output_row};
	Take take = {.selector = selector_from_arguments(fcinfo, at + 2, true),
				 .max_messages = argument_count(fcinfo, at, "max_messages"),
				 .claim = claim_for_good,
				 .argument = &dequeue,
				 .call = fcinfo};

	output_begin(&dequeue.output, fcinfo);
	take_waiting(&take, queue, address, argument_wait(fcinfo, at + 1));
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(dbqueue_dequeue);

Datum
dbqueue_dequeue(PG_FUNCTION_ARGS)
{
	char *address = argument_required_text(fcinfo, 0, "queue");

	return run_dequeue(fcinfo, queue_open(address, QUEUE_CONSUME), address);
}

Datum
dequeue_rows(FunctionCallInfo fcinfo, Oid relid)
{
	return run_dequeue(fcinfo, queue_open_table(relid, QUEUE_CONSUME), NULL);
}
