#include "core/compat.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/roster.h"
#include "queue/send/flush.h"
#include "queue/store/numbering.h"
#include "queue/send/spool.h"
#include "queue/store/transaction.h"
#include "queue/store/wait.h"

/* Beyond this many in a lane, the last one widens. A rollback then forgets more than it must. */
#define MAX_HELD_RANGES 32

typedef struct Innermost
{
	Oid relid;
	Tally *tally;
} Innermost;

typedef enum Outcome
{
	COMMITTED,
	PREPARED,
	ABORTED
} Outcome;

static HTAB *innermost;
static Tally *stack; /* ordered by level, the deepest on top */

static Tally *
find_innermost(Oid relid)
{
	if (stack == NULL || stack->relid == relid)
		return stack;

	Innermost *entry = hash_search(innermost, &relid, HASH_FIND, NULL);

	return entry == NULL ? NULL : entry->tally;
}

static Tally *
pop(void)
{
	Tally *tally = stack;
	Innermost *entry =
		hash_search(innermost, &tally->relid, tally->outer != NULL ? HASH_FIND : HASH_REMOVE, NULL);

	if (tally->outer != NULL)
		entry->tally = tally->outer;
	stack = tally->below;
	return tally;
}

static void
free_tally(Tally *tally)
{
	for (size_t lane = 0; lane < lengthof(tally->held); lane++)
		list_free_deep(tally->held[lane]);
	state_unpin(tally->state);
	pfree(tally);
}

static void
hold(Tally *tally, Lane lane, Range range)
{
	Range *last = tally->held[lane] == NIL ? NULL : llast(tally->held[lane]);

	if (last != NULL &&
		(list_length(tally->held[lane]) == MAX_HELD_RANGES ||
		 (!position_before(last->to, range.from) && !position_before(range.to, last->from))))
	{
		if (position_before(range.from, last->from))
			last->from = range.from;
		if (position_before(last->to, range.to))
			last->to = range.to;
		return;
	}

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	tally->held[lane] =
		lappend(tally->held[lane], memcpy(palloc(sizeof(Range)), &range, sizeof(Range)));
	MemoryContextSwitchTo(caller);
}

static void
erase_held_ranges(const Tally *tally)
{
	ListCell *cell;

	for (size_t lane = 0; lane < lengthof(tally->held); lane++)
	{
		foreach(cell, tally->held[lane])
			ranges_erase(&tally->state->empty[lane], *(Range *) lfirst(cell));
	}
}

static bool
holds_ranges(const Tally *tally)
{
	for (size_t lane = 0; lane < lengthof(tally->held); lane++)
	{
		if (tally->held[lane] != NIL)
			return true;
	}
	return false;
}

static Wakeup
wakeup_for(const Tally *tally, Outcome outcome)
{
	Wakeup wakeup = {
		.consumers = outcome == ABORTED ? tally->claimed : tally->written,
		.readers = tally->open_run != 0,
		.stagers = outcome == PREPARED && tally->written > 0,
		.senders = outcome == COMMITTED && tally->removed > 0,
	};

	/* Waiters that jumped over these ranges must now see for themselves what lies there. */
	if (outcome != COMMITTED && holds_ranges(tally))
		wakeup.consumers = Max(wakeup.consumers, 1);
	if (tally->has_changed_queue)
		wakeup = (Wakeup){PG_INT64_MAX, true, true, true};
	return wakeup;
}

/* Runs once others can see the outcome. */
static void
settle(const Tally *tally, Outcome outcome)
{
	QueueState *state = tally->state;
	bool needs_keeper = false;

	Assert(pg_atomic_read_u32(&state->pins) > 0 && state->key.relid == tally->relid);

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->reserved -= tally->reserved;
	Assert(state->reserved >= 0);
	if (tally->open_run != 0)
	{
		if (outcome == COMMITTED)
			state->commit_lsn = Max(state->commit_lsn, XactLastCommitEnd);
		numbering_close_run(state, tally->open_run);
	}
	if (outcome != COMMITTED)
		erase_held_ranges(tally);
	if (outcome == COMMITTED && tally->count_generation == state->count_generation)
		state->stored -= tally->removed;
	if (outcome != ABORTED)
	{
		state->counters.enqueued += tally->counters.enqueued;
		state->counters.dequeued += tally->counters.dequeued;
		state->counters.expired += tally->counters.expired;
		needs_keeper = tally->sweep_at < state->sweep_at;
		state->sweep_at = Min(state->sweep_at, tally->sweep_at);
	}
	wait_wake(state, wakeup_for(tally, outcome));
	LWLockRelease(&state->lock);

	if (needs_keeper)
		roster_request_keeper(alarm_at_time(tally->sweep_at));
}

static void
settle_from(int level, Outcome outcome)
{
	while (stack != NULL && stack->level >= level)
	{
		Tally *tally = pop();

		settle(tally, outcome);
		free_tally(tally);
	}
}

static void
add_to_outer(const Tally *tally)
{
	Tally *outer = tally->outer;
	ListCell *cell;

	/* Whatever can fail comes first, so that the abort which follows counts nothing twice. */
	for (Lane lane = 0; lane < lengthof(tally->held); lane++)
	{
		foreach(cell, tally->held[lane])
			hold(outer, lane, *(Range *) lfirst(cell));
	}

	if (outer->removed == 0)
		outer->count_generation = tally->count_generation;
	outer->spooled += tally->spooled;
	outer->reserved += tally->reserved;
	outer->written += tally->written;
	outer->removed += tally->removed;
	outer->claimed += tally->claimed;
	outer->counters.enqueued += tally->counters.enqueued;
	outer->counters.dequeued += tally->counters.dequeued;
	outer->counters.expired += tally->counters.expired;
	outer->sweep_at = Min(outer->sweep_at, tally->sweep_at);
	outer->has_changed_queue |= tally->has_changed_queue;

	if (outer->open_run == 0)
		outer->open_run = tally->open_run;
	else if (tally->open_run != 0)
	{
		LWLockAcquire(&tally->state->lock, LW_EXCLUSIVE);
		numbering_close_run(tally->state, tally->open_run);
		LWLockRelease(&tally->state->lock);
	}
}

static void
release_level(int level)
{
	Tally **link = &stack;

	while (*link != NULL && (*link)->level >= level)
	{
		Tally *tally = *link;

		if (tally->outer == NULL || tally->outer->level < level - 1)
		{
			link = &tally->below;
			continue;
		}
		add_to_outer(tally);
		((Innermost *) hash_search(innermost, &tally->relid, HASH_FIND, NULL))->tally =
			tally->outer;
		*link = tally->below;
		free_tally(tally);
	}
	for (Tally *tally = stack; tally != NULL && tally->level >= level; tally = tally->below)
		tally->level = level - 1;
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	int level = GetCurrentTransactionNestLevel();

	if (event == SUBXACT_EVENT_COMMIT_SUB)
	{
		release_level(level);
		spool_release_level(level);
	}
	else if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		settle_from(level, ABORTED);
		spool_undo_level(level);
	}
}

static void
finish(Outcome outcome)
{
	settle_from(0, outcome);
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
tally_register_callbacks(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}

static Tally *
tally_at_current_level(Oid relid, QueueState *state)
{
	Tally *outer = find_innermost(relid);
	int level = GetCurrentTransactionNestLevel();

	Assert(stack == NULL || stack->level <= level);
	Assert(outer == NULL || outer->state == state);
	if (outer != NULL && outer->level == level)
		return outer;

	if (innermost == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Innermost)};

		innermost = hash_create("dbqueue tallies", 16, &control, HASH_ELEM | HASH_BLOBS);
	}

	Tally *tally = MemoryContextAlloc(TopTransactionContext, sizeof(Tally));

	*tally = (Tally){.below = stack,
					 .outer = outer,
					 .level = level,
					 .relid = relid,
					 .state = state,
					 .sweep_at = DT_NOEND};
	((Innermost *) hash_search(innermost, &relid, HASH_ENTER, NULL))->tally = tally;
	stack = tally;
	state_pin(state);
	return tally;
}

Tally *
tally_of(Queue *queue)
{
	return tally_at_current_level(queue->def->relid, queue->state);
}

bool
tally_exists(Oid relid)
{
	return find_innermost(relid) != NULL;
}

int64
tally_spooled(Oid relid)
{
	int64 spooled = 0;

	for (Tally *tally = find_innermost(relid); tally != NULL; tally = tally->outer)
		spooled += tally->spooled;
	return spooled;
}

int64
tally_removed(Queue *queue)
{
	int64 removed = 0;

	for (Tally *tally = find_innermost(queue->def->relid); tally != NULL; tally = tally->outer)
		removed += tally->removed;
	return removed;
}

List *
tally_spooling_queues(void)
{
	List *relids = NIL;

	for (Tally *tally = stack; tally != NULL; tally = tally->below)
	{
		if (tally->outer == NULL && tally_spooled(tally->relid) > 0)
			relids = lappend_oid(relids, tally->relid);
	}
	return relids;
}

List *
tally_open_runs(void)
{
	List *tallies = NIL;

	for (Tally *tally = stack; tally != NULL; tally = tally->below)
	{
		if (tally->open_run != 0)
			tallies = lappend(tallies, tally);
	}
	return tallies;
}

void
tally_drop_spooled(Oid relid)
{
	int64 spooled = tally_spooled(relid);

	tally_at_current_level(relid, find_innermost(relid)->state)->spooled -= spooled;
}

void
tally_note_removal(Queue *queue)
{
	Tally *tally = tally_of(queue);

	/* An outdated value is harmless: it only leaves the removal to the next recount. */
	if (tally->removed++ == 0)
		tally->count_generation = queue->state->count_generation;
}

void
tally_hold(Queue *queue, Lane lane, Range range)
{
	Assert(!queue->def->is_source);
	hold(tally_of(queue), lane, range);
}
