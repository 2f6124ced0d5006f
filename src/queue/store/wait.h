/*
 * Waiting for something to happen in a queue. A waiter registers and clears its signal before it
 * looks, so whatever happens after the look wakes it.
 */
#ifndef DBQUEUE_WAIT_H
#define DBQUEUE_WAIT_H

#include "queue/store/queue.h"

typedef enum WaitKind
{
	WAIT_ANY_MESSAGE,  /* only as many of these wake as there are messages */
	WAIT_SOME_MESSAGE, /* a consumer with a filter, or one that may not take what comes */
	WAIT_WATERMARK,
	WAIT_STAGED_ROWS,
	WAIT_ROOM
} WaitKind;

typedef struct Wakeup
{
	int64 consumers;
	bool readers;
	bool stagers;
	bool senders;
} Wakeup;

typedef struct Waiter Waiter;

/* Lasts until wait_unregister, across transactions. A signal sets the process's latch. */
extern Waiter *wait_register(Queue *queue, WaitKind kind);
extern void wait_unregister(Waiter *waiter);

/* A consumer that leaves wakes the next, unless its last look found nothing, now or for later. */
extern void wait_note_nothing_left(Waiter *waiter);

/* Before a consumer sleeps; see core/idle_snapshot.h. */
extern void wait_note_snapshot(Waiter *waiter, bool holds_snapshot);

typedef struct SnapshotHolder
{
	Oid queue;
	int pid;
	Moment since;
} SnapshotHolder;

/* This database's consumers that wait with a snapshot. */
extern List *wait_snapshot_holders(void);

extern bool wait_is_for(const Waiter *waiter, const Queue *queue);

/* Says whether there was a signal, and clears it. */
extern bool wait_take_signal(Waiter *waiter);

/* Sleeps until a signal or the alarm, or raises an error if the client has gone. */
extern void wait_sleep(Waiter *waiter, Alarm until);

/* The caller holds the state's lock. */
extern void wait_wake(QueueState *state, Wakeup wakeup);

#endif
