/*
 * The keeper's work on what a queue keeps beside its messages: history that has grown old, and
 * unique keys that are spent.
 *
 * Each such row has a time at which it is due, and an index in that order. A commit reports the
 * earliest time among its rows, so a queue is visited only when it has work. A step goes on from
 * where the last one stopped, or from the earliest time that has been reported since. So it does
 * not walk over the rows that it has deleted before, however long an old snapshot keeps them.
 *
 * A row that an open or prepared transaction holds is left behind, and tried again later.
 */
#ifndef DBQUEUE_TRIM_H
#define DBQUEUE_TRIM_H

#include "queue/store/queue.h"

/* One bounded step. If its transaction does not commit, the queue is soon due again. */
extern TrimProgress trim_step(Queue *queue);

/* After that transaction has committed, or has failed with this error. */
extern void trim_note_success(Oid relid, TrimProgress *progress);
extern void trim_note_failure(Oid relid, ErrorData *error);

/* For a queue that cannot be opened: it is next due at that time. */
extern void trim_postpone(Oid relid, TimestampTz until);

/* Lists this database's queues that are due, and says when the first of the others will be. */
extern List *trim_due_queues(TimestampTz *next);

#endif
