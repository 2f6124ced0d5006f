#include "core/compat.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "service/common/progress.h"

typedef enum ProgressColumn
{
	PROGRESS_CURSOR,
	PROGRESS_AT,
	PROGRESS_MSG_NO,
	PROGRESS_DELIVERED,
	PROGRESS_COLUMNS
} ProgressColumn;

/* Puts the cursor's newest row into the slot, taken apart. */
static bool
find_newest(Relation table, const pg_uuid_t *cursor, Snapshot snapshot, TupleTableSlot *row)
{
	Relation index = index_open(extension_own_relation("_progress_pkey"), AccessShareLock);
	IndexScanDesc scan = begin_index_scan(table, index, snapshot, 1);
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_UUID_EQ, UUIDPGetDatum(cursor));
	index_rescan(scan, &key, 1, NULL, 0);

	bool is_found = index_getnext_slot(scan, BackwardScanDirection, row);

	if (is_found)
		slot_getallattrs(row);
	index_endscan(scan);
	index_close(index, AccessShareLock);
	return is_found;
}

bool
progress_read(const pg_uuid_t *cursor, Snapshot snapshot, Progress *progress)
{
	Relation table = table_open(extension_own_relation("_progress"), AccessShareLock);
	TupleTableSlot *row = table_slot_create(table, NULL);
	bool is_found = find_newest(table, cursor, snapshot, row);

	if (is_found)
		*progress = (Progress){DatumGetInt64(row->tts_values[PROGRESS_MSG_NO]),
							   DatumGetInt64(row->tts_values[PROGRESS_DELIVERED])};
	ExecDropSingleTupleTableSlot(row);
	table_close(table, AccessShareLock);
	return is_found;
}

/* Inserts a row and deletes `old`, unless that is NULL. It fires triggers, as pg_repack needs. */
static void
write_row(Relation table, TupleTableSlot *old, const Datum *values)
{
	EState *executor = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
	ResultRelInfo *target = makeNode(ResultRelInfo);
	TupleTableSlot *row = ExecInitExtraTupleSlot(executor, RelationGetDescr(table), &TTSOpsVirtual);

	memcpy(row->tts_values, values, sizeof(Datum) * PROGRESS_COLUMNS);
	memset(row->tts_isnull, false, PROGRESS_COLUMNS);
	ExecStoreVirtualTuple(row);

	executor->es_snapshot = GetActiveSnapshot();
	executor->es_output_cid = GetCurrentCommandId(true);
	InitResultRelInfo(target, table, 0, NULL, 0);
	ExecOpenIndices(target, false);
	AfterTriggerBeginQuery();
	if (old != NULL)
		ExecSimpleRelationDelete(target, executor, NULL, old);
	ExecSimpleRelationInsert(target, executor, row);
	AfterTriggerEndQuery(executor);

	ExecCloseIndices(target);
	ExecCloseResultRelations(executor);
	ExecResetTupleTable(executor->es_tupleTable, false);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(executor);
}

/* Keeps one row for each second. */
TimestampTz
progress_advance(const pg_uuid_t *cursor, int64 passed, int64 newly_delivered)
{
	Relation table = table_open(extension_own_relation("_progress"), RowExclusiveLock);
	TupleTableSlot *previous = table_slot_create(table, NULL);
	TimestampTz at = GetCurrentTimestamp();
	int64 delivered = newly_delivered;
	bool is_same_second = false;

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (find_newest(table, cursor, GetActiveSnapshot(), previous))
	{
		TimestampTz previous_at = DatumGetTimestampTz(previous->tts_values[PROGRESS_AT]);

		at = Max(at, previous_at + 1);
		is_same_second = previous_at / USECS_PER_SEC == at / USECS_PER_SEC;
		delivered += DatumGetInt64(previous->tts_values[PROGRESS_DELIVERED]);
	}
	write_row(table, is_same_second ? previous : NULL,
			  (Datum[]){UUIDPGetDatum(cursor), TimestampTzGetDatum(at), Int64GetDatum(passed),
						Int64GetDatum(delivered)});
	PopActiveSnapshot();
	CommandCounterIncrement();
	ExecDropSingleTupleTableSlot(previous);
	table_close(table, NoLock);
	return at;
}

PG_FUNCTION_INFO_V1(dbqueue_advance);

/* (cursor, passed, newly_delivered) */
Datum
dbqueue_advance(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("INSERT");
	PG_RETURN_TIMESTAMPTZ(
		progress_advance(PG_GETARG_UUID_P(0), PG_GETARG_INT64(1), PG_GETARG_INT64(2)));
}
