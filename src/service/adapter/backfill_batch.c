/* Reading, locking and sending the rows of one batch; see backfill_batch.h. */
#include "core/compat.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "core/role.h"
#include "queue/send/capacity.h"
#include "service/adapter/backfill_batch.h"
#include "service/adapter/capture_condition.h"
#include "service/adapter/capture_message.h"

/* One part in this many of a queue's capacity is left for live writes, which fail if it is full. */
#define SPARE_SHARE 10

typedef struct Reading
{
	BackfillBatch *batch;
	Relation table;
	Relation index;
	Snapshot snapshot;
	TupleTableSlot *found;	/* the version that the index leads to */
	TupleTableSlot *locked; /* the same, or a newer one */
	bool holds_locks;
	Condition *condition; /* NULL if there is none */
	CaptureSender sender;
} Reading;

static bool
is_primary_key(Oid index)
{
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));

	if (row == NULL)
		return false;

	Form_pg_index form = (Form_pg_index) GETSTRUCT(row);
	bool is_primary = form->indisprimary && form->indisvalid && !form->indisexclusion;

	ReleaseSysCache(row);
	return is_primary;
}

Oid
backfill_primary_key(Relation table, const char *capture)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		if (is_primary_key(lfirst_oid(cell)))
			return lfirst_oid(cell);
	}
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot backfill capture \"%s\", because table \"%s\" has no primary key",
				   capture, RelationGetRelationName(table)),
			errdetail("A backfill goes through the rows in the order of their keys."),
			errhint("Add an ordinary primary key to the table."));
}

/* The index by which a partition keeps the captured table's primary key. */
static Relation
open_key_index(Relation table, Oid primary_key)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Oid index = lfirst_oid(cell);

		if (index == primary_key || list_member_oid(get_partition_ancestors(index), primary_key))
			return index_open(index, AccessShareLock);
	}
	elog(ERROR, "partition \"%s\" lacks its table's primary key", RelationGetRelationName(table));
}

static Form_pg_attribute
key_column(const Reading *reading, int position)
{
	return TupleDescAttr(RelationGetDescr(reading->table),
						 reading->index->rd_index->indkey.values[position] - 1);
}

static uint32
key_shape(const Reading *reading)
{
	uint32 shape = 0;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(reading->index); i++)
	{
		Form_pg_attribute column = key_column(reading, i);
		Oid facts[] = {(Oid) column->attnum, column->atttypid, (Oid) column->atttypmod,
					   reading->index->rd_indcollation[i]};

		shape = hash_combine(shape, hash_bytes((const unsigned char *) facts, sizeof(facts)));
	}
	return shape;
}

static BackfillPlace *
place_of(const Reading *reading, ItemPointer row)
{
	int count = IndexRelationGetNumberOfKeyAttributes(reading->index);
	Size size = offsetof(BackfillPlace, values);
	Datum values[INDEX_MAX_KEYS];
	bool isnull;

	if (!table_tuple_fetch_row_version(reading->table, row, reading->snapshot, reading->found))
		elog(ERROR, "could not read a row of \"%s\" again",
			 RelationGetRelationName(reading->table));
	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute column = key_column(reading, i);

		values[i] = slot_getattr(reading->found, column->attnum, &isnull);
		if (column->attlen == -1)
			values[i] = PointerGetDatum(PG_DETOAST_DATUM(values[i]));
		size += datumEstimateSpace(values[i], false, column->attbyval, column->attlen);
	}

	BackfillPlace *place = MemoryContextAlloc(reading->batch->memory, size);
	char *next = place->values;

	place->shape = key_shape(reading);
	for (int i = 0; i < count; i++)
		datumSerialize(values[i], false, key_column(reading, i)->attbyval,
					   key_column(reading, i)->attlen, &next);
	return place;
}

/* "key > place", with the index's own operators. A key of several columns is compared as a row. */
static ScanKey
key_after(const Reading *reading, const BackfillPlace *place)
{
	Relation index = reading->index;
	int count = IndexRelationGetNumberOfKeyAttributes(index);
	ScanKey keys = palloc0(sizeof(ScanKeyData) * (count + 1));
	ScanKey members = keys + 1;
	char *next = unconstify(char *, &place->values[0]);
	bool isnull;

	if (place->shape != key_shape(reading))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the primary key of table \"%s\" has changed during the backfill",
					   RelationGetRelationName(reading->table)),
				errhint("Call dbqueue.backfill() again."));
	for (int i = 0; i < count; i++)
	{
		Oid family = index->rd_opfamily[i];
		Oid type = index->rd_opcintype[i];
		Oid function =
			count == 1
				? get_opcode(get_opfamily_member(family, type, type, BTGreaterStrategyNumber))
				: get_opfamily_proc(family, type, type, BTORDER_PROC);

		ScanKeyEntryInitialize(&members[i], count == 1 ? 0 : SK_ROW_MEMBER, (AttrNumber) (i + 1),
							   BTGreaterStrategyNumber, type, index->rd_indcollation[i], function,
							   datumRestore(&next, &isnull));
	}
	if (count == 1)
		return members;

	members[count - 1].sk_flags |= SK_ROW_END;
	keys->sk_flags = SK_ROW_HEADER;
	keys->sk_attno = 1;
	keys->sk_strategy = BTGreaterStrategyNumber;
	keys->sk_argument = PointerGetDatum(members);
	return keys;
}

static bool
meets_condition(const Reading *reading, TupleTableSlot *row)
{
	return reading->condition == NULL || condition_holds(reading->condition, row);
}

static bool
reserve_place(Queue *queue)
{
	int64 capacity = queue->def->capacity;

	return capacity_reserve_leaving(queue, capacity <= 1 ? 0 : Max(1, capacity / SPARE_SHARE));
}

/* Sends the row that was found, if it is to be sent. False if it is left to the next batch. */
static bool
deal_with_row(Reading *reading)
{
	ItemPointerData row = reading->found->tts_tid;
	bool may_wait = reading->batch->may_queue && !reading->holds_locks;
	TM_FailureData failure = {0};

	if (!meets_condition(reading, reading->found))
		return true;

	TM_Result result = table_tuple_lock(reading->table, &row, reading->snapshot, reading->locked,
										GetCurrentCommandId(true), LockTupleShare,
										may_wait ? LockWaitBlock : LockWaitSkip,
										may_wait ? TUPLE_LOCK_FLAG_FIND_LAST_VERSION : 0, &failure);

	if (result == TM_Deleted)
		return true;
	if (result != TM_Ok)
	{
		reading->batch->end = BATCH_BLOCKED;
		reading->batch->holder = failure.xmax;
		return false;
	}
	reading->holds_locks = true;
	if (failure.traversed && !meets_condition(reading, reading->locked))
		return true;
	if (!reserve_place(reading->sender.queue))
	{
		reading->batch->end = BATCH_NO_ROOM;
		return false;
	}
	capture_send_row(&reading->sender, NULL, reading->locked,
					 capture_key(reading->sender.capture, reading->locked));
	reading->batch->sent++;
	return true;
}

static void
read_rows(Reading *reading)
{
	BackfillBatch *batch = reading->batch;
	int key_count = batch->after == NULL ? 0 : 1;
	IndexScanDesc scan =
		begin_index_scan(reading->table, reading->index, reading->snapshot, key_count);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue row", ALLOCSET_DEFAULT_SIZES);
	ItemPointerData last;

	index_rescan(scan, key_count == 0 ? NULL : key_after(reading, batch->after), key_count, NULL,
				 0);
	while (batch->read < batch->size)
	{
		CHECK_FOR_INTERRUPTS();
		if (!index_getnext_slot(scan, ForwardScanDirection, reading->found))
		{
			batch->end = BATCH_TABLE_DONE;
			break;
		}

		MemoryContext caller = MemoryContextSwitchTo(scratch);
		bool is_dealt_with = deal_with_row(reading);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (!is_dealt_with)
			break;
		last = reading->found->tts_tid;
		batch->read++;
	}
	index_endscan(scan);
	if (batch->read > 0)
		batch->last = place_of(reading, &last);
}

void
backfill_batch_run(BackfillBatch *batch, const Capture *capture, Relation table, Oid primary_key)
{
	/* The condition, and any cast to json, are the owner's code and get no more than its rights. */
	RoleSwitch saved = role_assume(capture_table_owner(capture->table));
	Reading reading = {
		.batch = batch,
		.table = table,
		.index = open_key_index(table, primary_key),
		.found = table_slot_create(table, NULL),
		.locked = table_slot_create(table, NULL),
	};

	capture_sender_open(&reading.sender, capture, "snapshot");

	/* Taken after the locks, so that it is newer than any TRUNCATE or rewrite of the table. */
	PushActiveSnapshot(GetTransactionSnapshot());
	reading.snapshot = GetActiveSnapshot();
	if (capture->has_condition)
		reading.condition = condition_compile(table, capture);
	read_rows(&reading);
	PopActiveSnapshot();

	capture_sender_close(&reading.sender);
	ExecDropSingleTupleTableSlot(reading.found);
	ExecDropSingleTupleTableSlot(reading.locked);
	index_close(reading.index, NoLock);
	role_restore(saved);
}
