/*
 * The server's one launcher, which starts a process for each roster entry that needs one
 * (core/roster.h). It connects to no database, so it never stands in the way of dropping one.
 */
#include "core/compat.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/locks.h"
#include "qtm/process.h"

/*
 * How often it looks for databases with no keeper. Nothing announces a database that was copied
 * from a template with services in it.
 */
#define SURVEY_MS 10000

/* How soon it tries again when a database cannot be entered, or the server has no free slot. */
#define RETRY_MS 1000

/* A process that has not claimed its entry by then is taken to have failed to start. */
#define ARRIVAL_MS 5000

/* What datconnlimit is after an interrupted DROP DATABASE. */
#define HALF_DROPPED (-2)

/* A new process learns from bgw_extra which entry to claim. */
StaticAssertDecl(sizeof(ProcessKey) <= BGW_EXTRALEN, "a process's key must fit into bgw_extra");

typedef struct Databases
{
	List *existing;
	List *connectable;
	List *ordinary; /* connectable, and not templates */
} Databases;

PGDLLEXPORT void dbqueue_launcher_main(Datum argument);

static void
resign(int code, Datum argument)
{
	LWLockReleaseAll();
	roster_lock(LW_EXCLUSIVE);
	if (shared_root()->launcher == MyLatch)
		shared_root()->launcher = NULL;
	roster_unlock();
}

/*
 * Attaches to shared memory, or exits with success if that belongs to another build of the library.
 * After an error the server would start this process again, every second until its own restart.
 */
static void
attach_or_leave(void)
{
	PG_TRY();
	{
		(void) shared_root();
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
			PG_RE_THROW();
		EmitErrorReport();
		proc_exit(0);
	}
	PG_END_TRY();
}

/* Becomes the launcher, or returns false if there is one already. */
static bool
take_office(void)
{
	attach_or_leave();

	Shared *shared = shared_root();

	before_shmem_exit(resign, 0);
	roster_lock(LW_EXCLUSIVE);
	bool is_vacant = shared->launcher == NULL;

	if (is_vacant)
		shared->launcher = MyLatch;
	roster_unlock();
	return is_vacant;
}

static Databases
list_databases(void)
{
	Databases databases = {NIL};
	Relation table = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(table, 0, NULL);
	HeapTuple row;

	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(row);

		databases.existing = lappend_oid(databases.existing, database->oid);
		if (!database->datallowconn || database->datconnlimit == HALF_DROPPED)
			continue;
		databases.connectable = lappend_oid(databases.connectable, database->oid);
		if (!database->datistemplate)
			databases.ordinary = lappend_oid(databases.ordinary, database->oid);
	}
	table_endscan(scan);
	table_close(table, AccessShareLock);
	return databases;
}

/* When the entry needs a process. The caller holds the roster's lock. */
static Alarm
launch_time(const Process *process)
{
	if (!process->wanted || process->pid != 0)
		return ALARM_NEVER;
	if (process->launched_at != 0)
		return alarm_at_moment(clock_after(process->launched_at, ARRIVAL_MS));
	return process->start;
}

/* The earliest launch time of all. It frees the unwanted entries on the way. */
static Alarm
next_launch_time(void)
{
	Alarm next = ALARM_NEVER;

	roster_lock(LW_EXCLUSIVE);
	roster_remove_unwanted();
	foreach_process(process)
	{
		next = alarm_earliest(next, launch_time(process));
	}
	roster_unlock();
	return next;
}

/* Keepers come first: they soon give their slots back, and may find that a QTM needs none. */
static List *
list_processes(void)
{
	List *keepers = NIL;
	List *others = NIL;

	roster_lock(LW_SHARED);
	foreach_process(process)
	{
		if (process->key.kind == PROCESS_KEEPER)
			keepers = lappend(keepers, process);
		else
			others = lcons(process, others);
	}
	roster_unlock();
	return list_concat(keepers, others);
}

static BackgroundWorker
describe_process(const ProcessKey *key)
{
	static const char *const types[] = {[PROCESS_KEEPER] = "dbqueue keeper",
										[PROCESS_QTM] = "dbqueue qtm",
										[PROCESS_COMPANION] = "dbqueue companion"};
	bool is_keeper = key->kind == PROCESS_KEEPER;
	BackgroundWorker description = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "dbqueue",
		.bgw_notify_pid = MyProcPid,
	};

	strlcpy(description.bgw_type, types[key->kind], BGW_MAXLEN);
	strlcpy(description.bgw_function_name, is_keeper ? "dbqueue_keeper_main" : "dbqueue_qtm_main",
			BGW_MAXLEN);
	if (is_keeper)
		strlcpy(description.bgw_name, description.bgw_type, BGW_MAXLEN);
	else
		snprintf(description.bgw_name, BGW_MAXLEN, "%s %s", types[key->kind], NameStr(key->qtm));
	memcpy(description.bgw_extra, key, sizeof(ProcessKey));
	return description;
}

/* Asks the server for a background worker, and returns false if it has no free slot. */
static bool
launch(Process *process)
{
	BackgroundWorker description = describe_process(&process->key);

	/* Under the lock, so that the process cannot claim the entry before it is marked. */
	roster_lock(LW_EXCLUSIVE);
	bool is_launched = RegisterDynamicBackgroundWorker(&description, NULL);

	process->launched_at = is_launched ? clock_now() : 0;
	process->starved = !is_launched;
	roster_unlock();
	return is_launched;
}

/*
 * Says whether the entry needs a process now, and can have one. An entry of a dropped database
 * becomes unwanted, and one whose database cannot be entered is put off.
 */
static bool
review(Process *process, const Databases *databases)
{
	Oid database = process->key.database;
	bool exists = list_member_oid(databases->existing, database);

	roster_lock(LW_EXCLUSIVE);
	if (!exists)
		process->wanted = false;

	bool is_due = alarm_is_due(launch_time(process));

	roster_unlock();
	if (!is_due)
		return false;
	if (list_member_oid(databases->connectable, database) && !lock_database_is_wanted(database))
		return true;

	roster_lock(LW_EXCLUSIVE);
	process->launched_at = 0;
	process->start = alarm_at_moment(clock_in(RETRY_MS));
	roster_unlock();
	return false;
}

static void
enter_keepers(List *databases)
{
	ListCell *cell;

	roster_lock(LW_EXCLUSIVE);
	foreach(cell, databases)
		(void) roster_enter_keeper(lfirst_oid(cell));
	roster_unlock();
}

/*
 * Returns false if some entry is left without a slot. If `surveys`, it also enters a keeper for
 * each database.
 */
static bool
launch_due_processes(bool surveys)
{
	bool has_slots = true;
	ListCell *cell;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	(void) GetTransactionSnapshot();

	/* In this order, or the entry of a new database could be taken for that of a dropped one. */
	List *processes = list_processes();
	Databases databases = list_databases();

	foreach(cell, processes)
	{
		if (review(lfirst(cell), &databases) && !launch(lfirst(cell)))
			has_slots = false;
	}
	if (surveys)
		enter_keepers(databases.ordinary);
	CommitTransactionCommand();
	return has_slots;
}

/*
 * Logs a lack of slots once. One that passes in a moment, as when many keepers start at once, is
 * not worth a line.
 */
static void
report_shortage(bool is_short)
{
	static Moment short_since;
	static bool is_reported;

	if (!is_short)
	{
		short_since = 0;
		is_reported = false;
	}
	else if (short_since == 0)
		short_since = clock_now();
	else if (!is_reported && clock_has_run(short_since, RETRY_MS / 2))
	{
		ereport(LOG, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("dbqueue is waiting for a free background worker slot"),
				errhint("Raise max_worker_processes, or put the services into fewer QTMs."));
		is_reported = true;
	}
}

void
dbqueue_launcher_main(Datum argument)
{
	Moment survey_at = 0;

	process_handle_signals();
	if (!take_office())
		proc_exit(0);
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	for (;;)
	{
		ResetLatch(MyLatch);
		process_attend();

		bool surveys = survey_at <= clock_now();
		bool is_short =
			(surveys || alarm_is_due(next_launch_time())) && !launch_due_processes(surveys);

		if (surveys)
			survey_at = clock_in(SURVEY_MS);

		Alarm next = alarm_earliest(next_launch_time(), alarm_at_moment(survey_at));

		report_shortage(is_short);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 is_short ? RETRY_MS : alarm_timeout(next, SURVEY_MS), PG_WAIT_EXTENSION);
	}
}
