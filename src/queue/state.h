/*
 * What shared memory knows of one queue. A pointer to it is good while the holder has a lock on the
 * queue's table, or a waiter in its list.
 */
#ifndef DBQUEUE_STATE_H
#define DBQUEUE_STATE_H

#include "access/xlogdefs.h"

#include "catalog/queue_def.h"
#include "core/shared.h"
#include "queue/ranges.h"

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

typedef struct QueueState
{
	QueueKey key;
	pg_atomic_uint64 next_id;
	pg_atomic_uint32 waiter_count; /* a waiter counts until it has let go of the lock */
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

	QueueCounters counters;
	TimestampTz sweep_at; /* the keeper will look at the queue by then */
	dsa_pointer waiters;
	RangeSet empty[LANE_ID];
} QueueState;

/* Creates the state if there is none. The caller holds a lock on the table. */
extern QueueState *state_lookup(Oid relid);

#endif
