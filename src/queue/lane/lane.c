#include "core/compat.h"

#include "common/hashfn.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "message/key.h"
#include "queue/lane/lane.h"
#include "queue/lane/sections.h"

#define KEY_BYTES (3 * sizeof(uint64))
#define SIGN_BIT (UINT64CONST(1) << 63)

static int64
rank_of(int32 priority)
{
	return (int64) PG_INT32_MAX - priority;
}

int64
lane_rank(const QueueDef *queue, TupleTableSlot *row)
{
	bool isnull;

	return rank_of(queue->by_priority ? DatumGetInt32(slot_getattr(row, MSG_PRIORITY + 1, &isnull))
									  : 0);
}

/* The hash is the one that hash partitioning stores, so it is stable across versions. */
int64
lane_subject_group(text *subject)
{
	uint32 hash =
		hash_bytes((unsigned char *) VARDATA_ANY(subject), (int) VARSIZE_ANY_EXHDR(subject));

	return (int64) (hash >> 2) << RANK_BITS;
}

static int64
time_of(NullableDatum time)
{
	return time.isnull ? NO_TIME : DatumGetTimestampTz(time.value);
}

/* A msg_lease of 0 is none, and only tells that the row has been leased. */
static bool
has_lease(NullableDatum lease)
{
	return !lease.isnull && DatumGetInt64(lease.value) != 0;
}

/*
 * When the row lapses. That is at the end of its last lease, which is marked by a negative
 * msg_lease. Otherwise it is at its expiry, but not before a lease has run out.
 */
static int64
sweep_time(NullableDatum due, NullableDatum expires, NullableDatum lease)
{
	if (!has_lease(lease))
		return time_of(expires);
	if (DatumGetInt64(lease.value) < 0)
		return time_of(due);
	return Max(time_of(due), time_of(expires));
}

static NullableDatum
column_of(TupleTableSlot *row, int column)
{
	NullableDatum datum;

	datum.value = slot_getattr(row, column + 1, &datum.isnull);
	return datum;
}

static int64
time_by_key(NullableDatum due, NullableDatum attempts, NullableDatum lease)
{
	Section section = SECTION_DELAYED;

	if (due.isnull)
		return section_time(SECTION_READY, 0);
	if (has_lease(lease))
		section = DatumGetTimestampTz(due.value) == MARK_DUE ? SECTION_TAKEN : SECTION_LEASED;
	else if (!lease.isnull || DatumGetInt32(attempts.value) > 0)
		section = SECTION_RETRY;
	return section_time(section, DatumGetTimestampTz(due.value));
}

LaneKey
lane_key_by_key(const QueueDef *queue, TupleTableSlot *row, int64 hash)
{
	NullableDatum attempts = column_of(row, MSG_ATTEMPTS);
	NullableDatum due = column_of(row, MSG_DUE);
	NullableDatum lease = due.isnull ? due : column_of(row, queue->lease_column);

	return (LaneKey){hash, time_by_key(due, attempts, lease),
					 DatumGetInt64(row->tts_values[MSG_NO])};
}

bool
lane_key_of_row(const QueueDef *queue, Lane lane, TupleTableSlot *row, LaneKey *key)
{
	NullableDatum due = column_of(row, MSG_DUE);

	*key = (LaneKey){0, NO_TIME, DatumGetInt64(row->tts_values[MSG_NO])};
	switch (lane)
	{
		case LANE_NUMBER:
			return due.isnull || queue->is_source;
		case LANE_PRIORITY:
		case LANE_DUE:
			key->group = lane_rank(queue, row);
			key->time = time_of(due);
			return due.isnull == (lane == LANE_PRIORITY);
		case LANE_SUBJECT:
			if (row->tts_isnull[MSG_SUBJECT])
				return false;
			key->group = lane_subject_group(DatumGetTextPP(row->tts_values[MSG_SUBJECT])) +
						 lane_rank(queue, row);
			key->time = time_of(due);
			return true;
		case LANE_SWEEP:
		{
			NullableDatum expires = column_of(row, MSG_EXPIRES);
			NullableDatum lease = due.isnull ? due : column_of(row, queue->lease_column);

			key->time = sweep_time(due, expires, lease);
			return !expires.isnull || (!lease.isnull && DatumGetInt64(lease.value) < 0);
		}
		case LANE_LEASED:
			*key = (LaneKey){LEASED_LANE_GROUP, time_of(due), key->number};
			return !due.isnull && has_lease(column_of(row, queue->lease_column));
		case LANE_BY_KEY:
			*key = lane_key_by_key(queue, row, key_hash_of_row(&queue->limits.key, row));
			return true;
		case LANE_ID:
			return true;
	}
	pg_unreachable();
}

bool
lane_has_lapsed(const QueueDef *queue, TupleTableSlot *row, TimestampTz time)
{
	LaneKey key;

	return lane_key_of_row(queue, LANE_SWEEP, row, &key) && key.time <= time;
}

/* Big-endian with the sign flipped, so that the bytes sort as the numbers do. */
static Datum
store_key(StoredLaneKey *stored, LaneKey key)
{
	uint64 parts[] = {pg_hton64((uint64) key.group ^ SIGN_BIT),
					  pg_hton64((uint64) key.time ^ SIGN_BIT),
					  pg_hton64((uint64) key.number ^ SIGN_BIT)};

	SET_VARSIZE(stored, VARHDRSZ + KEY_BYTES);
	memcpy(stored->bytes, parts, KEY_BYTES);
	return PointerGetDatum(stored);
}

Datum
lane_key_to_datum(LaneKey key)
{
	return store_key(palloc(sizeof(StoredLaneKey)), key);
}

LaneKey
lane_key_from_datum(Datum stored)
{
	bytea *bytes = DatumGetByteaPP(stored);
	uint64 parts[3];

	if (VARSIZE_ANY_EXHDR(bytes) != KEY_BYTES)
		ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
				errmsg("an index of the queue has a key that dbqueue did not define"));
	memcpy(parts, VARDATA_ANY(bytes), KEY_BYTES);
	return (LaneKey){(int64) (pg_ntoh64(parts[0]) ^ SIGN_BIT),
					 (int64) (pg_ntoh64(parts[1]) ^ SIGN_BIT),
					 (int64) (pg_ntoh64(parts[2]) ^ SIGN_BIT)};
}

void
lane_scan_keys_in(StoredLaneKey stored[2], Range stretch, ScanKeyData keys[2])
{
	ScanKeyInit(&keys[0], 1, BTGreaterEqualStrategyNumber, F_BYTEAGE,
				store_key(&stored[0], stretch.from));
	ScanKeyInit(&keys[1], 1, BTLessStrategyNumber, F_BYTEALT, store_key(&stored[1], stretch.to));
}

void
lane_scan_keys(Lane lane, Range stretch, ScanKeyData keys[2])
{
	if (lane == LANE_NUMBER)
	{
		ScanKeyInit(&keys[0], 1, BTGreaterEqualStrategyNumber, F_INT8GE,
					Int64GetDatum(stretch.from.number));
		ScanKeyInit(&keys[1], 1, BTLessStrategyNumber, F_INT8LT, Int64GetDatum(stretch.to.number));
	}
	else
		lane_scan_keys_in(palloc(sizeof(StoredLaneKey) * 2), stretch, keys);
}

PG_FUNCTION_INFO_V1(dbqueue_lane_key);

/* (subject, priority, due, msg_no), for the priority, due and subject lanes */
Datum
dbqueue_lane_key(PG_FUNCTION_ARGS)
{
	int64 group = PG_ARGISNULL(0) ? 0 : lane_subject_group(PG_GETARG_TEXT_PP(0));

	if (PG_ARGISNULL(1) || PG_ARGISNULL(3))
		PG_RETURN_NULL();
	return lane_key_to_datum((LaneKey){group + rank_of(PG_GETARG_INT32(1)),
									   time_of(fcinfo->args[2]), PG_GETARG_INT64(3)});
}

PG_FUNCTION_INFO_V1(dbqueue_sweep_key);

/* (due, expires, lease, msg_no) */
Datum
dbqueue_sweep_key(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(3))
		PG_RETURN_NULL();
	return lane_key_to_datum((LaneKey){
		0, sweep_time(fcinfo->args[0], fcinfo->args[1], fcinfo->args[2]), PG_GETARG_INT64(3)});
}

PG_FUNCTION_INFO_V1(dbqueue_key_entry);

/* (the key's column, its path, due, attempts, lease, msg_no) */
Datum
dbqueue_key_entry(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(1) || PG_ARGISNULL(3) || PG_ARGISNULL(5))
		PG_RETURN_NULL();

	char *key = key_text_of_value(fcinfo->args[0], get_fn_expr_argtype(fcinfo->flinfo, 0),
								  text_to_cstring(PG_GETARG_TEXT_PP(1)));

	return lane_key_to_datum((LaneKey){
		key_hash_of_text(key), time_by_key(fcinfo->args[2], fcinfo->args[3], fcinfo->args[4]),
		PG_GETARG_INT64(5)});
}
