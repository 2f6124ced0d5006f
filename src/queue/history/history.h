/*
 * A queue's history: one row for each message that has left it, if it has the option `history`.
 *
 * The row is written right after the message's own is removed, in the same subtransaction. So both
 * happen or neither, and any snapshot sees a message either in its queue or in the history. Rows
 * are never changed. The keeper deletes them once they are old (queue/job/trim.h).
 *
 * finished_at is the table's key. It comes from the clock, but always rises by a microsecond at
 * least, so no two rows share it, even if the clock is set back.
 *
 * The history table is locked after the queue's, and only by those who use it.
 */
#ifndef DBQUEUE_HISTORY_H
#define DBQUEUE_HISTORY_H

#include "utils/jsonb.h"

#include "queue/history/history_table.h"
#include "queue/store/queue.h"

#define OUTCOME_DONE "done"
#define OUTCOME_DEAD "dead"
#define OUTCOME_EXPIRED "expired"
#define OUTCOME_CANCELLED "cancelled"

/* How a message has ended. */
typedef struct Ending
{
	const char *outcome;
	bool is_by_holder; /* so its lease has not run out, whatever the clock says */
	text *error;	   /* if NULL, the message's last failure */
	Jsonb *result;	   /* or NULL */
} Ending;

static inline bool
history_is_kept(const Queue *queue)
{
	return queue->def->history_us > 0;
}

extern void history_write(Queue *queue, TupleTableSlot *row, const Ending *ending);

/* For a row that the caller has just removed. */
static inline void
history_record(Queue *queue, TupleTableSlot *row, Ending ending)
{
	if (unlikely(history_is_kept(queue)))
		history_write(queue, row, &ending);
}

/* Raises an error if a result would be kept, and is larger than a message may be. */
extern void history_check_result(const Queue *queue, Jsonb *result);

/* Locks the history table. Raises an error if it is not usable. */
extern const HistoryTable *history_lock(const Queue *queue, LOCKMODE mode);

#endif
