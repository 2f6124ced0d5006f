#include "core/compat.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "core/locks.h"
#include "queue/job/unique_key.h"
#include "queue/store/transaction.h"
#include "queue/table/heap_row.h"
#include "queue/table/row_status.h"

UniqueKeys
unique_keys_open(Queue *queue)
{
	return (UniqueKeys){queue, side_table_open(extension_own_relation("_unique_key"))};
}

void
unique_keys_close(UniqueKeys *keys)
{
	side_table_close(keys->side);
}

Oid
unique_keys_by_time(void)
{
	return extension_own_relation("_unique_key_by_time");
}

pg_uuid_t
unique_key_hash(text *key)
{
	char *given = text_to_cstring(key);
	char *bytes = pg_server_to_any(given, (int) strlen(given), PG_UTF8);
	bytea *digest = DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(bytes)));
	pg_uuid_t hash;

	memcpy(hash.data, VARDATA_ANY(digest), UUID_LEN);
	return hash;
}

UniqueKey
unique_key_from_row(TupleTableSlot *row)
{
	slot_getallattrs(row);

	const Datum *values = row->tts_values;

	return (UniqueKey){.hash = *DatumGetUUIDP(values[KEY_HASH]),
					   .version = DatumGetInt64(values[KEY_VERSION]),
					   .msg_id = DatumGetInt64(values[KEY_MSG_ID]),
					   .msg_time = DatumGetTimestampTz(values[KEY_MSG_TIME]),
					   .lowest_number = DatumGetInt64(values[KEY_LOWEST_NUMBER]),
					   .first_call = DatumGetTimestampTz(values[KEY_FIRST_CALL]),
					   .window_end = DatumGetTimestampTz(values[KEY_WINDOW_END]),
					   .check_at = DatumGetTimestampTz(values[KEY_CHECK_AT]),
					   .place = row->tts_tid,
					   .is_own = row_is_own(row)};
}

/* Keys that share a gate only wait for each other for a moment. */
static uint32
gate_of(const UniqueKeys *keys, const UniqueKey *key)
{
	return hash_combine(keys->queue->def->relid, hash_bytes(key->hash.data, UUID_LEN));
}

/* A version starts at the clock, so that it also lies above the dead rows of a spent key. */
static void
insert_row(UniqueKeys *keys, const UniqueKey *key, int64 previous_version)
{
	QueueTransaction *transaction = transaction_of(keys->queue);
	int64 now = GetCurrentTimestamp();
	Datum values[KEY_COLUMNS] = {[KEY_QUEUE] = ObjectIdGetDatum(keys->queue->def->relid),
								 [KEY_HASH] = UUIDPGetDatum(&key->hash),
								 [KEY_VERSION] = Int64GetDatum(Max(now, previous_version + 1)),
								 [KEY_MSG_ID] = Int64GetDatum(key->msg_id),
								 [KEY_MSG_TIME] = TimestampTzGetDatum(key->msg_time),
								 [KEY_LOWEST_NUMBER] = Int64GetDatum(key->lowest_number),
								 [KEY_FIRST_CALL] = TimestampTzGetDatum(key->first_call),
								 [KEY_WINDOW_END] = TimestampTzGetDatum(key->window_end),
								 [KEY_CHECK_AT] = TimestampTzGetDatum(key->check_at)};

	side_table_insert(keys->side, values, (bool[KEY_COLUMNS]){false});
	transaction->trim_at = Min(transaction->trim_at, key->check_at);
}

void
unique_key_insert(UniqueKeys *keys, const UniqueKey *key, int64 previous_version)
{
	lock_acquire(LOCK_UNIQUE_KEY, gate_of(keys, key), ExclusiveLock);
	insert_row(keys, key, previous_version);
	lock_release(LOCK_UNIQUE_KEY, gate_of(keys, key), ExclusiveLock);
}

/* If there is a row, `writer` is the other transaction that is still inserting it, or invalid. */
static bool
find_row(UniqueKeys *keys, const pg_uuid_t *hash, UniqueKey *found, TransactionId *writer)
{
	Relation table = keys->side->table;
	Relation index = index_open(extension_own_relation("_unique_key_pkey"), RowExclusiveLock);
	TupleTableSlot *row = table_slot_create(table, NULL);
	SnapshotData dirty;
	ScanKeyData bounds[2];

	InitDirtySnapshot(dirty);
	ScanKeyInit(&bounds[0], 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(keys->queue->def->relid));
	ScanKeyInit(&bounds[1], 2, BTEqualStrategyNumber, F_UUID_EQ, UUIDPGetDatum(hash));

	IndexScanDesc scan = begin_index_scan(table, index, &dirty, 2);

	index_rescan(scan, bounds, 2, NULL, 0);

	bool is_found = index_getnext_slot(scan, BackwardScanDirection, row);

	if (is_found)
		*found = unique_key_from_row(row);
	*writer = dirty.xmin;
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	index_close(index, NoLock);
	return is_found;
}

bool
unique_key_find_or_insert(UniqueKeys *keys, const UniqueKey *wanted, UniqueKey *found)
{
	for (;;)
	{
		TransactionId writer;

		CHECK_FOR_INTERRUPTS();
		lock_acquire(LOCK_UNIQUE_KEY, gate_of(keys, wanted), ExclusiveLock);

		bool is_found = find_row(keys, &wanted->hash, found, &writer);

		if (!is_found)
			insert_row(keys, wanted, 0);
		lock_release(LOCK_UNIQUE_KEY, gate_of(keys, wanted), ExclusiveLock);
		if (!is_found || !TransactionIdIsValid(writer))
			return is_found;
		XactLockTableWait(writer, NULL, NULL, XLTW_None);
	}
}

bool
unique_key_lock(UniqueKeys *keys, const UniqueKey *key)
{
	return key->is_own ||
		   heap_row_lock(keys->side->table, key->place, LockTupleExclusive, true) == TM_Ok;
}

bool
unique_key_remove(UniqueKeys *keys, const UniqueKey *key)
{
	return heap_row_delete(keys->side->table, key->place, false) == TM_Ok;
}
