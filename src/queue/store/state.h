/*
 * What shared memory knows of one queue. A pointer to it is good while the holder has a lock on the
 * queue's table, or a pin.
 */
#ifndef DBQUEUE_STATE_H
#define DBQUEUE_STATE_H

#include "access/xlogdefs.h"

#include "catalog/queue_def.h"
#include "core/shared.h"
#include "queue/lane/ranges.h"

typedef struct QueueKey
{
	Oid database;
	Oid relid;
} QueueKey;

typedef struct QueueCounters
{
	int64 enqueued;
	int64 dequeued;
	int64 expired; /* and dropped, for want of a dead-letter queue */
} QueueCounters;

#define SWEEP_ERROR_BYTES 256

/* How far the keeper has got with a queue. Nobody else changes it. */
typedef struct SweepProgress
{
	LaneKey from;	 /* in the sweep lane; what is left before it waits for the retry */
	Moment retry_at; /* when to start from the beginning again */
	bool has_more;
	int careful_rows; /* how many more get a subtransaction each, since a step has failed */

	/* The search for messages that have had more attempts than the queue now allows. */
	bool is_reviewing;
	bool must_review_again;
	LaneKey review_from; /* in the due lane */

	/* Why a message stays, or empty. The number is 0 if no single message is to blame. */
	char error[SWEEP_ERROR_BYTES];
	int64 failed_no;
	bool has_failed; /* since the sweep last started from the beginning */
} SweepProgress;

typedef struct QueueState
{
	QueueKey key;
	pg_atomic_uint64 next_id;
	pg_atomic_uint32 pins;
	LWLock lock; /* guards all that follows; only the allocator's locks are taken under it */

	/* What the table looked like when this state was last made to match it; see queue.c. */
	bool is_counting;
	TransactionId watch_stamp;
	Oid file_number;
	bool by_priority;

	/* Numbering; see numbering.h. */
	int64 next_number;
	int64 first_number; /* since the counter was last rebuilt */
	uint64 incarnation; /* random, and new with each rebuild */
	dsa_pointer open_runs;
	int open_run_count;
	int open_runs_allocated;
	XLogRecPtr commit_lsn;

	/* Capacity; see capacity.c. */
	int64 stored;
	int64 reserved;
	int64 ever_written;
	uint64 count_generation;
	bool is_counted;
	Moment recount_after;

	/* Lapsed messages; see sweep.h. */
	TimestampTz sweep_at; /* the keeper will look by then, and at all that lapses from then on */
	bool needs_review;
	SweepProgress sweep;
	TimestampTz skipped_as_of; /* empty ranges may cover what had lapsed by then; 0 for none */

	QueueCounters counters;
	dsa_pointer waiters;
	RangeSet empty[LANE_ID];
} QueueState;

/* Creates the state if there is none. The caller holds a lock on the table. */
extern QueueState *state_lookup(Oid relid);

/* Keeps the state of a dropped queue. Pin under the table's lock; unpin after the last access. */
static inline void
state_pin(QueueState *state)
{
	pg_atomic_fetch_add_u32(&state->pins, 1);
}

static inline void
state_unpin(QueueState *state)
{
	Assert(pg_atomic_read_u32(&state->pins) > 0 && !LWLockHeldByMe(&state->lock));
	pg_atomic_fetch_sub_u32(&state->pins, 1);
}

/* The caller holds the state's lock. */
extern void state_forget_ranges(QueueState *state);

/*
 * Makes the keeper's next sweep look at the whole queue, for a table that may hold anything. The
 * caller holds the state's lock, and requests the keeper afterwards.
 */
extern void state_restart_sweep(QueueState *state);

/*
 * For callers with no lock on the table. The visitor runs under the state's lock, and must not keep
 * the pointer. The first does nothing if there is no state, and the second covers this database.
 */
typedef void (*StateVisitor)(QueueState *state, void *argument);

extern void state_visit(Oid relid, StateVisitor visit, void *argument);
extern void state_visit_all(StateVisitor visit, void *argument);

#endif
