/*
 * The keeper's work on lapsed messages: those that have expired, or have had their last attempt.
 *
 * A sweep goes along the sweep lane in bounded steps, each in a transaction of its own. What cannot
 * be retired is left behind, so it delays no other message, and a later sweep tries it again from
 * the beginning. Every commit reports the earliest time at which one of its rows will lapse, so a
 * queue is visited only when it has work.
 *
 * Whether a lease is the last is marked in the row when it is granted, so a change of max_attempts
 * leaves some marks wrong. A sweep takes the mark off a row that has attempts left after all. A
 * review goes along the due lane, and marks the rows that have none left.
 */
#ifndef DBQUEUE_SWEEP_H
#define DBQUEUE_SWEEP_H

#include "queue/store/queue.h"

typedef struct Sweep
{
	SweepProgress progress;
	TimestampTz next; /* when the next message will lapse, as far as the step has seen */
} Sweep;

/* One step in a target queue. If its transaction does not commit, the queue is soon due again. */
extern Sweep sweep_step(Queue *queue);

/* After that transaction has committed, or has failed with this error. */
extern void sweep_note_success(Oid relid, Sweep *sweep);
extern void sweep_note_failure(Oid relid, ErrorData *error);

/* For a queue that cannot be opened: its next sweep starts from the beginning, at that moment. */
extern void sweep_postpone(Oid relid, Moment until);

/* Lists this database's queues that are due, and says when the first of the others will be. */
extern List *sweep_due_queues(Alarm *next);

/* False if the queue has not been used since the server's start, or since rows were restored. */
extern bool sweep_knows_queue(Oid relid);

/*
 * For a transaction that has changed the options, which may revive lapsed messages, give them
 * somewhere to go, or make more of them lapse.
 */
extern void sweep_note_change(Queue *queue);

#endif
