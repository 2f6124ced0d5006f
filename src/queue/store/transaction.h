/*
 * What the current transaction has done to each queue. queue/send/commit.c applies it to shared
 * memory when the transaction ends.
 *
 * There is one QueueTransaction for each queue and each level of subtransaction that has used it,
 * so a savepoint can be undone by itself. When a savepoint is released, its state is added to its
 * parent's.
 */
#ifndef DBQUEUE_TRANSACTION_H
#define DBQUEUE_TRANSACTION_H

#include "queue/directory/touches.h"
#include "queue/store/queue.h"

typedef struct QueueTransaction
{
	struct QueueTransaction *below; /* the next in this transaction's stack, for any queue */
	struct QueueTransaction *outer; /* for the same queue, at an enclosing level */
	int level;
	Oid relid;
	QueueState *state; /* pinned, since a waiting consumer gives the table's lock back */

	/* A flush subtracts from these two at its own level, so only their totals mean anything. */
	int64 spooled;	/* messages that wait for their numbers */
	int64 reserved; /* places of the capacity */

	int64 written; /* how many consumers to wake at commit */
	int64 removed; /* messages that leave the queue */
	int64 claimed; /* rows removed or locked, and so how many consumers to wake at abort */
	int64 taken;   /* messages handed out, as reported to holdings.h */
	uint64 count_generation; /* the queue's, at the first removal; see queue/send/capacity.c */
	QueueCounters counters;
	int64 open_run;		   /* the number at which it holds the watermark, or 0 */
	TimestampTz sweep_at;  /* when the first row that it has written will lapse */
	TimestampTz trim_at;   /* when its first row of history, or unique key, is due for the keeper */
	uint64 finished;	   /* wait_bit_of_id() for each message whose history it has written */
	bool has_moved_cursor; /* that of a subscription */
	bool has_changed_queue; /* it has altered or purged the queue, so every waiter must look */
	List *held[LANE_ID];	/* ranges that count as empty only because of its own removals */

	/* All levels share one list, which belongs to the outermost that has it. */
	Touches *touches;
	TouchesMark touched_before;
} QueueTransaction;

/* The transaction's state for the queue at the current level, which is created if need be. */
extern QueueTransaction *transaction_of(Queue *queue);

/* Totals over all levels. */
extern int64 transaction_spooled(Oid relid);
extern int64 transaction_removed(Queue *queue);

/* The OIDs of the queues that have spooled messages. */
extern List *transaction_spooling_queues(void);

/* The QueueTransactions that hold a watermark. */
extern List *transaction_open_runs(void);

/* Stops counting the spooled messages of a queue that this transaction has dropped. */
extern void transaction_drop_spooled(Oid relid);

/* Counts a message that frees a place of the capacity at commit. */
extern void transaction_note_removal(Queue *queue);

/* Records keys that must be erased from the empty ranges unless the transaction commits. */
extern void transaction_hold(Queue *queue, Lane lane, Range range);

/* Records a key whose rows are about to change, so that it is woken when the transaction ends. */
extern void transaction_touch(Queue *queue, KeyHash key, bool is_new_lease);

/* NULL if the transaction has changed no key of the queue. */
extern Touches *transaction_touches(Queue *queue);

/* When a savepoint is released: hands the states of its level on to the level above. */
extern void transaction_release_level(int level);

/*
 * Takes a state of that level or a deeper one off the stack, or returns NULL. The caller frees it.
 */
extern QueueTransaction *transaction_pop(int level);
extern void transaction_free(QueueTransaction *transaction);

#endif
