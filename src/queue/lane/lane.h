/*
 * A lane is an index in whose order messages are taken. Its key is a LaneKey:
 *
 *   lane       rows                      group               time
 *   number     with no msg_due           0                   none
 *   priority   with no msg_due           rank                none
 *   due        with a msg_due            rank                msg_due
 *   subject    with a subject            subject hash, rank  msg_due, or none
 *   sweep      that may expire or die    0                   when that happens
 *
 * The rank falls as the priority rises, and is the same for all rows of a FIFO queue. The number
 * lane is the primary key, so it also has entries for rows that do not belong to it. The id lane is
 * an ordinary index, without positions or empty ranges.
 *
 * dbqueue._index_queue() states the same keys in SQL. The two must agree, or REINDEX changes them.
 */
#ifndef DBQUEUE_LANE_H
#define DBQUEUE_LANE_H

#include "access/htup_details.h"
#include "access/skey.h"
#include "datatype/timestamp.h"
#include "executor/tuptable.h"

#include "catalog/queue_def.h"
#include "queue/lane/ranges.h"

#define NO_TIME PG_INT64_MIN
#define RANK_BITS 32

/* For a stored row. Far cheaper than taking it apart up to that column. */
static inline bool
column_is_null(TupleTableSlot *row, MessageColumn column)
{
	return heap_attisnull(ExecFetchSlotHeapTuple(row, false, NULL), (int) column + 1, NULL);
}

/* False if the row does not belong to the lane. */
extern bool lane_key_of_row(const QueueDef *queue, Lane lane, TupleTableSlot *row, LaneKey *key);

/* Had the row expired, or its last lease run out, by then? The keeper will find such a row. */
extern bool lane_has_lapsed(const QueueDef *queue, TupleTableSlot *row, TimestampTz time);

extern int64 lane_rank(const QueueDef *queue, TupleTableSlot *row);

/* The lowest group of a subject; its ranks follow. */
extern int64 lane_subject_group(text *subject);

extern Datum lane_key_to_datum(LaneKey key);
extern LaneKey lane_key_from_datum(Datum stored);

/* The bounds of an index scan over a stretch of a lane. */
extern void lane_scan_keys(Lane lane, Range stretch, ScanKeyData keys[2]);

#endif
