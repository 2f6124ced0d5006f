#include "core/compat.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "queue/store/numbering.h"
#include "queue/store/transaction.h"

/*
 * Beyond this many in a lane, the last held range is widened. A rollback then erases more than it
 * must, which is safe.
 */
#define MAX_HELD_RANGES 32

/* An entry of the hash table that leads from a queue to its deepest QueueTransaction. */
typedef struct Innermost
{
	Oid relid;
	QueueTransaction *transaction;
} Innermost;

static HTAB *innermost;
static QueueTransaction *stack; /* ordered by level, the deepest on top */

static QueueTransaction *
find_innermost(Oid relid)
{
	if (stack == NULL || stack->relid == relid)
		return stack;

	Innermost *entry = hash_search(innermost, &relid, HASH_FIND, NULL);

	return entry == NULL ? NULL : entry->transaction;
}

QueueTransaction *
transaction_pop(int level)
{
	if (stack == NULL || stack->level < level)
		return NULL;

	QueueTransaction *transaction = stack;
	Innermost *entry = hash_search(innermost, &transaction->relid,
								   transaction->outer != NULL ? HASH_FIND : HASH_REMOVE, NULL);

	if (transaction->outer != NULL)
		entry->transaction = transaction->outer;
	stack = transaction->below;
	return transaction;
}

void
transaction_free(QueueTransaction *transaction)
{
	for (size_t lane = 0; lane < lengthof(transaction->held); lane++)
		list_free_deep(transaction->held[lane]);
	if (transaction->touches != NULL &&
		(transaction->outer == NULL || transaction->outer->touches == NULL))
		touches_free(transaction->touches);
	state_unpin(transaction->state);
	pfree(transaction);
}

static void
hold(QueueTransaction *transaction, Lane lane, Range range)
{
	Range *last = transaction->held[lane] == NIL ? NULL : llast(transaction->held[lane]);

	if (last != NULL &&
		(list_length(transaction->held[lane]) == MAX_HELD_RANGES ||
		 (!lane_key_before(last->to, range.from) && !lane_key_before(range.to, last->from))))
	{
		if (lane_key_before(range.from, last->from))
			last->from = range.from;
		if (lane_key_before(last->to, range.to))
			last->to = range.to;
		return;
	}

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	transaction->held[lane] =
		lappend(transaction->held[lane], memcpy(palloc(sizeof(Range)), &range, sizeof(Range)));
	MemoryContextSwitchTo(caller);
}

static void
add_to_outer(const QueueTransaction *transaction)
{
	QueueTransaction *outer = transaction->outer;
	ListCell *cell;

	/* Whatever can fail comes first, so that the abort which follows counts nothing twice. */
	for (Lane lane = 0; lane < lengthof(transaction->held); lane++)
	{
		foreach(cell, transaction->held[lane])
			hold(outer, lane, *(Range *) lfirst(cell));
	}

	if (outer->removed == 0)
		outer->count_generation = transaction->count_generation;
	outer->spooled += transaction->spooled;
	outer->reserved += transaction->reserved;
	outer->written += transaction->written;
	outer->removed += transaction->removed;
	outer->claimed += transaction->claimed;
	outer->taken += transaction->taken;
	counters_add(&outer->counters, &transaction->counters);
	outer->sweep_at = Min(outer->sweep_at, transaction->sweep_at);
	outer->trim_at = Min(outer->trim_at, transaction->trim_at);
	outer->finished |= transaction->finished;
	outer->has_moved_cursor |= transaction->has_moved_cursor;
	outer->has_changed_queue |= transaction->has_changed_queue;
	if (outer->touches == NULL)
		outer->touches = transaction->touches;

	if (outer->open_run == 0)
		outer->open_run = transaction->open_run;
	else if (transaction->open_run != 0)
	{
		LWLockAcquire(&transaction->state->lock, LW_EXCLUSIVE);
		numbering_close_run(transaction->state, transaction->open_run);
		LWLockRelease(&transaction->state->lock);
	}
}

/* Each is added to the one for the same queue a level up. If there is none, it just moves up. */
void
transaction_release_level(int level)
{
	QueueTransaction **link = &stack;

	while (*link != NULL && (*link)->level >= level)
	{
		QueueTransaction *transaction = *link;

		if (transaction->outer == NULL || transaction->outer->level < level - 1)
		{
			link = &transaction->below;
			continue;
		}
		add_to_outer(transaction);
		((Innermost *) hash_search(innermost, &transaction->relid, HASH_FIND, NULL))->transaction =
			transaction->outer;
		*link = transaction->below;
		transaction_free(transaction);
	}
	for (QueueTransaction *transaction = stack; transaction != NULL && transaction->level >= level;
		 transaction = transaction->below)
		transaction->level = level - 1;
}

static QueueTransaction *
at_current_level(Oid relid, QueueState *state)
{
	QueueTransaction *outer = find_innermost(relid);
	int level = GetCurrentTransactionNestLevel();

	Assert(stack == NULL || stack->level <= level);
	Assert(outer == NULL || outer->state == state);
	if (outer != NULL && outer->level == level)
		return outer;

	if (innermost == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Innermost)};

		innermost = hash_create("dbqueue transaction states", 16, &control, HASH_ELEM | HASH_BLOBS);
	}

	QueueTransaction *transaction =
		MemoryContextAlloc(TopTransactionContext, sizeof(QueueTransaction));

	*transaction = (QueueTransaction){.below = stack,
									  .outer = outer,
									  .level = level,
									  .relid = relid,
									  .state = state,
									  .sweep_at = DT_NOEND,
									  .trim_at = DT_NOEND};
	if (outer != NULL && outer->touches != NULL)
	{
		transaction->touches = outer->touches;
		transaction->touched_before = touches_mark(outer->touches);
	}
	((Innermost *) hash_search(innermost, &relid, HASH_ENTER, NULL))->transaction = transaction;
	stack = transaction;
	state_pin(state);
	return transaction;
}

QueueTransaction *
transaction_of(Queue *queue)
{
	return at_current_level(queue->def->relid, queue->state);
}

int64
transaction_spooled(Oid relid)
{
	int64 spooled = 0;

	for (QueueTransaction *transaction = find_innermost(relid); transaction != NULL;
		 transaction = transaction->outer)
		spooled += transaction->spooled;
	return spooled;
}

int64
transaction_removed(Queue *queue)
{
	int64 removed = 0;

	for (QueueTransaction *transaction = find_innermost(queue->def->relid); transaction != NULL;
		 transaction = transaction->outer)
		removed += transaction->removed;
	return removed;
}

List *
transaction_spooling_queues(void)
{
	List *relids = NIL;

	for (QueueTransaction *transaction = stack; transaction != NULL;
		 transaction = transaction->below)
	{
		if (transaction->outer == NULL && transaction_spooled(transaction->relid) > 0)
			relids = lappend_oid(relids, transaction->relid);
	}
	return relids;
}

List *
transaction_open_runs(void)
{
	List *transactions = NIL;

	for (QueueTransaction *transaction = stack; transaction != NULL;
		 transaction = transaction->below)
	{
		if (transaction->open_run != 0)
			transactions = lappend(transactions, transaction);
	}
	return transactions;
}

void
transaction_drop_spooled(Oid relid)
{
	int64 spooled = transaction_spooled(relid);

	at_current_level(relid, find_innermost(relid)->state)->spooled -= spooled;
}

void
transaction_note_removal(Queue *queue)
{
	QueueTransaction *transaction = transaction_of(queue);

	/*
	 * This is read without the lock. An outdated value only leaves the removal to the next count.
	 */
	if (transaction->removed++ == 0)
		transaction->count_generation = queue->state->count_generation;
}

void
transaction_hold(Queue *queue, Lane lane, Range range)
{
	Assert(!queue->def->is_source);
	hold(transaction_of(queue), lane, range);
}

void
transaction_touch(Queue *queue, KeyHash key, bool is_new_lease)
{
	QueueTransaction *transaction = transaction_of(queue);

	if (transaction->touches == NULL)
		transaction->touches = touches_create();
	touches_add(transaction->touches, key, is_new_lease);
}

Touches *
transaction_touches(Queue *queue)
{
	QueueTransaction *transaction = find_innermost(queue->def->relid);

	return transaction == NULL ? NULL : transaction->touches;
}
