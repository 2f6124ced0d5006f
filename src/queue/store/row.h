/* Claiming, removing and changing one row of a queue. */
#ifndef DBQUEUE_ROW_H
#define DBQUEUE_ROW_H

#include "queue/store/queue.h"
#include "queue/store/writer.h"

/* The msg_error of a message whose holder neither acknowledged nor refused it in time. */
#define LEASE_RAN_OUT "lease ran out"

/* The end of the lease on a message that is set aside for an administrator: the year 9999. */
#define SET_ASIDE_UNTIL (INT64CONST(2921575) * USECS_PER_DAY)

/*
 * The columns that change while a message stays in its queue.
 *
 * A row that has been leased and has no lease mostly shows that by its attempts. If a release has
 * put those back to 0, it has a msg_lease of 0 instead of NULL.
 */
typedef struct Delivery
{
	TimestampTz due;
	int32 attempts;
	int64 lease; /* 0 for none; negative if it is the message's last */
	text *holder;
	text *error;
	bool was_leased; /* in this queue, now or before */
} Delivery;

/* A lease without a holder is no consumer's: it marks a row as spent, or given up by a handler. */
static inline bool
delivery_has_run_out(const Delivery *delivery, TimestampTz now)
{
	return delivery->lease != 0 && delivery->holder != NULL && delivery->due <= now;
}

/* Takes the whole row apart. `due` is DT_NOBEGIN for a row with no msg_due. */
extern Delivery row_delivery(const QueueDef *queue, TupleTableSlot *row);

/* Why its last attempt failed, or NULL, for a caller that is not the holder of its lease. */
extern text *row_last_error(const QueueDef *queue, TupleTableSlot *row, TimestampTz now);

/* Does it have values that are stored out of line? */
extern bool row_is_large(TupleTableSlot *row);

/*
 * Fetches the version at an index entry's place that the active snapshot sees. With a scan under
 * SnapshotAny, that takes no predicate lock.
 */
extern bool row_fetch(IndexScanDesc scan, ItemPointerData place, TupleTableSlot *row);

/* Likewise, by number. */
extern bool row_find(Queue *queue, int64 number, TupleTableSlot *row);

/*
 * Both return false if another transaction has the row or has changed it. They wait for that
 * transaction only if told to.
 */
extern bool row_remove(Queue *queue, TupleTableSlot *row, bool wait);
extern bool row_change(Queue *queue, Writer *writer, TupleTableSlot *row, const Delivery *delivery,
					   bool wait);

/* For a row that the caller has locked. */
extern void row_change_locked(Queue *queue, Writer *writer, TupleTableSlot *row,
							  const Delivery *delivery);

/* Like row_remove, but only locks the row. */
extern bool row_lock(Queue *queue, TupleTableSlot *row, bool wait);

/*
 * Removes a row in two steps, so that it leaves a mark (queue/limit/places.h). The first never
 * waits, and the second must come in a later command.
 */
extern bool row_mark(Queue *queue, Writer *writer, TupleTableSlot *row, ItemPointer mark);
extern void row_remove_mark(Queue *queue, ItemPointer mark);

/* In a queue with limits, a row that leaves may free its key or a place once that is committed. */
extern void row_note_leaving(Queue *queue, TupleTableSlot *row);

/*
 * For a caller that must look for a row's next version. Raises a serialization failure if the
 * transaction has one snapshot throughout, since that could never see it.
 */
extern void row_require_fresh_snapshots(const Queue *queue);

#endif
