/*
 * A lane is an index of a queue, in whose order messages are taken. Each lane holds some of the
 * rows, under a LaneKey that is made of a group, a time and the row's msg_no:
 *
 *    lane       rows                      group               time
 *    number     with no msg_due           0                   none
 *    priority   with no msg_due           rank                none
 *    due        with a msg_due            rank                msg_due
 *    subject    with a subject            subject hash, rank  msg_due, or none
 *    sweep      that will lapse           0                   when that happens
 *    leased     with a lease              rank of priority 0  msg_due
 *    by key     all                       hash of the key     section, msg_due
 *
 * The rank falls as the priority rises, and is the same for all rows of a FIFO queue. A row has a
 * msg_due if it was sent with a delay, or has ever been leased or rescheduled. It lapses when it
 * expires or its last lease runs out.
 *
 * The number lane is the primary key, so it also has entries for the rows with a msg_due; a scan of
 * a target queue counts those as gone. A source queue has only this lane, and all its rows belong
 * to it. The id lane is an ordinary index on msg_id, without lane keys or empty ranges. Only a
 * queue with a concurrency has the leased lane, and only one with a key has the key lane
 * (sections.h), which has floors in place of empty ranges.
 *
 * In this folder, lane.c forms the keys, entries.c and leaf.c insert them, and ranges.c remembers
 * which keys are empty; ranges.h explains why that is safe. dbqueue._index_queue() states the same
 * keys in SQL. The two must agree, or REINDEX would change the keys.
 */
#ifndef DBQUEUE_LANE_H
#define DBQUEUE_LANE_H

#include "access/htup_details.h"
#include "access/skey.h"
#include "datatype/timestamp.h"
#include "executor/tuptable.h"

#include "catalog/queue_def.h"
#include "queue/lane/ranges.h"

/* The time of a key that has none, which sorts before all others. */
#define NO_TIME PG_INT64_MIN

/* The rank takes the low bits of a group, and a subject's hash the high ones. */
#define RANK_BITS 32
#define LEASED_LANE_GROUP ((int64) PG_INT32_MAX)

/* A lane key as an index stores it, which is a bytea. */
typedef struct StoredLaneKey
{
	int32 header;
	char bytes[sizeof(LaneKey)];
} StoredLaneKey;

/* Reads a stored row's null bitmap, which is far cheaper than taking the row apart. */
static inline bool
column_is_null(TupleTableSlot *row, MessageColumn column)
{
	return heap_attisnull(ExecFetchSlotHeapTuple(row, false, NULL), (int) column + 1, NULL);
}

/* Works out the row's key. False if the row does not belong to the lane. */
extern bool lane_key_of_row(const QueueDef *queue, Lane lane, TupleTableSlot *row, LaneKey *key);

/* Had the row expired, or its last lease run out, by then? The keeper will find such a row. */
extern bool lane_has_lapsed(const QueueDef *queue, TupleTableSlot *row, TimestampTz time);

extern int64 lane_rank(const QueueDef *queue, TupleTableSlot *row);

/* The lowest group of a subject; its ranks follow. */
extern int64 lane_subject_group(text *subject);

/* Convert a key to and from the bytea that is stored in all but the number and id lanes. */
extern Datum lane_key_to_datum(LaneKey key);
extern LaneKey lane_key_from_datum(Datum stored);

/* The bounds of an index scan over a stretch of a lane. */
extern void lane_scan_keys(Lane lane, Range stretch, ScanKeyData keys[2]);

/* Likewise, for any lane but the number lane. The caller provides the memory. */
extern void lane_scan_keys_in(StoredLaneKey stored[2], Range stretch, ScanKeyData keys[2]);

/* A row's place in the key lane, given the hash of its key. */
extern LaneKey lane_key_by_key(const QueueDef *queue, TupleTableSlot *row, int64 hash);

#endif
