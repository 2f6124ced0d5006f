/* The start, the exit and the transactions of a background process; see process.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/locks.h"
#include "qtm/process.h"

/* A process that ends sooner than this after its start lengthens the delay before the next one. */
#define EARLY_EXIT_MS 1000
#define FIRST_RESTART_MS 100
#define LONGEST_RESTART_MS 5000

Process *my_process;

static bool has_finished;
static Moment started_at;
static Moment last_tick;
static bool commits_lazily;
static volatile sig_atomic_t was_cancelled;

/* A database's owner can change its defaults, and must not steer these processes that way. */
static const char *const fixed_settings[][2] = {
	{"role", "none"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"row_security", "on"},
	{"exit_on_error", "off"},
	{"statement_timeout", "0"},
	{"transaction_timeout", "0"}, /* from version 17 */
};

/* These are fixed too, except in a companion, where users' code runs with its owner's defaults. */
static const char *const own_code_settings[][2] = {
	{"search_path", "pg_catalog, pg_temp"},
	{"lock_timeout", PROCESS_LOCK_TIMEOUT},

	/* Plans are kept, and a table that was small when they were made may fill with dead rows. */
	{"enable_seqscan", "off"},
	{"enable_bitmapscan", "off"},
	{"enable_indexscan", "on"},
	{"jit", "off"},
	{"max_parallel_workers_per_gather", "0"},
};

/* It also keeps commits durable, where synchronous_commit is off by default. */
static void
fix_settings(void)
{
	for (size_t i = 0; i < lengthof(fixed_settings); i++)
	{
		if (GetConfigOption(fixed_settings[i][0], true, false) != NULL)
			SetConfigOption(fixed_settings[i][0], fixed_settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
	}
	for (size_t i = 0; !process_is_companion() && i < lengthof(own_code_settings); i++)
		SetConfigOption(own_code_settings[i][0], own_code_settings[i][1], PGC_SUSET,
						PGC_S_OVERRIDE);
	if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF)
		SetConfigOption("synchronous_commit", "local", PGC_SUSET, PGC_S_SESSION);
}

/* Remembers a cancel for process_secure_commits, and then handles it as usual. */
static void
note_cancel(SIGNAL_ARGS)
{
	was_cancelled = true;
	StatementCancelHandler(postgres_signal_arg);
}

void
process_handle_signals(void)
{
	pqsignal(SIGINT, note_cancel);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
}

static void
schedule_restart(void)
{
	if (clock_has_run(started_at, EARLY_EXIT_MS))
		my_process->early_exits = 0;
	my_process->start = alarm_at_moment(
		process_backoff(my_process->early_exits++, FIRST_RESTART_MS, LONGEST_RESTART_MS));
}

/*
 * Gives up the entry, so that a successor can claim it. It is registered before the process
 * connects, so it runs after the last transaction has ended.
 */
static void
leave_roster(int code, Datum argument)
{
	LWLockReleaseAll();
	roster_lock(LW_EXCLUSIVE);
	if (has_finished)
		my_process->early_exits = 0;
	else
		schedule_restart();
	if (DsaPointerIsValid(my_process->statuses))
		dsa_free(shared_area(), my_process->statuses);
	my_process->statuses = InvalidDsaPointer;
	my_process->status_count = 0;
	pg_atomic_write_u64(&my_process->busy_since, 0);
	my_process->pid = 0;
	my_process->latch = NULL;

	/* A primary wakes the others, so that a standby takes its seat at once. */
	foreach_process(other)
	{
		if (my_process->is_primary && other->key.database == my_process->key.database &&
			other->latch != NULL)
			SetLatch(other->latch);
	}
	my_process->is_primary = false;
	roster_wake_launcher();
	roster_unlock();
}

void
process_start(void)
{
	ProcessKey key;

	memcpy(&key, MyBgworkerEntry->bgw_extra, sizeof(ProcessKey));
	started_at = clock_now();
	process_handle_signals();

	roster_lock(LW_EXCLUSIVE);
	Process *process = roster_find(&key);

	if (process != NULL)
		process->launched_at = 0;
	if (process != NULL && process->wanted && process->pid == 0)
	{
		before_shmem_exit(leave_roster, 0);
		process->pid = MyProcPid;
		process->latch = MyLatch;
		if (process->was_cut_short)
			process->keepsake = (Keepsake){0};
		process->was_cut_short = false;
		my_process = process;
	}
	roster_unlock();
	if (my_process == NULL)
		proc_exit(0);

	BackgroundWorkerInitializeConnectionByOid(key.database, key.role, PROCESS_CONNECT_FLAGS);
	fix_settings();
	pgstat_report_appname(MyBgworkerEntry->bgw_name);
	pgstat_report_activity(STATE_IDLE, NULL);
}

void
process_finish(void)
{
	has_finished = true;
	proc_exit(0);
}

/* Does someone wait to drop, rename, move or copy this database? */
static bool
database_is_wanted(void)
{
	MemoryContext caller = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();

	bool is_wanted = lock_database_is_wanted(MyDatabaseId);

	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return is_wanted;
}

void
process_attend(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
		if (my_process != NULL)
			fix_settings();
	}
	if (my_process == NULL)
		return;

	roster_lock(LW_SHARED);
	bool is_wanted = my_process->wanted;

	roster_unlock();
	if (!is_wanted)
		process_finish();

	if (!clock_has_run(last_tick, PROCESS_TICK_MS / 2))
		return;
	last_tick = clock_now();
	if (database_is_wanted())
		proc_exit(0);
	(void) pgstat_report_stat(true);
}

uint64
process_revision(void)
{
	pg_memory_barrier();
	return pg_atomic_read_u64(&my_process->revision);
}

ErrorData *
process_try(void (*work)(void *), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	commits_lazily = false;
	PG_TRY();
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		PushActiveSnapshot(GetTransactionSnapshot());
		work(argument);
		PopActiveSnapshot();

		/* It is set only now, since it would also turn off the wait in process_secure_commits. */
		if (commits_lazily)
			(void) set_config_option("synchronous_commit", "off", PGC_SUSET, PGC_S_SESSION,
									 GUC_ACTION_LOCAL, true, 0, false);
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	return error;
}

void
process_commit_lazily(void)
{
	commits_lazily = true;
}

static bool
must_wait_for_standby(XLogRecPtr upto)
{
	int mode = synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_WRITE ? SYNC_REP_WAIT_WRITE
																	 : SYNC_REP_WAIT_FLUSH;

	if (!SyncRepRequested() || SyncRepStandbyNames == NULL || SyncRepStandbyNames[0] == '\0')
		return false;
	LWLockAcquire(SyncRepLock, LW_SHARED);
	XLogRecPtr confirmed = WalSndCtl->lsn[mode];
	LWLockRelease(SyncRepLock);
	return confirmed < upto;
}

/*
 * Writes an empty WAL record, and returns its end. The server expects no two processes to wait for
 * a standby at the same place in the WAL, so this process needs a place of its own.
 */
static XLogRecPtr
write_own_place(void)
{
	char nothing = 0;

	XLogBeginInsert();
	XLogRegisterData(&nothing, sizeof(nothing));
	return XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}

void
process_secure_commits(XLogRecPtr upto)
{
	/* A queue's state knows nothing of the commits that came before the server's start. */
	static XLogRecPtr earlier_commits;

	if (XLogRecPtrIsInvalid(earlier_commits))
		earlier_commits = GetFlushRecPtr(NULL);
	upto = Max(upto, earlier_commits);
	if (must_wait_for_standby(upto))
		upto = write_own_place();
	XLogFlush(upto);
	was_cancelled = false;
	CHECK_FOR_INTERRUPTS();
	HOLD_INTERRUPTS();
	SyncRepWaitForLSN(upto, false);
	RESUME_INTERRUPTS();
	CHECK_FOR_INTERRUPTS();

	/* The wait swallows a cancel, and returns as if the standby had answered. */
	if (was_cancelled)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("the wait for a synchronous standby was cancelled"));
}

Moment
process_backoff(int failures, int first_ms, int longest_ms)
{
	int64 delay = (int64) first_ms << Min(failures, 20);

	return clock_in(Min(delay, longest_ms));
}
