#include "core/compat.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "core/idle_snapshot.h"
#include "queue/store/holdings.h"
#include "queue/store/transaction.h"
#include "queue/store/wait.h"
#include "queue/take/retire.h"
#include "queue/take/take.h"
#include "queue/take/turns.h"

/*
 * How often to look for changes that send no signal: the end of a prepared transaction, of a row
 * lock or of a plain DELETE.
 */
#define LOOK_AGAIN_MS 100

/* A consumer leaves any further lapsed rows to the keeper. */
#define RETIREMENTS_PER_LOOK 100

#define ENTRIES_PER_STEP 5000

#define SHORT_SLEEP_US 1500

/*
 * Is there a message to take, with few enough lapsed rows before it? A consumer that may go to
 * sleep retires rows only then. What it retires stays locked, and out of the dead-letter queue,
 * until it commits, which a long wait would put off.
 */
static bool
has_message_in_reach(Picker *picker, Take *take, Queue *queue)
{
	TupleTableSlot *row;
	int passed = 0;

	while ((row = picker_next(picker)) != NULL && passed < RETIREMENTS_PER_LOOK &&
		   retire_is_due(queue->def, row, picker->now))
	{
		picker_pass(picker, false);
		passed++;
	}
	if (passed > 0)
	{
		picker_close(picker);
		picker_open(picker, queue, &take->selector, take->max_messages);
	}
	return row != NULL && passed < RETIREMENTS_PER_LOOK;
}

/*
 * Retires the row, or passes it for good. The consumer need not look at it again, since only a
 * change of options revives it, and that sends a signal.
 */
static void
deal_with_lapsed(Picker *picker, Take *take, TupleTableSlot *row, int *retirements_left)
{
	Retirement outcome = RETIRE_LATER;

	if (*retirements_left > 0)
	{
		outcome = retire_in_passing(picker->queue, row, picker->now);
		*retirements_left = outcome == RETIRE_NOWHERE ? 0 : *retirements_left - 1;
	}
	take->has_retired |= outcome == RETIRE_DONE;
	if (outcome == RETIRE_DONE)
		picker_taken(picker);
	else
		picker_pass_lapsed(picker);
}

/* The look of a queue without limits. */
static int32
take_in_order(Take *take, Queue *queue, bool may_sleep, ResumeKeys *resume)
{
	TupleTableSlot *row;
	Picker picker;
	int32 taken = 0;
	int retirements_left = RETIREMENTS_PER_LOOK;

	take->leaves_mark = false;
	take->rate_allows_at = MOMENT_NEVER;
	picker_open(&picker, queue, &take->selector, take->max_messages);
	if (resume != NULL)
		picker_bound(&picker, ENTRIES_PER_STEP + (int64) take->max_messages, resume);
	else if (may_sleep && !has_message_in_reach(&picker, take, queue))
		retirements_left = 0;
	take->now = picker.now;
	take->writer = take->changes_rows ? writer_begin(queue, WRITE_NEW_VERSIONS) : NULL;

	while (taken < take->max_messages && (row = picker_next(&picker)) != NULL)
	{
		if (retire_is_due(queue->def, row, picker.now))
			deal_with_lapsed(&picker, take, row, &retirements_left);
		else if (take->claim(take, queue, row))
		{
			picker_taken(&picker);
			taken++;
		}
		else
			picker_pass(&picker, true);
	}

	/* Looking one row further costs far less than waking the next waiter to do so. */
	take->is_exhausted =
		taken < take->max_messages || (take->has_successor && picker_next(&picker) == NULL);
	if (take->writer != NULL)
		(void) writer_finish(take->writer);
	picker_close(&picker);
	take->next_due = picker.next_due;
	take->expects_change = picker.saw_uncommitted;
	return taken;
}

/* One look. Returns how many messages it has taken. `resume` is NULL unless the look is bounded. */
static int32
take_once(Take *take, Queue *queue, bool may_sleep, ResumeKeys *resume)
{
	int32 taken = queue->def->limits.is_set && !take->ignores_limits
					  ? turns_take(take, queue, resume)
					  : take_in_order(take, queue, may_sleep, resume);

	if (taken > 0)
	{
		transaction_of(queue)->taken += taken;
		holdings_add(queue->def->relid, taken, take->now);
	}
	return taken;
}

int32
take_in_steps(Take *take, Queue *queue, ResumeKeys *resume)
{
	int32 taken = take_once(take, queue, false, resume);

	resume->is_set &= taken == 0;
	return taken;
}

Alarm
take_look_again(const Take *take)
{
	Moment soon = take->expects_change ? clock_in(LOOK_AGAIN_MS) : MOMENT_NEVER;

	return (Alarm){take->next_due, Min(soon, take->rate_allows_at)};
}

static void
stop_waiting(int code, Datum argument)
{
	Waiter **waiter = (Waiter **) DatumGetPointer(argument);

	if (*waiter != NULL)
		wait_unregister(*waiter);
	*waiter = NULL;
}

/* What arrives for a key that the transaction holds is for no other waiter. */
static WaitKind
wait_kind(const Take *take, Queue *queue)
{
	return selector_is_empty(&take->selector) && transaction_touches(queue) == NULL
			   ? WAIT_ANY_MESSAGE
			   : WAIT_SOME_MESSAGE;
}

/* A latch's timeout is rounded up to a millisecond, which a fast rate could not make up for. */
static void
sleep_until(Waiter *waiter, Alarm until, bool is_paced)
{
	if (!is_paced)
	{
		wait_sleep(waiter, until);
		return;
	}

	int64 remaining = until.moment - clock_now();

	until.moment -= SHORT_SLEEP_US;
	if (until.time != DT_NOEND)
	{
		int64 until_time = until.time - GetCurrentTimestamp();

		remaining = Min(remaining, until_time);
		until.time -= SHORT_SLEEP_US;
	}
	if (remaining > SHORT_SLEEP_US)
		wait_sleep(waiter, until);
	else
		pg_usleep(Max(remaining, 0));
	CHECK_FOR_INTERRUPTS();
}

/*
 * Gives the table's lock back before each sleep, so as to block no DDL. It must keep the lock if it
 * has retired rows, which happens when another consumer then got the message behind them.
 */
static void
wait_and_take(Take *take, Queue *queue, const char *address, Moment deadline, Waiter **waiter)
{
	Oid relid = queue->def->relid;

	take->has_successor = selector_is_empty(&take->selector);
	for (;;)
	{
		if (*waiter != NULL && !wait_is_for(*waiter, queue))
			stop_waiting(0, PointerGetDatum(waiter));
		if (*waiter == NULL)
			*waiter = wait_register(queue, wait_kind(take, queue));
		(void) wait_take_signal(*waiter);

		bool may_sleep = clock_now() < deadline;
		bool is_paced = queue->def->limits.key_rate.count > 0 || queue->def->limits.rate.count > 0;

		if (take_once(take, queue, may_sleep, NULL) > 0 || !may_sleep)
			break;

		if (take->has_retired)
			queue_close(queue);
		else
			queue_release(queue);
		take->has_retired = false;
		wait_note_snapshot(*waiter, !idle_snapshot_give_up(take->call));
		sleep_until(*waiter, alarm_earliest(alarm_at_moment(deadline), take_look_again(take)),
					is_paced);
		queue = address != NULL ? queue_open(address, QUEUE_CONSUME)
								: queue_open_table(relid, QUEUE_CONSUME);
	}
	if (take->is_exhausted && !alarm_is_set(take_look_again(take)))
		wait_note_nothing_left(*waiter);
	queue_close(queue);
}

void
take_waiting(Take *take, Queue *queue, const char *address, int64 wait_us)
{
	if (take_once(take, queue, wait_us > 0, NULL) > 0 || take->max_messages == 0 || wait_us == 0)
	{
		queue_close(queue);
		return;
	}

	Moment deadline = clock_now() + wait_us;
	Waiter **waiter = palloc0(sizeof(Waiter *));

	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot wait for queue \"%s\" at this isolation level", queue->def->name),
				errdetail("The transaction's snapshot could never see a new message."),
				errhint("Wait in a READ COMMITTED transaction."));

	PG_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(waiter));
	{
		wait_and_take(take, queue, address, deadline, waiter);
	}
	PG_END_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(waiter));
	stop_waiting(0, PointerGetDatum(waiter));
}
