/*
 * A queue is full when its stored rows and the places that open transactions have reserved reach
 * the capacity. QueueState.stored may be too high, after a rollback or a plain DELETE, but is never
 * too low. So the table is counted again before a sender is refused, unless a slow count has just
 * been made.
 *
 * A commit subtracts its removals from `stored` only if no count has ended since it began to remove
 * (count_generation). Such a count may have left those rows out already.
 */
#include "core/compat.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "queue/send/capacity.h"
#include "queue/store/transaction.h"
#include "queue/table/pages.h"
#include "queue/table/row_status.h"

/* A large queue is counted for at most a tenth of the time, however often producers retry. */
#define QUICK_COUNT_US 20000
#define REST_PER_COUNT 10

typedef struct Count
{
	Snapshot snapshot;
	int64 stored;
	int64 own_removals; /* those among them that this transaction has removed, by whatever means */
} Count;

/*
 * Should this row version be counted? Each message must count once, though it has two versions
 * while a transaction is leasing or editing it. So a new version counts only if the snapshot sees
 * it and another transaction wrote it; otherwise the version before it counts.
 */
static bool
takes_a_place(const Count *count, HeapTuple row, Buffer buffer)
{
	TransactionId inserter = HeapTupleHeaderGetXmin(row->t_data);
	bool is_first = !row_is_new_version(row);
	TransactionId dead_after;

	if (TransactionIdIsCurrentTransactionId(inserter))
		return is_first;
	if (HeapTupleSatisfiesVisibility(row, count->snapshot, buffer))
		return true;

	HTSV_Result liveness = HeapTupleSatisfiesVacuumHorizon(row, buffer, &dead_after);

	if (liveness == HEAPTUPLE_DELETE_IN_PROGRESS &&
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row->t_data)))
		return true;
	return liveness != HEAPTUPLE_DEAD && is_first && XidInMVCCSnapshot(inserter, count->snapshot);
}

static bool
is_own_removal(HeapTupleHeader row)
{
	return !(row->t_infomask & HEAP_XMAX_INVALID) && !HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row));
}

/*
 * An update removes a version without freeing a place. So each live new version that this
 * transaction has written cancels one of its removals.
 */
static void
count_if_stored(HeapTuple row, Buffer buffer, void *argument)
{
	Count *count = argument;

	if (takes_a_place(count, row, buffer))
	{
		count->stored++;
		count->own_removals += is_own_removal(row->t_data);
	}
	else if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)))
		count->own_removals -= !is_own_removal(row->t_data);
}

/* Never finds fewer messages than there will be, whether open transactions commit or not. */
static Count
count_stored(Queue *queue)
{
	Count count = {.snapshot = RegisterSnapshot(GetLatestSnapshot())};
	BlockNumber pages = RelationGetNumberOfBlocks(queue->table);

	pages_visit(queue->table, pages, pages, count_if_stored, &count);
	UnregisterSnapshot(count.snapshot);
	return count;
}

static void
recount(Queue *queue)
{
	QueueState *state = queue->state;
	Moment start = clock_now();

	LWLockAcquire(&state->lock, LW_SHARED);
	int64 written_before = state->ever_written;

	LWLockRelease(&state->lock);

	Count count = count_stored(queue);
	Moment end = clock_now();

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->stored = count.stored + (state->ever_written - written_before);
	state->count_generation++;
	state->is_counted = true;
	state->recount_after = end - start < QUICK_COUNT_US ? 0 : end + (end - start) * REST_PER_COUNT;
	LWLockRelease(&state->lock);

	/* A purge or a plain DELETE bypasses the transaction's state, so note those removals now. */
	for (int64 known = transaction_removed(queue); known < count.own_removals; known++)
		transaction_note_removal(queue);
}

/* Takes nothing unless at least `least` places are free, which may be more than `most`. */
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

bool
capacity_reserve_leaving(Queue *queue, int64 spare)
{
	return reserve(queue, spare + 1, 1) == 1;
}

void
capacity_reserve(Queue *queue, int64 count)
{
	if (reserve(queue, count, count) < count)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("queue \"%s\" is full", queue->def->name),
				errdetail("Its capacity is %lld%s.", (long long) queue->def->capacity,
						  queue->def->is_source
							  ? ", which counts the messages that a retention keeps"
							  : ""),
				errhint("Try again when consumers have caught up, or raise the capacity with "
						"dbqueue.set_option()."));
}

static int64
reserved_at_all_levels(Queue *queue)
{
	int64 reserved = 0;

	for (const QueueTransaction *level = transaction_of(queue); level != NULL; level = level->outer)
		reserved += level->reserved;
	return reserved;
}

static void
add_reserved(Queue *queue, int64 count)
{
	QueueTransaction *transaction = transaction_of(queue);

	LWLockAcquire(&queue->state->lock, LW_EXCLUSIVE);
	queue->state->reserved += count;
	transaction->reserved += count;
	LWLockRelease(&queue->state->lock);
}

void
capacity_keep(Queue *queue)
{
	if (queue->def->capacity > 0)
		add_reserved(queue, 1);
}

/*
 * A dead letter has reserved nothing. A place from before the savepoint stays reserved, since a
 * rollback would bring its message back.
 */
void
capacity_give_back(Queue *queue)
{
	if (transaction_of(queue)->reserved > 0 &&
		reserved_at_all_levels(queue) > transaction_spooled(queue->def->relid))
		add_reserved(queue, -1);
}

void
capacity_note_written(Queue *queue, int64 count)
{
	QueueState *state = queue->state;
	QueueTransaction *transaction = transaction_of(queue);
	int64 reserved = reserved_at_all_levels(queue);

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->stored += count;
	state->ever_written += count;
	state->reserved -= reserved;
	transaction->reserved -= reserved;
	LWLockRelease(&state->lock);
}
