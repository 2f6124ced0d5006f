/*
 * A database's keeper makes the roster match the catalog's QTMs, sweeps the target queues
 * (queue/take/sweep.h), and trims history, unique keys (queue/job/trim.h) and events. It works in
 * rounds, and exits if the next round is not soon, so an idle database takes no background worker
 * slot. The launcher starts a new keeper when that round is due.
 */
#include "core/compat.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "core/locks.h"
#include "core/role.h"
#include "core/sql.h"
#include "qtm/old_events.h"
#include "qtm/process.h"
#include "queue/job/trim.h"
#include "queue/take/sweep.h"

/* Staying this long for the next round is cheaper than a new process. */
#define LINGER_MS 3000

/* How soon the next round is, by what went wrong in this one. */
#define RETRY_COMMITTING_MS 10
#define RETRY_LOCKED_MS 1000
#define RETRY_FAILED_MS 30000

/* The state of one round. Each part of it runs in a transaction of its own. */
typedef struct Round
{
	MemoryContext memory;
	uint64 revision;		/* of the catalog, when the round began */
	bool may_sweep;			/* the catalog was read, and this is no logical replica */
	List *unknown_queues;	/* those that may have work, and have no state in shared memory yet */
	bool has_missed_queues; /* something failed or was locked, so the list must be made again */
	Oid queue;				/* the one being worked on */
	bool has_stepped;		/* it has had a step, with the result in `sweep` or `trim` */
	Sweep sweep;
	TrimProgress trim;
	Alarm next; /* when the next round is due */
} Round;

PGDLLEXPORT void dbqueue_keeper_main(Datum argument);

static uint64 reconciled_revision;

static void
come_back_in(Round *round, int milliseconds)
{
	round->next = alarm_earliest(round->next, alarm_at_moment(clock_in(milliseconds)));
}

/* Returns the ProcessKey of each QTM instance that should run. */
static List *
read_wanted_keys(void)
{
	static SqlStatement instances = {
		"SELECT name, generate_series(1, instances) FROM dbqueue._needed_qtms"};
	SqlResult result = sql_run(&instances, NULL);
	List *keys = NIL;

	for (int i = 0; i < result.count; i++)
	{
		ProcessKey *key = palloc0(sizeof(ProcessKey));

		key->database = MyDatabaseId;
		key->kind = PROCESS_QTM;
		namestrcpy(&key->qtm, sql_text(&result, i, 0));
		key->instance = DatumGetInt32(sql_value(&result, i, 1).value);
		keys = lappend(keys, key);
	}
	return keys;
}

static bool
is_my_qtm(const Process *process)
{
	return process->key.database == MyDatabaseId && process->key.kind == PROCESS_QTM;
}

/* Makes exactly these QTM instances wanted, and wakes the others so that they exit. */
static void
reconcile(List *keys)
{
	ListCell *cell;

	roster_lock(LW_EXCLUSIVE);
	foreach_process(process)
	{
		if (is_my_qtm(process))
			process->wanted = false;
	}
	foreach(cell, keys)
		(void) roster_enter(lfirst(cell));
	foreach_process(process)
	{
		if (is_my_qtm(process) && !process->wanted && process->latch != NULL)
			SetLatch(process->latch);
	}
	roster_wake_launcher();
	roster_unlock();
}

/* Any source queue may have unique keys, if only in a transaction that is still prepared. */
static void
list_unknown_queues(Round *round)
{
	static SqlStatement queues = {"SELECT queue FROM dbqueue._queues()"};
	SqlResult result = sql_run(&queues, NULL);
	MemoryContext caller = MemoryContextSwitchTo(round->memory);

	for (int i = 0; i < result.count; i++)
	{
		Oid relid = DatumGetObjectId(sql_value(&result, i, 0).value);

		if (!sweep_knows_queue(relid))
			round->unknown_queues = lappend_oid(round->unknown_queues, relid);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * A logical replica is not swept. Its original moves what expires, which would then arrive twice.
 */
static bool
is_logical_replica(void)
{
	static SqlStatement subscription = {"SELECT dbqueue._feeding_subscription()"};

	if (!extension_is_updated())
		return false;

	SqlResult result = sql_run(&subscription, NULL);

	return !sql_value(&result, 0, 0).isnull;
}

static void
read_catalog(void *argument)
{
	Round *round = argument;

	/*
	 * A change is announced a moment before it reaches this process's caches. The changing
	 * transaction holds this lock until then.
	 */
	if (!lock_try(LOCK_CATALOG, 0, ShareLock))
	{
		come_back_in(round, RETRY_COMMITTING_MS);
		return;
	}
	AcceptInvalidationMessages();

	if (!OidIsValid(extension_oid()))
	{
		reconcile(NIL);
		return;
	}
	extension_check_version();
	if (round->revision != reconciled_revision)
		reconcile(read_wanted_keys());
	reconciled_revision = round->revision;
	if (is_logical_replica())
	{
		come_back_in(round, RETRY_FAILED_MS);
		return;
	}
	if (round->revision != my_process->surveyed_revision)
		list_unknown_queues(round);
	round->may_sweep = true;
}

/* Returns NULL if the queue is gone, locked or not usable. */
static Queue *
open_queue(Oid relid, bool *is_locked)
{
	*is_locked = !ConditionalLockRelationOid(relid, RowExclusiveLock);
	return *is_locked ? NULL : queue_open_if_usable(relid, QUEUE_MAINTAIN);
}

/* When to try again a queue that could not be opened, in milliseconds; 0 if it is gone. */
static int
retry_time(Oid relid, bool is_locked)
{
	if (is_locked)
		return RETRY_LOCKED_MS;
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) ? RETRY_FAILED_MS : 0;
}

/* Also returns NULL for a source queue. */
static Queue *
open_target(Oid relid, bool *is_locked)
{
	Queue *queue = open_queue(relid, is_locked);

	if (queue == NULL || !queue->def->is_source)
		return queue;
	queue_close(queue);
	return NULL;
}

/* Opens a queue, which builds its state in shared memory and so makes its sweep due. */
static void
meet_queue(void *argument)
{
	Round *round = argument;
	bool is_locked;
	Queue *queue = open_target(round->queue, &is_locked);

	if (queue != NULL)
		queue_close(queue);
	if (!is_locked)
		return;
	round->has_missed_queues = true;
	come_back_in(round, RETRY_LOCKED_MS);
}

static void
sweep_one(void *argument)
{
	Round *round = argument;
	bool is_locked;
	Queue *queue = open_target(round->queue, &is_locked);

	round->has_stepped = queue != NULL;
	if (queue == NULL)
	{
		int retry_ms = retry_time(round->queue, is_locked);

		sweep_postpone(round->queue, retry_ms == 0 ? MOMENT_NEVER : clock_in(retry_ms));
		return;
	}

	RoleSwitch saved = role_assume(queue->def->owner);

	round->sweep = sweep_step(queue);
	role_restore(saved);
	queue_close(queue);
}

static void
trim_one(void *argument)
{
	Round *round = argument;
	bool is_locked;
	Queue *queue = open_queue(round->queue, &is_locked);

	round->has_stepped = queue != NULL;
	if (queue == NULL)
	{
		int retry_ms = retry_time(round->queue, is_locked);

		trim_postpone(round->queue,
					  retry_ms == 0 ? DT_NOEND
									: TimestampTzPlusMilliseconds(GetCurrentTimestamp(), retry_ms));
		return;
	}
	round->trim = trim_step(queue);
	queue_close(queue);

	/* If a crash undoes the step, it is done again. */
	process_commit_lazily();
}

/* Runs the work in a transaction. If that fails, it asks for another round. */
static void
attempt(void (*work)(void *), Round *round)
{
	static Moment quiet_until;
	ErrorData *error = process_try(work, round);

	if (error == NULL)
		return;
	round->has_missed_queues = true;
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
	{
		come_back_in(round, RETRY_LOCKED_MS);
		return;
	}

	/*
	 * Other queues may cause rounds much sooner than the retry, so the log has a limit of its own.
	 */
	if (clock_now() >= quiet_until)
	{
		ereport(LOG, errcode(error->sqlerrcode),
				OidIsValid(round->queue)
					? errmsg("dbqueue could not open the queue with OID %u: %s", round->queue,
							 error->message)
					: errmsg("dbqueue could not read its catalog: %s", error->message),
				error->hint != NULL ? errhint("%s", error->hint) : 0);
		quiet_until = clock_in(RETRY_FAILED_MS);
	}
	come_back_in(round, RETRY_FAILED_MS);
}

static void
meet_unknown_queues(Round *round)
{
	ListCell *cell;

	foreach(cell, round->unknown_queues)
	{
		round->queue = lfirst_oid(cell);
		attempt(meet_queue, round);
		process_attend();
	}
	if (!round->has_missed_queues)
		my_process->surveyed_revision = round->revision;
}

/* Gives each due queue one step of its sweep. The next round then finds out what is left. */
static void
sweep_queues(Round *round)
{
	Alarm next;
	List *due = sweep_due_queues(&next);
	ListCell *cell;

	round->next = alarm_earliest(round->next, due != NIL ? ALARM_NOW : next);
	foreach(cell, due)
	{
		round->queue = lfirst_oid(cell);

		ErrorData *error = process_try(sweep_one, round);

		if (error != NULL)
			sweep_note_failure(round->queue, error);
		else if (round->has_stepped)
			sweep_note_success(round->queue, &round->sweep);
		process_attend();
	}
}

static void
trim_queues(Round *round)
{
	TimestampTz next;
	List *due = trim_due_queues(&next);
	ListCell *cell;

	round->next = alarm_earliest(round->next, due != NIL ? ALARM_NOW : alarm_at_time(next));
	foreach(cell, due)
	{
		round->queue = lfirst_oid(cell);

		ErrorData *error = process_try(trim_one, round);

		if (error != NULL)
			trim_note_failure(round->queue, error);
		else if (round->has_stepped)
			trim_note_success(round->queue, &round->trim);
		process_attend();
	}
}

static void
do_round(MemoryContext memory)
{
	Round round = {.memory = memory, .revision = process_revision(), .next = ALARM_NEVER};

	MemoryContextSwitchTo(memory);
	attempt(read_catalog, &round);
	if (round.may_sweep)
	{
		meet_unknown_queues(&round);
		sweep_queues(&round);
		trim_queues(&round);
		round.next = alarm_earliest(round.next, old_events_trim());
	}
	roster_request_keeper(round.next);
	MemoryContextReset(memory);
}

/*
 * Returns the milliseconds until the next round, but at most LINGER_MS + 1. If it returns 0, it has
 * cleared the alarm. A request that comes after that sets it again, and so gets a round of its own.
 */
static long
claim_round(void)
{
	roster_lock(LW_EXCLUSIVE);
	long timeout = alarm_timeout(my_process->start, LINGER_MS + 1);

	if (timeout == 0)
		my_process->start = ALARM_NEVER;
	roster_unlock();
	return timeout;
}

void
dbqueue_keeper_main(Datum argument)
{
	process_start();

	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "dbqueue keeper", ALLOCSET_DEFAULT_SIZES);

	for (;;)
	{
		ResetLatch(MyLatch);
		process_attend();

		long timeout = claim_round();

		if (timeout == 0)
			do_round(memory);
		else if (timeout > LINGER_MS)
			process_finish();
		else
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							 Min(timeout, PROCESS_TICK_MS), PG_WAIT_EXTENSION);
	}
}
