/* The roster of processes, and the requests that any session may make of them; see roster.h. */
#include "core/compat.h"

#include "access/parallel.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"

#include "core/roster.h"

/* If a launcher that was asked for has not come in this time, another is asked for. */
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

Process *
roster_find(const ProcessKey *key)
{
	Assert(LWLockHeldByMe(&shared_root()->lock));
	foreach_process(process)
	{
		if (memcmp(&process->key, key, sizeof(ProcessKey)) == 0)
			return process;
	}
	return NULL;
}

Process *
roster_enter(const ProcessKey *key)
{
	Process *process = roster_find(key);

	Assert(LWLockHeldByMeInMode(&shared_root()->lock, LW_EXCLUSIVE));
	if (process == NULL)
	{
		dsa_pointer pointer = dsa_allocate0(shared_area(), sizeof(Process));

		process = shared_address(pointer);
		process->key = *key;
		pg_atomic_init_u64(&process->revision, 1);
		pg_atomic_init_u64(&process->busy_since, 0);
		process->next = shared_root()->roster;
		shared_root()->roster = pointer;
		roster_wake_launcher();
	}
	process->wanted = true;
	return process;
}

Process *
roster_enter_keeper(Oid database)
{
	ProcessKey key = {.database = database, .kind = PROCESS_KEEPER};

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
		Process *process = shared_address(pointer);

		if (process->wanted || process->pid != 0)
		{
			link = &process->next;
			continue;
		}
		*link = process->next;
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

/* Asks the server for a launcher if there is none. Should two start, the second one exits. */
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

/* Brings the keeper's next round forward to the alarm. The caller holds the lock. */
static void
hasten_keeper(Process *keeper, Alarm alarm)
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
	ProcessKey key = {.database = MyDatabaseId, .kind = PROCESS_KEEPER};

	roster_lock(LW_EXCLUSIVE);
	Process *keeper = roster_find(&key);

	if (keeper != NULL)
		hasten_keeper(keeper, alarm);
	roster_unlock();
}

void
roster_announce_change(void)
{
	roster_lock(LW_EXCLUSIVE);
	foreach_process(process)
	{
		if (process->key.database != MyDatabaseId)
			continue;
		pg_atomic_fetch_add_u64(&process->revision, 1);
		if (process->key.kind == PROCESS_KEEPER)
			hasten_keeper(process, ALARM_NOW);
		else if (process->latch != NULL)
			SetLatch(process->latch);
	}
	roster_unlock();
}
