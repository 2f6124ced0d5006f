/*
 * dbqueue.backfill(): sends a table's rows through its capture, one partition after another, and
 * each batch in a transaction of its own. backfill_batch.h says why the copy is exact.
 *
 * It waits for a lock only between batches, when it holds none that a writer or DDL could want. So
 * it cannot make one of them the victim of a deadlock, even one that goes on to lock the whole
 * table. The exception is a row that writers hand straight on to one another, for which it has to
 * queue.
 *
 * A short lock_timeout would be simpler, but PostgreSQL reports a cancel that arrives together with
 * a timeout as that timeout alone, and the backfill would then go on.
 */
#include "core/compat.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "catalog/extension.h"
#include "core/arguments.h"
#include "core/clock.h"
#include "core/sql.h"
#include "core/subtransaction.h"
#include "service/adapter/backfill_batch.h"
#include "service/adapter/capture_condition.h"

#define MAX_BATCH_SIZE 100000
#define LONGEST_PAUSE_MS 250
#define QUEUE_AFTER_HOLDERS 3
#define RECORD_EVERY_MS 100
#define NOTICE_EVERY_MS 5000
#define REPORT_WAIT_AFTER_MS 1000

/* With the capture's trigger, this names the lock by which dbqueue.backfills knows that it runs. */
#define RUNNING_LOCK 0x0DB9

#define WAITING_FOR_LOCK "a lock"
#define WAITING_FOR_ROOM "room in the queue"

typedef struct Backfill
{
	MemoryContext memory; /* outlasts the transactions */
	int batch_size;

	/* The capture as it was at the start. */
	char *name;
	char *queue;
	Oid table;
	Oid trigger;
	char *definition;
	Node *condition;

	Oid partition;
	BackfillPlace *place;
	BackfillBatch batch;

	/* What has kept it from advancing. */
	Oid locked_table;
	LOCKMODE wanted_mode;
	TransactionId last_holder;
	int holders; /* how many transactions have had the next row in turn */

	int64 estimated_rows; /* 0 if unknown */
	int64 read;
	int64 sent;
	Moment advanced_at;
	Moment recorded_at;
	Moment noticed_at;
	const char *reported_wait; /* NULL unless the view shows it as waiting */
} Backfill;

/* Each batch needs a new snapshot, and must be able to follow a row to its latest version. */
static void
next_transaction(void)
{
	SPI_commit();
	SetConfigOption("transaction_isolation", "read committed", PGC_USERSET, PGC_S_SESSION);
}

/* Runs one of the functions in sql/adapter/backfills.sql. */
static SqlResult
keep_books(SqlStatement *statement, const Backfill *backfill, const char *waiting_for)
{
	return sql_run_as(
		extension_owner(), statement,
		SQL_ARGUMENTS(
			SQL_VALUE(CStringGetTextDatum(backfill->name)),
			SQL_VALUE(ObjectIdGetDatum(backfill->table)), SQL_VALUE(Int64GetDatum(backfill->read)),
			SQL_VALUE(Int64GetDatum(backfill->sent)),
			waiting_for == NULL ? SQL_NULL : SQL_VALUE(CStringGetTextDatum(waiting_for))));
}

/* As SELECT would through the captured table, this asks nothing of the partitions. */
static void
require_rights(const Backfill *backfill, Relation table)
{
	if (!relation_ownercheck(backfill->table, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, RelationGetRelationName(table));
	if (pg_class_aclcheck(backfill->table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(table));
	if (check_enable_rls(backfill->table, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("table \"%s\" has row-level security that applies to role \"%s\"",
					   RelationGetRelationName(table), GetUserNameFromId(GetUserId(), false)),
				errdetail("A backfill sends all rows or none, and never bypasses a policy."),
				errhint("Call it as a role that has the owner's rights and BYPASSRLS, or as a "
						"superuser."));
}

/* Locks the captured table, and returns its capture's trigger. */
static const Trigger *
open_captured_table(const Backfill *backfill, Relation *table)
{
	*table = try_table_open(backfill->table, RowShareLock);

	const Trigger *trigger = *table == NULL ? NULL : capture_find_trigger(*table, backfill->name);

	if (trigger == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("capture \"%s\" has been dropped during its backfill", backfill->name));
	require_rights(backfill, *table);
	return trigger;
}

static void
require_enabled(const Backfill *backfill, Relation table, const Trigger *trigger)
{
	if (trigger->tgenabled == TRIGGER_DISABLED)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot backfill capture \"%s\" while its trigger on \"%s\" is disabled",
					   backfill->name, RelationGetRelationName(table)),
				errdetail("The copy would miss the changes that are made meanwhile."),
				errhint("Enable the trigger, as dbqueue.health says."));
}

/* With skip_unchanged, such a capture is silent when a row moves from ahead of the scan. */
static void
warn_of_unseen_keys(const Capture *capture, Relation table)
{
	Bitmapset *key = RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY);

	for (int bit = bms_next_member(key, -1); bit >= 0; bit = bms_next_member(key, bit))
	{
		int number = bit + FirstLowInvalidHeapAttributeNumber;

		if (capture->skips_unchanged && bms_is_member(number - 1, capture->left_out) &&
			!list_member_int(capture->key_columns, number))
			ereport(WARNING,
					errmsg("the backfill may miss a row whose column \"%s\" changes meanwhile",
						   get_attname(capture->table, (AttrNumber) number, false)),
					errdetail("It is part of the primary key, and capture \"%s\" skips an update "
							  "that changes nothing else.",
							  capture->name),
					errhint("Add it to the capture's columns."));
	}
}

static void
find_capture(Backfill *backfill, const char *address)
{
	static SqlStatement find = {"SELECT * FROM dbqueue._capture_to_backfill($1)", {TEXTOID}};
	SqlResult found = sql_run(&find, SQL_ARGUMENTS(SQL_VALUE(CStringGetTextDatum(address))));
	Relation table;

	backfill->name = sql_text(&found, 0, 0);
	backfill->table = DatumGetObjectId(sql_value(&found, 0, 1).value);

	const Trigger *trigger = open_captured_table(backfill, &table);
	const Capture *capture = capture_of_trigger(table, trigger);

	(void) backfill_primary_key(table, backfill->name);
	require_enabled(backfill, table, trigger);
	warn_of_unseen_keys(capture, table);
	backfill->queue = pstrdup(capture->queue);
	backfill->trigger = trigger->tgoid;
	backfill->definition = trigger->tgargs[0];
	backfill->condition = condition_find(table, backfill->name);
	table_close(table, NoLock);
}

/* A session's lock of this sort outlasts commits, but PostgreSQL releases it at any abort. */
static LOCKTAG
running_lock(const Backfill *backfill)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, TriggerRelationId, backfill->trigger, RUNNING_LOCK);
	return tag;
}

/* Returns the tables to read. A partition that is attached later leaves a gap of its own. */
static List *
begin_backfill(Backfill *backfill)
{
	static SqlStatement begin = {"SELECT dbqueue._begin_backfill($1, $2)", {TEXTOID, REGCLASSOID}};
	LOCKTAG running = running_lock(backfill);

	if (LockAcquire(&running, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("capture \"%s\" is already being backfilled", backfill->name),
				errhint("See dbqueue.backfills."));

	SqlResult begun = keep_books(&begin, backfill, NULL);

	backfill->estimated_rows = DatumGetInt64(sql_value(&begun, 0, 0).value);
	backfill->advanced_at = backfill->noticed_at = clock_now();
	if (get_rel_relkind(backfill->table) != RELKIND_PARTITIONED_TABLE)
		return list_make1_oid(backfill->table);
	return find_all_inheritors(backfill->table, NoLock, NULL);
}

static bool
try_lock(Backfill *backfill, Oid table, LOCKMODE mode)
{
	if (!OidIsValid(table) || ConditionalLockRelationOid(table, mode))
		return true;
	backfill->batch.end = BATCH_BLOCKED;
	backfill->locked_table = table;
	backfill->wanted_mode = mode;
	return false;
}

/* It may have been dropped or detached since the start, or only have partitions of its own. */
static void
read_partition(Backfill *backfill, Oid primary_key)
{
	Relation partition = try_table_open(backfill->partition, RowShareLock);
	const Trigger *trigger = partition == NULL || partition->rd_rel->relkind != RELKIND_RELATION
								 ? NULL
								 : capture_find_trigger(partition, backfill->name);
	const Capture *capture = trigger == NULL ? NULL : capture_of_trigger(partition, trigger);

	if (capture == NULL || capture->root_trigger != backfill->trigger)
		backfill->batch.end = BATCH_TABLE_DONE;
	else
	{
		require_enabled(backfill, partition, trigger);
		backfill_batch_run(&backfill->batch, capture, partition, primary_key);
	}
	if (partition != NULL)
		table_close(partition, NoLock);
}

static void
try_batch(void *argument)
{
	Backfill *backfill = argument;
	Relation table;

	if (!try_lock(backfill, backfill->table, RowShareLock) ||
		!try_lock(backfill, backfill->partition, RowShareLock) ||
		!try_lock(backfill, extension_relation(QUEUE_SCHEMA, backfill->queue), RowExclusiveLock))
		return;

	const Trigger *trigger = open_captured_table(backfill, &table);

	if (trigger->tgoid != backfill->trigger ||
		strcmp(trigger->tgargs[0], backfill->definition) != 0 ||
		!equal(condition_find(table, backfill->name), backfill->condition))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("capture \"%s\" has been changed during its backfill", backfill->name),
				errhint("Call dbqueue.backfill() again."));
	read_partition(backfill, backfill_primary_key(table, backfill->name));
	table_close(table, NoLock);
}

/* The second is what a row gives that has moved to another partition while it was waited for. */
static bool
is_contention(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED ||
		   error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE;
}

static void
record_progress(Backfill *backfill, const char *waiting_for)
{
	static SqlStatement note = {"SELECT dbqueue._note_backfill($1, $2, $3, $4, $5)",
								{TEXTOID, REGCLASSOID, INT8OID, INT8OID, TEXTOID}};

	(void) keep_books(&note, backfill, waiting_for);
	next_transaction();
	backfill->recorded_at = clock_now();
	backfill->reported_wait = waiting_for;
}

static void
advance(Backfill *backfill)
{
	if (backfill->place != NULL)
		pfree(backfill->place);
	backfill->place = backfill->batch.last;
	backfill->read += backfill->batch.read;
	backfill->sent += backfill->batch.sent;
	backfill->advanced_at = clock_now();
	backfill->holders = 0;

	if (backfill->reported_wait != NULL || clock_has_run(backfill->recorded_at, RECORD_EVERY_MS))
		record_progress(backfill, NULL);
	if (clock_has_run(backfill->noticed_at, NOTICE_EVERY_MS))
	{
		char *of_all = backfill->estimated_rows < backfill->read
						   ? ""
						   : psprintf(" of about %lld", (long long) backfill->estimated_rows);

		ereport(NOTICE, errmsg("backfill of capture \"%s\" has read %lld%s rows, and sent %lld",
							   backfill->name, (long long) backfill->read, of_all,
							   (long long) backfill->sent));
		backfill->noticed_at = clock_now();
	}
}

static bool
has_waited_too_long(const Backfill *backfill)
{
	return LockTimeout > 0 && clock_has_run(backfill->advanced_at, LockTimeout);
}

/* Returns whether the wait is long enough to be shown. */
static bool
report_wait(Backfill *backfill, const char *reason)
{
	if (!clock_has_run(backfill->advanced_at, REPORT_WAIT_AFTER_MS))
		return false;
	if (backfill->reported_wait == NULL || strcmp(backfill->reported_wait, reason) != 0)
	{
		record_progress(backfill, reason);
		ereport(NOTICE,
				errmsg("backfill of capture \"%s\" is waiting for %s", backfill->name, reason));
	}
	return true;
}

/* Sleeps for as long as it has waited so far, within bounds. */
static void
pause_backfill(const Backfill *backfill)
{
	long waited_ms = (long) ((clock_now() - backfill->advanced_at) / 1000);

	InvalidateCatalogSnapshot();
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 Min(LONGEST_PAUSE_MS, Max(1, waited_ms)), PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
}

static void
wait_for_room(Backfill *backfill)
{
	if (has_waited_too_long(backfill))
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("queue \"%s\" has no room for the backfill of capture \"%s\"",
					   backfill->queue, backfill->name),
				errdetail("A backfill leaves a tenth of the capacity for live writes, and has "
						  "waited for as long as lock_timeout allows."),
				errhint("Start the queue's consumers, or raise its capacity."));
	(void) report_wait(backfill, WAITING_FOR_ROOM);
	pause_backfill(backfill);
}

/* It polls until the wait has been reported. Then it blocks, so that pg_locks shows on whom. */
static void
wait_for_lock(Backfill *backfill)
{
	TransactionId holder = backfill->batch.holder;

	if (has_waited_too_long(backfill))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("backfill of capture \"%s\" has waited for a lock for as long as "
					   "lock_timeout allows",
					   backfill->name));
	if (!OidIsValid(backfill->locked_table) && holder != backfill->last_holder)
		backfill->holders++;
	backfill->last_holder = holder;

	bool is_reported = report_wait(backfill, WAITING_FOR_LOCK);

	if (is_reported && OidIsValid(backfill->locked_table))
	{
		LockRelationOid(backfill->locked_table, backfill->wanted_mode);
		UnlockRelationOid(backfill->locked_table, backfill->wanted_mode);
	}
	else if (is_reported && TransactionIdIsValid(holder))
		XactLockTableWait(holder, NULL, NULL, XLTW_None);
	else
		pause_backfill(backfill);
}

/* Returns whether the partition has more rows. */
static bool
run_batch(Backfill *backfill)
{
	backfill->locked_table = InvalidOid;
	backfill->batch = (BackfillBatch){.after = backfill->place,
									  .size = backfill->batch_size,
									  .may_queue = backfill->holders >= QUEUE_AFTER_HOLDERS,
									  .memory = backfill->memory};

	ErrorData *error = subtransaction_try(try_batch, backfill);

	if (error != NULL && !is_contention(error))
		ReThrowError(error);
	next_transaction();
	if (error != NULL)
	{
		backfill->holders = 0;
		return true;
	}
	if (backfill->batch.read > 0)
		advance(backfill);
	if (backfill->batch.end == BATCH_NO_ROOM)
		wait_for_room(backfill);
	else if (backfill->batch.end == BATCH_BLOCKED && backfill->batch.read == 0)
		wait_for_lock(backfill);
	return backfill->batch.end != BATCH_TABLE_DONE;
}

static void
send_partition(Backfill *backfill, Oid partition)
{
	MemoryContext scratch =
		AllocSetContextCreate(backfill->memory, "dbqueue batch", ALLOCSET_DEFAULT_SIZES);
	bool has_more = true;

	backfill->partition = partition;
	backfill->place = NULL;
	backfill->advanced_at = clock_now();
	while (has_more)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(scratch);
		has_more = run_batch(backfill);
		MemoryContextSwitchTo(backfill->memory);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

static void
finish_backfill(const Backfill *backfill)
{
	static SqlStatement finish = {"SELECT dbqueue._finish_backfill($1, $2, $3, $4)",
								  {TEXTOID, REGCLASSOID, INT8OID, INT8OID}};
	LOCKTAG running = running_lock(backfill);

	(void) keep_books(&finish, backfill, NULL);
	SPI_commit();
	(void) LockRelease(&running, ExclusiveLock, true);
	ereport(NOTICE, errmsg("backfill of capture \"%s\" is done: %lld read, %lld sent",
						   backfill->name, (long long) backfill->read, (long long) backfill->sent));
}

static void
require_own_transactions(FunctionCallInfo fcinfo)
{
	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		((CallContext *) fcinfo->context)->atomic || IsSubTransaction())
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("dbqueue.backfill() cannot run inside a transaction block"),
				errdetail("It commits each batch."),
				errhint("Send the CALL by itself, with autocommit on."));
}

PG_FUNCTION_INFO_V1(dbqueue_backfill);

/* (capture, batch_size) */
Datum
dbqueue_backfill(PG_FUNCTION_ARGS)
{
	char *address = argument_required_text(fcinfo, 0, "capture");
	Backfill backfill = {.batch_size = DatumGetInt32(argument_required(fcinfo, 1, "batch_size"))};
	ListCell *cell;

	if (backfill.batch_size < 1 || backfill.batch_size > MAX_BATCH_SIZE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batch_size must be from 1 to %d", MAX_BATCH_SIZE));
	require_own_transactions(fcinfo);
	PreventCommandIfReadOnly("dbqueue.backfill()");

	SPI_connect_ext(SPI_OPT_NONATOMIC);
	backfill.memory = CurrentMemoryContext;
	next_transaction();
	find_capture(&backfill, address);

	List *partitions = begin_backfill(&backfill);

	next_transaction();
	foreach(cell, partitions)
		send_partition(&backfill, lfirst_oid(cell));
	finish_backfill(&backfill);
	SPI_finish();
	PG_RETURN_VOID();
}
