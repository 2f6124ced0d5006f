/*
 * The commit path: how an enqueued message reaches its table, and how the other processes hear of
 * what a transaction has done.
 *
 * 1. dbqueue.enqueue() checks the message, reserves its place in the capacity, and appends its row
 *    to the spool (enqueue.c, capacity.c, spool.c). Nothing is in the table yet.
 * 2. Just before the commit, flush.c draws the numbers and writes the rows, with their index
 *    entries and cuts. An error here still aborts the transaction. dbqueue.flush() does this step
 *    early.
 * 3. PostgreSQL commits. Senders hold no lock against each other meanwhile, so their commits can
 *    share a WAL flush.
 * 4. Once the commit is visible, commit.c applies each QueueTransaction to its queue's shared
 *    state. It closes the open run of numbers, which moves the watermark; frees the places of
 *    removed messages; reports when the new rows will lapse; and wakes the keys that it has
 *    changed, and then the waiters.
 *
 * Step 4 must follow step 3, or a reader would look too early and then go back to sleep, or move
 * its cursor past a row that it cannot see yet. It must not fail, since the transaction has
 * committed. It takes QueueState.lock for one queue at a time, and releases that before it takes
 * Shared.lock to request the keeper.
 *
 * At abort, also that of a savepoint, step 4 closes the run, gives back the reserved places, erases
 * the held ranges (queue/lane/ranges.h), and wakes consumers for the messages that have come back.
 * The spool returns to where it stood.
 *
 * At PREPARE, steps 2 and 4 both run, since none of our code runs when a prepared transaction ends.
 * So step 4 must be right for either outcome: it erases the held ranges and closes the run as for
 * an abort, frees no places, and otherwise acts as for a commit. Rows for a source queue are staged
 * (queue/store/numbering.h).
 *
 * A crash between steps 3 and 4 does no harm. The rows are in the table, and shared memory is
 * rebuilt from there.
 */
#ifndef DBQUEUE_COMMIT_H
#define DBQUEUE_COMMIT_H

/*
 * Called when the library is loaded. Waiting for the first enqueue would be too late if that came
 * from another extension's commit callback.
 */
extern void commit_register_callbacks(void);

#endif
