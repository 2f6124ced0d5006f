/*
 * What the current transaction has done to each queue, and so what must happen in shared memory
 * when it ends. There is one transaction for each queue and level of subtransaction; a released
 * savepoint's is added to its parent's.
 */
#ifndef DBQUEUE_TRANSACTION_H
#define DBQUEUE_TRANSACTION_H

#include "queue/store/queue.h"

typedef struct QueueTransaction
{
	struct QueueTransaction *below; /* the next in the stack of all transactions */
	struct QueueTransaction *outer; /* of the same queue, at a lower level */
	int level;
	Oid relid;
	QueueState *state; /* pinned, since a waiting consumer gives the table's lock back */

	int64 spooled;	/* messages that wait for their numbers; a flush subtracts */
	int64 reserved; /* places of the capacity */
	int64 written;	/* index entries that a waiter may want to see */
	int64 removed;	/* messages that leave the queue */
	int64 claimed;	/* rows that a rollback puts back */
	uint64 count_generation;
	QueueCounters counters;
	int64 open_run;
	TimestampTz sweep_at;
	bool has_changed_queue;
	List *held[LANE_ID]; /* ranges that count as empty only because of this transaction's claims */
} QueueTransaction;

/* The transaction at the current level, which is created if need be. */
extern QueueTransaction *transaction_of(Queue *queue);

/* Totals over all levels. */
extern int64 transaction_spooled(Oid relid);
extern int64 transaction_removed(Queue *queue);

/* The queues that have spooled messages. */
extern List *transaction_spooling_queues(void);

/* The transactions that hold a watermark. */
extern List *transaction_open_runs(void);

/* For a queue that this transaction has dropped. */
extern void transaction_drop_spooled(Oid relid);

extern void transaction_note_removal(Queue *queue);
extern void transaction_hold(Queue *queue, Lane lane, Range range);

/* When a savepoint is released: hands the states of its level on to the level above. */
extern void transaction_release_level(int level);

/* Takes off the stack a state of that level or a deeper one, or returns NULL. Free it afterwards.
 */
extern QueueTransaction *transaction_pop(int level);
extern void transaction_free(QueueTransaction *transaction);

#endif
