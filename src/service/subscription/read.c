/* dbqueue.consume(), peek() and confirm(). subscription.h explains their locks. */
#include "core/compat.h"

#include "storage/ipc.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "catalog/name.h"
#include "core/arguments.h"
#include "core/idle_snapshot.h"
#include "queue/api/output.h"
#include "queue/log/source.h"
#include "queue/store/wait.h"
#include "service/common/filter.h"
#include "service/subscription/durable.h"
#include "service/subscription/receipt.h"
#include "service/subscription/rights.h"

/* Even a peek that is not to wait gives a synchronous standby this long to answer. */
#define STANDBY_PATIENCE_MS 1000

/* One call of consume() or peek(). */
typedef struct Reading
{
	FunctionCallInfo call;
	MemoryContext memory; /* lasts as long as the call */
	const char *name;
	bool consumes;
	int32 max_messages;
	const CursorReceipt *after; /* or NULL */
	Moment deadline;
	Output output;
	Waiter *waiter;

	/* How far earlier looks have found nothing, with these options. They write nothing for that. */
	int64 searched;
	Jsonb *searched_options;

	Subscription subscription;
	bool has_turn;

	bool has_found;
	XLogRecPtr commit_lsn; /* what was found had committed by here */
} Reading;

typedef enum LookResult
{
	LOOK_DONE,
	LOOK_EMPTY,
	LOOK_BUSY /* another transaction has the subscription */
} LookResult;

/* A rewind changes the options too, by their epoch. */
static Progress
starting_place(const Reading *reading, const Queue *queue)
{
	const Subscription *subscription = &reading->subscription;
	Progress place = subscription->cursor;

	if (reading->after != NULL && cursor_receipt_is_ahead(reading->after, subscription, queue))
		place = reading->after->place;
	if (reading->searched_options != NULL &&
		datumIsEqual(JsonbPGetDatum(reading->searched_options),
					 JsonbPGetDatum(subscription->options), false, -1))
		place.msg_no = Max(place.msg_no, reading->searched);
	return place;
}

static void
put_with_receipt(Output *output, const Queue *queue, TupleTableSlot *row, Progress place,
				 int64 epoch)
{
	char receipt[CURSOR_RECEIPT_BYTES];

	cursor_receipt_format(receipt, place, epoch);
	output_converted(output, queue, row, receipt);
}

/* Returns how many messages it has put into the result, and moves `place` past all it has read. */
static int32
put_messages(Reading *reading, const Queue *queue, SourceScan *scan, Progress *place)
{
	Filter filter = filter_from_options(reading->subscription.options);
	int64 epoch = cursor_receipt_epoch(&reading->subscription);
	Output *output = &reading->output;
	TupleTableSlot *row;
	int32 count = 0;

	while (count < reading->max_messages && (row = source_next(scan)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(output->scratch);

		place->msg_no = source_row_number(row);
		if (filter_passes(&filter, row))
		{
			place->delivered++;
			count++;
			if (reading->consumes)
				output_packed(output, queue, row);
			else
				put_with_receipt(output, queue, row, *place, epoch);
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(output->scratch);
	}
	return count;
}

static void
note_searched(Reading *reading, int64 number)
{
	MemoryContext caller = MemoryContextSwitchTo(reading->memory);

	if (reading->searched_options != NULL)
		pfree(reading->searched_options);
	reading->searched = number;
	reading->searched_options = DatumGetJsonbPCopy(JsonbPGetDatum(reading->subscription.options));
	MemoryContextSwitchTo(caller);
}

/* Returns how many messages it has found, and how far it has read. */
static int32
read_messages(Reading *reading, Queue *queue, Progress *place)
{
	*place = starting_place(reading, queue);

	SourceScan scan = source_begin_scan(queue, place->msg_no);
	int32 count = put_messages(reading, queue, &scan, place);

	source_end_scan(&scan);
	reading->has_found = count > 0;
	reading->commit_lsn = scan.watermark.commit_lsn;
	return count;
}

/* A peek that must wait for a standby reads copies instead, since it will keep no lock. */
static int32
read_for_result(Reading *reading, Queue *queue, Progress *place)
{
	int32 count = read_messages(reading, queue, place);

	if (count == 0 || reading->consumes || !reading->output.points_into_table ||
		durable_await(reading->commit_lsn, clock_now()))
		return count;
	tuplestore_clear(reading->output.result->setResult);
	reading->output.points_into_table = false;
	return read_messages(reading, queue, place);
}

static void
stop_waiting(int code, Datum argument)
{
	Reading *reading = (Reading *) DatumGetPointer(argument);

	if (reading->waiter != NULL)
		wait_unregister(reading->waiter);
	reading->waiter = NULL;
}

/* A change to the subscription signals too. So a new waiter must read it again before it sleeps. */
static bool
is_waiting_already(Reading *reading, Queue *queue)
{
	if (reading->waiter != NULL && wait_is_for(reading->waiter, queue))
		return true;
	stop_waiting(0, PointerGetDatum(reading));
	reading->waiter = wait_register(queue, WAIT_WATERMARK);
	return false;
}

static Queue *
open_source(const Subscription *subscription, bool moves_cursor)
{
	Queue *queue = queue_open_table(subscription->queue, QUEUE_FOLLOW);

	if (!queue->def->is_source)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("queue \"%s\" is not a source queue", queue->def->name));
	if (moves_cursor)
		subscription_check_may_move(subscription, queue);
	return queue;
}

/* Reads the subscription as it is now. A turn that was for an earlier one of its name is void. */
static void
read_again(Subscription *subscription, const char *name, bool *has_turn)
{
	Subscription now = subscription_read(name);

	if (*has_turn && memcmp(&now.id, &subscription->id, sizeof(pg_uuid_t)) != 0)
	{
		subscription_give_up_turn(subscription);
		*has_turn = false;
	}
	*subscription = now;
}

/*
 * Keeps no lock unless it has found messages or moved the cursor. Sets `may_sleep` if no signal can
 * have been missed.
 */
static LookResult
look(Reading *reading, bool is_last, bool *may_sleep)
{
	Subscription *subscription = &reading->subscription;

	read_again(subscription, reading->name, &reading->has_turn);

	Queue *queue = open_source(subscription, reading->consumes);
	bool is_held = reading->consumes && subscription_hold(subscription, reading->has_turn);

	reading->has_turn = false;
	if (reading->consumes && !is_held)
	{
		/* It waits for a lock, but only as a waiter can it say that it keeps a snapshot. */
		if (!is_last)
			(void) is_waiting_already(reading, queue);
		queue_release(queue);
		return LOOK_BUSY;
	}

	Progress place = subscription->cursor;
	int32 count = subscription->is_paused ? 0 : read_for_result(reading, queue, &place);
	bool is_done = count > 0 || is_last;

	if (is_held && is_done && place.msg_no > subscription->cursor.msg_no)
	{
		subscription_move(subscription, queue, place);
		queue_close(queue);
		return LOOK_DONE;
	}
	if (is_held)
		subscription_let_go(subscription);
	if (!is_done)
	{
		note_searched(reading, place.msg_no);
		*may_sleep = is_waiting_already(reading, queue);
	}
	if (count > 0 && reading->output.points_into_table)
		queue_close(queue);
	else
		queue_release(queue);
	return is_done ? LOOK_DONE : LOOK_EMPTY;
}

/* Without a snapshot, nothing keeps a value in the table until it is sent. */
static bool
give_up_snapshot(Reading *reading)
{
	if (!idle_snapshot_give_up(reading->call))
		return false;
	reading->output.points_into_table = false;
	return true;
}

/* Returns false once the call is over. */
static bool
look_and_wait(Reading *reading)
{
	bool is_last = reading->max_messages == 0 || clock_now() >= reading->deadline;
	bool may_sleep = false;

	if (reading->waiter != NULL)
		(void) wait_take_signal(reading->waiter);

	LookResult result = look(reading, is_last, &may_sleep);

	if (result == LOOK_DONE || is_last)
		return false;
	if (result == LOOK_BUSY)
	{
		wait_note_snapshot(reading->waiter, !give_up_snapshot(reading));
		wait_check_client();
		reading->has_turn = subscription_await_turn(&reading->subscription, reading->deadline);
	}
	else if (may_sleep)
	{
		wait_note_snapshot(reading->waiter, !give_up_snapshot(reading));
		wait_sleep(reading->waiter, alarm_at_moment(reading->deadline));
	}
	return true;
}

/*
 * For peek(), once it holds no lock. What consume() returns needs no such care, since its effects
 * commit later in the same WAL.
 */
static void
keep_only_if_durable(Reading *reading)
{
	if (durable_await(reading->commit_lsn, clock_now()))
		return;
	(void) idle_snapshot_give_up(reading->call);
	if (durable_await(reading->commit_lsn, Max(reading->deadline, clock_in(STANDBY_PATIENCE_MS))))
		return;
	tuplestore_clear(reading->output.result->setResult);
	ereport(WARNING,
			errmsg("subscription \"%s\" has messages that no synchronous standby has confirmed",
				   reading->name),
			errdetail("A failover could lose them, so they are not shown yet."));
}

static char *
name_argument(FunctionCallInfo fcinfo)
{
	return address_local_name("subscription", argument_required_text(fcinfo, 0, "subscription"));
}

/* (subscription, max_messages, wait) */
static Datum
run_reading(FunctionCallInfo fcinfo, bool consumes, const CursorReceipt *after)
{
	Reading *reading = palloc(sizeof(Reading));
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue look", ALLOCSET_DEFAULT_SIZES);

	*reading = (Reading){.call = fcinfo,
						 .memory = CurrentMemoryContext,
						 .name = name_argument(fcinfo),
						 .consumes = consumes,
						 .max_messages = argument_count(fcinfo, 1, "max_messages"),
						 .after = after,
						 .deadline = clock_now() + argument_wait(fcinfo, 2)};
	output_begin(&reading->output, fcinfo);
	reading->output.points_into_table = true;

	MemoryContext caller = MemoryContextSwitchTo(memory);

	PG_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(reading));
	{
		while (look_and_wait(reading))
			MemoryContextReset(memory);
	}
	PG_END_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(reading));
	stop_waiting(0, PointerGetDatum(reading));
	if (!consumes && reading->has_found && !reading->output.points_into_table)
		keep_only_if_durable(reading);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(dbqueue_consume);

Datum
dbqueue_consume(PG_FUNCTION_ARGS)
{
	return run_reading(fcinfo, true, NULL);
}

PG_FUNCTION_INFO_V1(dbqueue_peek);

/* (subscription, max_messages, wait, after) */
Datum
dbqueue_peek(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(3))
		return run_reading(fcinfo, false, NULL);

	CursorReceipt after = cursor_receipt_parse(argument_required_text(fcinfo, 3, "after"));

	return run_reading(fcinfo, false, &after);
}

PG_FUNCTION_INFO_V1(dbqueue_confirm);

/* (subscription, receipt) */
Datum
dbqueue_confirm(PG_FUNCTION_ARGS)
{
	const char *name = name_argument(fcinfo);
	CursorReceipt receipt = cursor_receipt_parse(argument_required_text(fcinfo, 1, "receipt"));
	Subscription subscription = {0};
	bool has_turn = false;

	for (;;)
	{
		read_again(&subscription, name, &has_turn);

		Queue *queue = open_source(&subscription, true);

		if (subscription_hold(&subscription, has_turn))
		{
			bool moves = cursor_receipt_is_ahead(&receipt, &subscription, queue);

			if (moves)
				subscription_move(&subscription, queue, receipt.place);
			else
				subscription_let_go(&subscription);
			queue_close(queue);
			PG_RETURN_BOOL(moves);
		}
		queue_release(queue);
		has_turn = subscription_await_turn(&subscription, MOMENT_NEVER);
	}
}
