/*
 * A queue is full when its stored rows and the places reserved by open transactions reach the
 * capacity. `stored` may be too high, after a rollback or a plain DELETE, but never too low; so it
 * is counted again before anyone is refused.
 *
 * A removal lowers it only if no count has ended since the removal began, since that count may have
 * left the row out already.
 */
#include "core/compat.h"

#include "queue/send/capacity.h"
#include "queue/send/census.h"
#include "queue/store/transaction.h"

/* A large queue is counted for at most a tenth of the time, however often producers retry. */
#define QUICK_COUNT_US 20000
#define REST_PER_COUNT 10

static void
recount(Queue *queue)
{
	QueueState *state = queue->state;
	Moment start = clock_now();

	LWLockAcquire(&state->lock, LW_SHARED);
	int64 written_before = state->ever_written;

	LWLockRelease(&state->lock);

	int64 own_removals;
	int64 counted = census_count_stored(queue, &own_removals);
	Moment end = clock_now();

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->stored = counted + (state->ever_written - written_before);
	state->count_generation++;
	state->is_counted = true;
	state->recount_after = end - start < QUICK_COUNT_US ? 0 : end + (end - start) * REST_PER_COUNT;
	LWLockRelease(&state->lock);

	/* A purge or a plain DELETE tells the transaction nothing. */
	for (int64 known = transaction_removed(queue); known < own_removals; known++)
		transaction_note_removal(queue);
}

/* Takes nothing unless at least `least` places are free. */
static int64
try_reserve(Queue *queue, int64 least, int64 most)
{
	QueueState *state = queue->state;
	QueueTransaction *transaction = transaction_of(queue);

	/* What this transaction has removed is gone by the time its new messages appear. */
	int64 own_removals = transaction_removed(queue);

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	int64 room = queue->def->capacity - (state->stored + state->reserved - own_removals);
	int64 granted = state->is_counted && room >= least ? Min(room, most) : 0;

	state->reserved += granted;
	transaction->reserved += granted;
	LWLockRelease(&state->lock);
	return granted;
}

static int64
reserve(Queue *queue, int64 least, int64 most)
{
	if (queue->def->capacity == 0 || most == 0)
		return most;

	int64 granted = try_reserve(queue, least, most);

	if (granted > 0 || (queue->state->is_counted && clock_now() < queue->state->recount_after))
		return granted;
	recount(queue);
	return try_reserve(queue, least, most);
}

int64
capacity_reserve_up_to(Queue *queue, int64 wanted)
{
	return reserve(queue, 1, wanted);
}

void
capacity_reserve(Queue *queue, int64 count)
{
	if (reserve(queue, count, count) < count)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("queue \"%s\" is full", queue->def->name),
				errdetail("Its capacity is %lld.", (long long) queue->def->capacity),
				errhint("Try again when consumers have caught up, or raise the capacity with "
						"dbqueue.set_option()."));
}

void
capacity_note_written(Queue *queue, int64 count)
{
	QueueState *state = queue->state;
	QueueTransaction *transaction = transaction_of(queue);
	int64 reserved = transaction->reserved;

	for (const QueueTransaction *level = transaction->outer; level != NULL; level = level->outer)
		reserved += level->reserved;

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->stored += count;
	state->ever_written += count;
	state->reserved -= reserved;
	transaction->reserved -= reserved;
	LWLockRelease(&state->lock);
}
