#include "core/compat.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "core/locks.h"
#include "queue/store/state.h"

/* How many states there may be before those of dropped queues are first looked for. */
#define FIRST_SWEEP_AT 128
#define MS_BETWEEN_SEARCHES 10000

static dshash_table *states;

static void
attach(void)
{
	Shared *shared = shared_root();
	dshash_parameters parameters = {.key_size = sizeof(QueueKey),
									.entry_size = sizeof(QueueState),
									DSHASH_BINARY_KEY,
									.tranche_id = shared->tranche};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	if (DsaPointerIsValid(shared->queue_states))
		states = dshash_attach(shared_area(), &parameters, shared->queue_states, NULL);
	else
	{
		states = dshash_create(shared_area(), &parameters, NULL);
		shared->queue_states = dshash_get_hash_table_handle(states);
		shared->queue_state_sweep_at = FIRST_SWEEP_AT;
	}
	LWLockRelease(&shared->lock);
	MemoryContextSwitchTo(caller);
}

static bool
is_dropped(QueueKey key)
{
	if (key.database != MyDatabaseId)
		return !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(key.database));

	/*
	 * A table that another transaction is creating or dropping is locked. If this transaction has
	 * used the queue and then dropped it, its pin keeps the state.
	 */
	if (!ConditionalLockRelationOid(key.relid, AccessShareLock))
		return false;

	bool exists = SearchSysCacheExists1(RELOID, ObjectIdGetDatum(key.relid));

	UnlockRelationOid(key.relid, AccessShareLock);
	return !exists;
}

void
state_forget_ranges(QueueState *state)
{
	for (size_t lane = 0; lane < lengthof(state->empty); lane++)
		ranges_forget(&state->empty[lane]);
	state->skipped_as_of = 0;
}

void
state_reset_directory(QueueState *state)
{
	if (DsaPointerIsValid(state->directory))
		directory_reset(shared_address(state->directory));
}

void
state_restart_sweep(QueueState *state)
{
	Assert(LWLockHeldByMeInMode(&state->lock, LW_EXCLUSIVE));
	state->sweep_at = DT_NOBEGIN;
	state->needs_review = true;
}

static bool
remove_state(QueueKey key)
{
	QueueState *state = dshash_find(states, &key, true);

	if (state == NULL)
		return false;
	if (pg_atomic_read_u32(&state->pins) > 0)
	{
		dshash_release_lock(states, state);
		return false;
	}

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	Assert(!DsaPointerIsValid(state->waiters) && state->open_run_count == 0);
	state_forget_ranges(state);
	LWLockRelease(&state->lock);
	if (DsaPointerIsValid(state->open_runs))
		dsa_free(shared_area(), state->open_runs);
	if (DsaPointerIsValid(state->passed))
		dsa_free(shared_area(), state->passed);
	if (DsaPointerIsValid(state->directory))
		directory_destroy(state->directory);
	dshash_delete_entry(states, state);
	return true;
}

/* Nothing reports a DROP TABLE or DROP DATABASE, so this runs whenever the states have doubled. */
static void
remove_dropped_queues(void)
{
	Shared *shared = shared_root();
	dshash_seq_status scan;
	QueueState *state;
	List *keys = NIL;
	ListCell *cell;
	int removed = 0;

	dshash_seq_init(&scan, states, false);
	while ((state = dshash_seq_next(&scan)) != NULL)
		keys = lappend(keys, memcpy(palloc(sizeof(QueueKey)), &state->key, sizeof(QueueKey)));
	dshash_seq_term(&scan);

	foreach(cell, keys)
	{
		QueueKey key = *(QueueKey *) lfirst(cell);

		if (is_dropped(key) && remove_state(key))
			removed++;
	}
	list_free_deep(keys);

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	shared->queue_state_count -= removed;
	shared->queue_state_sweep_at = Max(FIRST_SWEEP_AT, shared->queue_state_count * 2);
	LWLockRelease(&shared->lock);
}

void
state_forget_dropped_queues(void)
{
	static Moment last;

	if (!clock_has_run(last, MS_BETWEEN_SEARCHES))
		return;
	last = clock_now();
	remove_dropped_queues();
}

static QueueState *
create_state(QueueKey key)
{
	Shared *shared = shared_root();
	bool found;
	QueueState *state = dshash_find_or_insert(states, &key, &found);

	if (!found)
	{
		*state = (QueueState){.key = key,
							  .sweep_at = DT_NOEND,
							  .sweep = {.from = LANE_KEY_FIRST, .retry_at = MOMENT_NEVER},
							  .trim_at = DT_NOEND,
							  .trim = {DT_NOEND, DT_NOEND, DT_NOEND, DT_NOEND}};
		pg_atomic_init_u64(&state->last_finished, 0);
		pg_atomic_init_u64(&state->next_id, 1);
		pg_atomic_init_u32(&state->pins, 0);
		LWLockInitialize(&state->lock, shared->tranche);
		for (size_t lane = 0; lane < lengthof(state->empty); lane++)
			ranges_init(&state->empty[lane], &state->lock);
	}
	dshash_release_lock(states, state);

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	bool is_crowded = !found && ++shared->queue_state_count >= shared->queue_state_sweep_at;

	LWLockRelease(&shared->lock);
	if (is_crowded)
		remove_dropped_queues();
	return state;
}

QueueState *
state_lookup(Oid relid)
{
	QueueKey key = {MyDatabaseId, relid};

	Assert(lock_is_held_on_table(relid, AccessShareLock));
	if (states == NULL)
		attach();

	QueueState *state = dshash_find(states, &key, false);

	if (state == NULL)
		return create_state(key);
	dshash_release_lock(states, state);
	return state;
}

/* The caller holds the hash table's lock on the state, which keeps it from being removed. */
static void
visit_locked(QueueState *state, StateVisitor visit, void *argument)
{
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	visit(state, argument);
	LWLockRelease(&state->lock);
}

void
state_visit(Oid relid, StateVisitor visit, void *argument)
{
	if (states == NULL)
		attach();

	QueueState *state = dshash_find(states, &(QueueKey){MyDatabaseId, relid}, false);

	if (state == NULL)
		return;
	visit_locked(state, visit, argument);
	dshash_release_lock(states, state);
}

void
state_visit_all(StateVisitor visit, void *argument)
{
	dshash_seq_status scan;
	QueueState *state;

	if (states == NULL)
		attach();
	dshash_seq_init(&scan, states, false);
	while ((state = dshash_seq_next(&scan)) != NULL)
	{
		if (state->key.database == MyDatabaseId)
			visit_locked(state, visit, argument);
	}
	dshash_seq_term(&scan);
}
