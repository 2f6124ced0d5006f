/*
 * Taking messages from a target queue, for good or on a lease, and waiting for them.
 * dbqueue.dequeue(), dbqueue.receive(), handlers and worker groups all come through here.
 *
 * One pass over the queue is a look. It takes a snapshot, and has the picker offer the rows that
 * are due, in order (picker.h). A row that has lapsed is retired or passed over (retire.h). Each
 * other row goes to the caller's `claim`, which deletes it or leases it (lease.h).
 *
 * Only the row's own lock keeps two consumers from getting one message: whoever first deletes or
 * locks the row has it. A consumer never waits for that lock, but goes on to the next row. So looks
 * cannot deadlock over rows, and a slow consumer holds up no other. A look holds RowExclusiveLock
 * on the table, and takes QueueState.lock only for moments, to read or change the empty ranges.
 *
 * A claim is an ordinary change to a row, so an abort or a crash puts the message back in its
 * place, and a prepared transaction keeps it until it ends. What shared memory must undo is
 * described in queue/send/commit.h.
 *
 * A queue with a key or a limit has a look of its own (turns.h).
 *
 * If a look finds nothing, take_waiting() registers a waiter, looks once more, and sleeps without
 * the table's lock (queue/store/wait.h). It looks again on a signal, when the next message falls
 * due, or after a short time if it has passed a row that an open transaction holds.
 */
#ifndef DBQUEUE_TAKE_H
#define DBQUEUE_TAKE_H

#include "queue/take/claim.h"
#include "queue/take/picker.h"

/*
 * For a service: takes what it finds among a bounded number of rows, and returns how many. If
 * resume->is_set afterwards, it has found none yet, and the next call goes on from there.
 */
extern int32 take_in_steps(Take *take, Queue *queue, ResumeKeys *resume);

/* After a look that reached the end and took nothing: when to look again even without a signal. */
extern Alarm take_look_again(const Take *take);

/*
 * Waits until there is something or the time is up. Closes the queue, and opens it again after each
 * sleep: by its address if that is not NULL.
 */
extern void take_waiting(Take *take, Queue *queue, const char *address, int64 wait_us);

#endif
