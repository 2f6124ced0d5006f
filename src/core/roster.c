#include "core/compat.h"

#include "access/parallel.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"

#include "core/roster.h"

#define LAUNCHER_PATIENCE_MS 2000

void
roster_lock(LWLockMode mode)
{
	LWLockAcquire(&shared_root()->lock, mode);
}

void
roster_unlock(void)
{
	LWLockRelease(&shared_root()->lock);
}

Worker *
roster_find(const WorkerKey *key)
{
	Assert(LWLockHeldByMe(&shared_root()->lock));
	foreach_worker(worker)
	{
		if (memcmp(&worker->key, key, sizeof(WorkerKey)) == 0)
			return worker;
	}
	return NULL;
}

Worker *
roster_enter(const WorkerKey *key)
{
	Worker *worker = roster_find(key);

	Assert(LWLockHeldByMeInMode(&shared_root()->lock, LW_EXCLUSIVE));
	if (worker == NULL)
	{
		dsa_pointer pointer = dsa_allocate0(shared_area(), sizeof(Worker));

		worker = shared_address(pointer);
		worker->key = *key;
		pg_atomic_init_u64(&worker->revision, 1);
		pg_atomic_init_u64(&worker->busy_since, 0);
		worker->next = shared_root()->roster;
		shared_root()->roster = pointer;
		roster_wake_launcher();
	}
	worker->wanted = true;
	return worker;
}

Worker *
roster_enter_keeper(Oid database)
{
	WorkerKey key = {.database = database, .kind = WORKER_KEEPER};

	return roster_enter(&key);
}

void
roster_remove_unwanted(void)
{
	dsa_pointer *link = &shared_root()->roster;

	Assert(LWLockHeldByMeInMode(&shared_root()->lock, LW_EXCLUSIVE));
	Assert(shared_root()->launcher == MyLatch);
	while (DsaPointerIsValid(*link))
	{
		dsa_pointer pointer = *link;
		Worker *worker = shared_address(pointer);

		if (worker->wanted || worker->pid != 0)
		{
			link = &worker->next;
			continue;
		}
		*link = worker->next;
		dsa_free(shared_area(), pointer);
	}
}

void
roster_wake_launcher(void)
{
	Assert(LWLockHeldByMeInMode(&shared_root()->lock, LW_EXCLUSIVE));
	if (shared_root()->launcher != NULL)
		SetLatch(shared_root()->launcher);
}

static BackgroundWorker
describe_launcher(void)
{
	return (BackgroundWorker){
		.bgw_name = "dbqueue launcher",
		.bgw_type = "dbqueue launcher",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = 1,
		.bgw_library_name = "dbqueue",
		.bgw_function_name = "dbqueue_launcher_main",
	};
}

void
roster_preload_launcher(void)
{
	BackgroundWorker launcher = describe_launcher();

	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
}

/* Should two launchers start, the second one leaves. */
static void
request_launcher(void)
{
	Shared *shared = shared_root();
	BackgroundWorker launcher = describe_launcher();

	roster_lock(LW_EXCLUSIVE);
	bool is_due = shared->launcher == NULL &&
				  clock_has_run(shared->launcher_requested_at, LAUNCHER_PATIENCE_MS);

	if (is_due)
		shared->launcher_requested_at = clock_now();
	roster_unlock();

	if (is_due)
		(void) RegisterDynamicBackgroundWorker(&launcher, NULL);
}

void
roster_check_in(void)
{
	static bool introduced;

	if (introduced && shared_root()->launcher != NULL)
		return;
	if (!IsUnderPostmaster || IsBinaryUpgrade || IsParallelWorker() || RecoveryInProgress())
		return;

	roster_lock(LW_EXCLUSIVE);
	(void) roster_enter_keeper(MyDatabaseId);
	roster_unlock();
	introduced = true;
	request_launcher();
}

static void
hasten_keeper(Worker *keeper, Alarm alarm)
{
	if (keeper->start.time <= alarm.time && keeper->start.moment <= alarm.moment)
		return;
	keeper->start = alarm_earliest(keeper->start, alarm);
	if (keeper->latch != NULL)
		SetLatch(keeper->latch);
	else
		roster_wake_launcher();
}

void
roster_request_keeper(Alarm alarm)
{
	WorkerKey key = {.database = MyDatabaseId, .kind = WORKER_KEEPER};

	roster_lock(LW_EXCLUSIVE);
	Worker *keeper = roster_find(&key);

	if (keeper != NULL)
		hasten_keeper(keeper, alarm);
	roster_unlock();
}

void
roster_announce_change(void)
{
	roster_lock(LW_EXCLUSIVE);
	foreach_worker(worker)
	{
		if (worker->key.database != MyDatabaseId)
			continue;
		pg_atomic_fetch_add_u64(&worker->revision, 1);
		if (worker->key.kind == WORKER_KEEPER)
			hasten_keeper(worker, ALARM_NOW);
		else if (worker->latch != NULL)
			SetLatch(worker->latch);
	}
	roster_unlock();
}
