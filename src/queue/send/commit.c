#include "core/compat.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/timestamp.h"

#include "core/roster.h"
#include "queue/send/commit.h"
#include "queue/send/flush.h"
#include "queue/send/spool.h"
#include "queue/store/holdings.h"
#include "queue/store/numbering.h"
#include "queue/store/transaction.h"
#include "queue/store/wait.h"

typedef enum Outcome
{
	COMMITTED,
	PREPARED,
	ABORTED
} Outcome;

static void
erase_held_ranges(const QueueTransaction *transaction)
{
	ListCell *cell;

	for (size_t lane = 0; lane < lengthof(transaction->held); lane++)
	{
		foreach(cell, transaction->held[lane])
			ranges_erase(&transaction->state->empty[lane], *(Range *) lfirst(cell));
	}
}

static bool
holds_ranges(const QueueTransaction *transaction)
{
	for (size_t lane = 0; lane < lengthof(transaction->held); lane++)
	{
		if (transaction->held[lane] != NIL)
			return true;
	}
	return false;
}

static Wakeup
wakeup_for(const QueueTransaction *transaction, Outcome outcome)
{
	Wakeup wakeup = {
		.consumers = outcome == ABORTED ? transaction->claimed : transaction->written,
		.readers = transaction->open_run != 0,
		.stagers = outcome == PREPARED && transaction->written > 0,
		.followers = outcome != ABORTED && transaction->has_moved_cursor,
		.senders = outcome == COMMITTED && transaction->removed > 0,
		.finished = outcome == ABORTED ? 0 : transaction->finished,
	};

	if (outcome == COMMITTED && transaction->touches != NULL &&
		touches_outlive_lease(transaction->touches))
		wakeup.consumers += transaction->claimed;

	/* Waiters that jumped over these ranges must now see for themselves what lies there. */
	if (outcome != COMMITTED && holds_ranges(transaction))
		wakeup.consumers = Max(wakeup.consumers, 1);
	if (transaction->has_changed_queue)
		wakeup = (Wakeup){.consumers = PG_INT64_MAX,
						  .readers = true,
						  .stagers = true,
						  .followers = true,
						  .senders = true,
						  .finished = PG_UINT64_MAX};
	return wakeup;
}

/* Returns when the keeper must come, if that is sooner than it knows, or else DT_NOEND. */
static TimestampTz
report_to_keeper(const QueueTransaction *transaction)
{
	QueueState *state = transaction->state;
	TimestampTz at = DT_NOEND;

	if (transaction->sweep_at < state->sweep_at)
		at = state->sweep_at = transaction->sweep_at;
	if (transaction->trim_at < state->trim_at)
	{
		state->trim_at = transaction->trim_at;
		at = Min(at, state_trim_time(state));
	}
	return at;
}

static void
count_rollback(QueueState *state, int64 messages)
{
	Rollbacks *rollbacks = &state->rollbacks;

	rollbacks->messages += messages;
	rollbacks->in_a_row =
		rollbacks->dequeued == state->counters.dequeued ? rollbacks->in_a_row + 1 : 1;
	rollbacks->dequeued = state->counters.dequeued;
	rollbacks->last_at = GetCurrentTimestamp();
}

/*
 * Applies what a transaction has done to the shared state of one queue, once others can see the
 * outcome.
 */
static void
publish(const QueueTransaction *transaction, Outcome outcome)
{
	QueueState *state = transaction->state;
	TimestampTz keeper_at = DT_NOEND;

	Assert(pg_atomic_read_u32(&state->pins) > 0 && state->key.relid == transaction->relid);

	/* The keys first, so that a waiter finds them ready. */
	if (transaction->touches != NULL)
		touches_wake(transaction->touches, transaction->touched_before,
					 shared_address(state->directory), outcome == COMMITTED);

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	if (transaction->has_changed_queue)
		state_reset_directory(state);
	state->reserved -= transaction->reserved;
	Assert(state->reserved >= 0);
	if (transaction->open_run != 0)
	{
		if (outcome == COMMITTED)
			state->commit_lsn = Max(state->commit_lsn, XactLastCommitEnd);
		numbering_close_run(state, transaction->open_run);
	}
	if (outcome != COMMITTED)
		erase_held_ranges(transaction);
	if (outcome == COMMITTED && transaction->count_generation == state->count_generation)
		state->stored -= transaction->removed;
	if (outcome != ABORTED)
	{
		counters_add(&state->counters, &transaction->counters);
		keeper_at = report_to_keeper(transaction);
	}
	else if (transaction->taken > 0)
		count_rollback(state, transaction->taken);
	wait_wake(state, wakeup_for(transaction, outcome));
	LWLockRelease(&state->lock);

	if (transaction->taken > 0)
		holdings_subtract(transaction->relid, transaction->taken);
	if (keeper_at != DT_NOEND)
		roster_request_keeper(alarm_at_time(keeper_at));
}

/* Publishes and frees the states of that level and of all deeper ones. */
static void
publish_from(int level, Outcome outcome)
{
	QueueTransaction *transaction;

	while ((transaction = transaction_pop(level)) != NULL)
	{
		publish(transaction, outcome);
		transaction_free(transaction);
	}
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	int level = GetCurrentTransactionNestLevel();

	if (event == SUBXACT_EVENT_COMMIT_SUB)
	{
		transaction_release_level(level);
		spool_release_level(level);
	}
	else if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		publish_from(level, ABORTED);
		spool_undo_level(level);
	}
}

static void
finish(Outcome outcome)
{
	publish_from(0, outcome);
	spool_reset();
}

static void
end_transaction(XactEvent event, void *argument)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			flush_finally(event == XACT_EVENT_PRE_PREPARE);
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PARALLEL_COMMIT:
			finish(COMMITTED);
			break;
		case XACT_EVENT_PREPARE:
			finish(PREPARED);
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PARALLEL_ABORT:
			finish(ABORTED);
			break;
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			break;
	}
}

void
commit_register_callbacks(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
