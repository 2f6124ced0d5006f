/*
 * dbqueue.backfill(): sends a table's rows through its capture, one partition after another, and
 * each batch in a transaction of its own. backfill_batch.h says why the copy is exact.
 */
#include "core/compat.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "catalog/extension.h"
#include "core/arguments.h"
#include "core/sql.h"
#include "core/subtransaction.h"
#include "service/adapter/backfill_capture.h"
#include "service/adapter/backfill_progress.h"
#include "service/adapter/backfill_wait.h"
#include "service/adapter/capture_condition.h"

#define MAX_BATCH_SIZE 100000
#define QUEUE_AFTER_HOLDERS 3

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
		backfill_require_enabled(backfill, partition, trigger);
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

	const Trigger *trigger = backfill_open_table(backfill, &table);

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
	backfill_next_transaction();
	if (error != NULL)
	{
		backfill->holders = 0;
		return true;
	}
	if (backfill->batch.read > 0)
		backfill_advance(backfill);
	if (backfill->batch.end == BATCH_NO_ROOM)
		backfill_wait_for_room(backfill);
	else if (backfill->batch.end == BATCH_BLOCKED && backfill->batch.read == 0)
		backfill_wait_for_lock(backfill);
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
	backfill_next_transaction();
	backfill_find_capture(&backfill, address);

	List *partitions = backfill_begin(&backfill);

	backfill_next_transaction();
	foreach(cell, partitions)
		send_partition(&backfill, lfirst_oid(cell));
	backfill_finish(&backfill);
	SPI_finish();
	PG_RETURN_VOID();
}
