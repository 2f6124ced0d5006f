/*
 * Waiting for something to happen in a queue, without polling and without NOTIFY.
 *
 * A waiter is an entry in the queue's list in shared memory, with a flag and its process's latch.
 * Once the outcome of a transaction is visible, queue/send/commit.c calls wait_wake(), which
 * signals the waiters concerned by setting both. A signal only means "look again".
 *
 * No wake-up is lost as long as a waiter keeps to this order:
 *
 *    wait_register();  then in a loop:  wait_take_signal(),  take a snapshot and look, wait_sleep()
 *
 * A commit is either early enough for the snapshot to see it, or signals after the flag was
 * cleared, in which case wait_sleep() returns at once.
 *
 * To keep a crowd of consumers from waking for one message, a commit signals only as many
 * WAIT_ANY_MESSAGE waiters as it has messages, the longest waiting first. Such a waiter therefore
 * owes the others a look. When it leaves, even by an error, it wakes the next one, unless it knows
 * that nothing is left. A consumer with a filter may not want the message, so all of those are
 * woken.
 *
 * An abort wakes as many consumers as it puts messages back. PREPARE wakes them as a commit does,
 * but COMMIT PREPARED and ROLLBACK PREPARED run none of our code. So a consumer that has seen a row
 * of an unfinished transaction also looks again on a timer (queue/take/take.c). A crash ends the
 * waiters along with the list.
 *
 * QueueState.lock guards the list, and the flag is atomic. A waiter pins the state, so it can sleep
 * with no lock on the table, and the queue can be altered or dropped meanwhile.
 */
#ifndef DBQUEUE_WAIT_H
#define DBQUEUE_WAIT_H

#include "queue/store/queue.h"

typedef enum WaitKind
{
	WAIT_ANY_MESSAGE,  /* only as many of these wake as there are messages */
	WAIT_SOME_MESSAGE, /* a consumer with a filter, or one that may not take what comes */
	WAIT_WATERMARK,	   /* a service that reads a source queue */
	WAIT_STAGED_ROWS,  /* the QTM that numbers what prepared transactions have staged */
	WAIT_CURSOR,	   /* the QTM that trims behind a subscription */
	WAIT_ROOM,		   /* a sender that has found the queue full */
	WAIT_FINISH		   /* a caller of track() */
} WaitKind;

/* Whom the end of a transaction concerns. */
typedef struct Wakeup
{
	int64 consumers; /* how many messages there may be to take */
	bool readers;	 /* WAIT_WATERMARK */
	bool stagers;	 /* WAIT_STAGED_ROWS */
	bool followers;	 /* WAIT_CURSOR */
	bool senders;	 /* WAIT_ROOM */
	uint64 finished; /* WAIT_FINISH, for those whose id has one of these bits */
} Wakeup;

/* Ids that share a bit only cost their waiters a needless look. */
static inline uint64
wait_bit_of_id(int64 id)
{
	return UINT64CONST(1) << ((uint64) id % 64);
}

typedef struct Waiter Waiter;

/* Lasts until wait_unregister, across transactions. A signal sets the process's latch. */
extern Waiter *wait_register(Queue *queue, WaitKind kind);
extern Waiter *wait_register_for_id(Queue *queue, int64 id);
extern void wait_unregister(Waiter *waiter);

/* Says that the last look left no message, now or for later, so leaving need wake nobody. */
extern void wait_note_nothing_left(Waiter *waiter);

/* Records whether a consumer sleeps with a snapshot; see core/idle_snapshot.h. */
extern void wait_note_snapshot(Waiter *waiter, bool holds_snapshot);

typedef struct SnapshotHolder
{
	Oid queue;
	int pid;
	Moment since;
} SnapshotHolder;

/* This database's consumers that wait with a snapshot. */
extern List *wait_snapshot_holders(void);

/* False if the queue is another than the one that the waiter registered with. */
extern bool wait_is_for(const Waiter *waiter, const Queue *queue);

/* Says whether there was a signal, and clears it. */
extern bool wait_take_signal(Waiter *waiter);

/* Sleeps until a signal or the alarm, or raises an error if the client has gone. */
extern void wait_sleep(Waiter *waiter, Alarm until);

/* Raises that error without sleeping, for a caller that waits in another way. */
extern void wait_check_client(void);

/* Signals the waiters that are concerned. The caller holds the state's lock in exclusive mode. */
extern void wait_wake(QueueState *state, Wakeup wakeup);

#endif
