#include "core/compat.h"

#include "access/relation.h"
#include "access/relscan.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/sinval.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "core/roster.h"
#include "queue/store/numbering.h"
#include "queue/store/queue.h"

static const struct
{
	LOCKMODE lock_mode;
	AclMode rights;
	const char *rights_text;
	const char *command; /* as which a read-only transaction refuses it */
} uses[] = {
	[QUEUE_ENQUEUE] = {RowExclusiveLock, ACL_INSERT, "INSERT", "INSERT"},
	[QUEUE_CONSUME] = {RowExclusiveLock, ACL_SELECT | ACL_DELETE, "SELECT, DELETE", "DELETE"},
	[QUEUE_REMOVE] = {RowExclusiveLock, ACL_SELECT | ACL_DELETE, "SELECT, DELETE", "DELETE"},
	[QUEUE_BROWSE] = {AccessShareLock, ACL_SELECT, "SELECT", NULL},
	[QUEUE_FOLLOW] = {RowExclusiveLock, ACL_SELECT, "SELECT", NULL},
	[QUEUE_MAINTAIN] = {RowExclusiveLock, 0, NULL, NULL},
	[QUEUE_OBSERVE] = {AccessShareLock, 0, NULL, NULL},
};

void
queue_check_rights(Oid relid, QueueUse use)
{
	AclMode needed = uses[use].rights;

	if (uses[use].command != NULL)
	{
		PreventCommandIfReadOnly(uses[use].command);
		PreventCommandIfParallelMode(uses[use].command);
	}
	if (needed == 0)
		return;

	if (pg_class_aclmask(relid, GetUserId(), needed, ACLMASK_ALL) != needed)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for queue \"%s\"", get_rel_name(relid)),
				errhint("Its owner can grant %s on the queue's table to role \"%s\".",
						uses[use].rights_text, GetUserNameFromId(GetUserId(), false)));
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("queue \"%s\" has row-level security that applies to role \"%s\"",
				   get_rel_name(relid), GetUserNameFromId(GetUserId(), false)),
			errdetail("Queue functions and services cannot apply policies, and never bypass them."),
			errhint("Disable row-level security on the queue's table."));
}

/*
 * Does the shared state describe the table as it is now? It does not after a restart, after rows
 * may have been written from outside, after the table has been rewritten, or after the ordering has
 * changed.
 */
static bool
state_matches(const Queue *queue)
{
	const QueueState *state = queue->state;

	return state->is_counting && state->watch_stamp == queue->def->watch_stamp &&
		   state->file_number == relation_file_number(queue->table) &&
		   state->by_priority == queue->def->by_priority;
}

/*
 * Makes the state match the table. Each change that outdates a state holds a lock that conflicts
 * with the caller's, so all who get here at one time see the same table, and the first of them does
 * the work.
 */
static void
rebuild_state(Queue *queue)
{
	QueueState *state = queue->state;
	int64 floor = numbering_floor(queue->def, queue->table, queue_index(queue, LANE_NUMBER));

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	if (!state_matches(queue))
	{
		if (!state->is_counting || state->watch_stamp != queue->def->watch_stamp)
			numbering_restart(state, floor);
		if (!queue->def->is_source)
			state_restart_sweep(state);
		state->trim_at = DT_NOBEGIN;
		pg_atomic_write_u64(&state->last_finished, 0);
		state_forget_ranges(state);
		state_reset_directory(state);
		state->is_counted = false;
		state->count_generation++;
		state->watch_stamp = queue->def->watch_stamp;
		state->file_number = relation_file_number(queue->table);
		state->by_priority = queue->def->by_priority;
	}
	LWLockRelease(&state->lock);
	queue->ranges_apply = true;

	/* Restored rows may expire with nobody having told the keeper. */
	roster_request_keeper(ALARM_NOW);
}

/* A mere reader leaves an outdated state alone, and does without its empty ranges. */
static void
create_directory(Queue *queue)
{
	QueueState *state = queue->state;

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	if (!DsaPointerIsValid(state->directory))
		state->directory = directory_create();
	queue->directory = shared_address(state->directory);
	LWLockRelease(&state->lock);
}

static Queue *
open_locked(const QueueDef *def, QueueUse use)
{
	if (use == QUEUE_CONSUME && def->is_source)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("queue \"%s\" is a source queue", def->name),
				errdetail("Only services take messages from a source queue."),
				errhint("Read it through a subscription, or create a transfer to a target queue."));

	Queue *queue = palloc0(sizeof(Queue));

	roster_check_in();
	queue->memory = CurrentMemoryContext;
	queue->def = def;
	queue->table = relation_open(def->relid, NoLock);
	queue->state = state_lookup(def->relid);
	queue->lock_mode = uses[use].lock_mode;

	LWLockAcquire(&queue->state->lock, LW_SHARED);
	queue->ranges_apply = state_matches(queue);
	if (def->limits.is_set)
		queue->directory = shared_address(queue->state->directory);
	LWLockRelease(&queue->state->lock);

	if (def->limits.is_set && queue->directory == NULL && queue->lock_mode == RowExclusiveLock)
		create_directory(queue);
	if (!queue->ranges_apply && queue->lock_mode == RowExclusiveLock)
		rebuild_state(queue);
	return queue;
}

static bool
table_exists(Oid relid)
{
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid));
}

static void
require_table(Oid relid)
{
	if (!table_exists(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("the queue has been dropped"),
				errhint("See dbqueue.queues for the queues that exist."));
}

/*
 * Rights are checked before the lock, so that a role without them cannot queue up for it, and again
 * if the catalog has changed meanwhile. False if the table is gone.
 */
static bool
lock_with_rights(Oid relid, QueueUse use)
{
	uint64 changes_seen = SharedInvalidMessageCounter;

	queue_check_rights(relid, use);
	LockRelationOid(relid, uses[use].lock_mode);
	if (changes_seen == SharedInvalidMessageCounter)
		return true;
	if (!table_exists(relid))
	{
		UnlockRelationOid(relid, uses[use].lock_mode);
		return false;
	}
	queue_check_rights(relid, use);
	return true;
}

Queue *
queue_open(const char *address, QueueUse use)
{
	Oid relid;

	do
		relid = queue_def_resolve(address);
	while (!lock_with_rights(relid, use));
	return open_locked(queue_def_lookup(relid), use);
}

Queue *
queue_open_table(Oid relid, QueueUse use)
{
	do
		require_table(relid);
	while (!lock_with_rights(relid, use));
	return open_locked(queue_def_lookup(relid), use);
}

Queue *
queue_open_unless_locked(Oid relid, QueueUse use)
{
	if (!ConditionalLockRelationOid(relid, uses[use].lock_mode))
		return NULL;
	require_table(relid);
	queue_check_rights(relid, use);
	return open_locked(queue_def_lookup(relid), use);
}

Queue *
queue_open_if_usable(Oid relid, QueueUse use)
{
	if (!ConditionalLockRelationOid(relid, uses[use].lock_mode))
		return NULL;

	const QueueDef *def = table_exists(relid) ? queue_def_try_lookup(relid) : NULL;

	if (def == NULL)
	{
		UnlockRelationOid(relid, uses[use].lock_mode);
		return NULL;
	}
	queue_check_rights(relid, use);
	return open_locked(def, use);
}

static void
close_queue(Queue *queue, LOCKMODE release)
{
	for (Lane lane = 0; lane < LANE_COUNT; lane++)
	{
		if (queue->indexes[lane] != NULL)
			index_close(queue->indexes[lane], queue->lock_mode);
	}
	if (queue->history != NULL)
		side_table_close(queue->history);
	relation_close(queue->table, release);
	pfree(queue);
}

void
queue_close(Queue *queue)
{
	close_queue(queue, NoLock);
}

void
queue_release(Queue *queue)
{
	close_queue(queue, queue->lock_mode);
}

bool
queue_may_be_read(const Queue *queue)
{
	return pg_class_aclcheck(queue->def->relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
		   check_enable_rls(queue->def->relid, InvalidOid, true) != RLS_ENABLED;
}

void
queue_require_visible(const Queue *queue)
{
	if (!queue->def->is_visible)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("queue \"%s\" is not a visible queue", queue->def->name),
				errhint("Use dbqueue.enqueue()."));
}

Relation
queue_index(Queue *queue, Lane lane)
{
	Assert(OidIsValid(queue->def->lanes[lane]));
	if (queue->indexes[lane] == NULL)
		queue->indexes[lane] = index_open(queue->def->lanes[lane], queue->lock_mode);
	return queue->indexes[lane];
}

TupleTableSlot *
queue_row_slot(Queue *queue)
{
	return MakeSingleTupleTableSlot(queue->def->columns, &TTSOpsBufferHeapTuple);
}

void
queue_rescan_numbers(IndexScanDesc scan, int64 first, int64 last)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], 1, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(first));
	ScanKeyInit(&keys[1], 1, BTLessEqualStrategyNumber, F_INT8LE, Int64GetDatum(last));
	index_rescan(scan, keys, 2, NULL, 0);
}

IndexScanDesc
queue_scan_numbers(Queue *queue, Snapshot snapshot, int64 first, int64 last)
{
	IndexScanDesc scan =
		begin_index_scan(queue->table, queue_index(queue, LANE_NUMBER), snapshot, 2);

	scan->xs_want_itup = true;
	queue_rescan_numbers(scan, first, last);
	return scan;
}

void
queue_note_outside_write(Oid relid)
{
	/* Nobody may rebuild the state before the writer's rows are committed. */
	LockRelationOid(relid, ShareRowExclusiveLock);

	QueueState *state = state_lookup(relid);

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->is_counting = false;
	LWLockRelease(&state->lock);
}

PG_FUNCTION_INFO_V1(dbqueue_start_counting);

/* Lets a queue that this transaction has just created count from 1. */
Datum
dbqueue_start_counting(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	Relation table = relation_open(relid, AccessShareLock);
	const QueueDef *def = queue_def_lookup(relid);

	if (table->rd_createSubid == InvalidSubTransactionId || RelationGetNumberOfBlocks(table) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("queue \"%s\" is not new", RelationGetRelationName(table)));

	QueueState *state = state_lookup(relid);

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	if (!state->is_counting)
	{
		numbering_restart(state, 0);
		state->watch_stamp = def->watch_stamp;
		state->file_number = relation_file_number(table);
		state->by_priority = def->by_priority;
	}
	LWLockRelease(&state->lock);
	relation_close(table, NoLock);
	PG_RETURN_VOID();
}
