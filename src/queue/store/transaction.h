/*
 * What the current transaction has done to each queue, and so what must happen in shared memory
 * when it ends. There is one tally for each queue and level of subtransaction; a released
 * savepoint's is added to its parent's.
 */
#ifndef DBQUEUE_TALLY_H
#define DBQUEUE_TALLY_H

#include "queue/store/queue.h"

typedef struct Tally
{
	struct Tally *below; /* the next in the stack of all tallies */
	struct Tally *outer; /* of the same queue, at a lower level */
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
} Tally;

/* At library start-up: a first enqueue from another commit callback would be too late. */
extern void tally_register_callbacks(void);

/* The tally at the current level, which is created if need be. */
extern Tally *tally_of(Queue *queue);

extern bool tally_exists(Oid relid);

/* Totals over all levels. */
extern int64 tally_spooled(Oid relid);
extern int64 tally_removed(Queue *queue);

/* The queues that have spooled messages. */
extern List *tally_spooling_queues(void);

/* The tallies that hold a watermark. */
extern List *tally_open_runs(void);

/* For a queue that this transaction has dropped. */
extern void tally_drop_spooled(Oid relid);

extern void tally_note_removal(Queue *queue);
extern void tally_hold(Queue *queue, Lane lane, Range range);

#endif
