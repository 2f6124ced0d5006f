/*
 * What shared memory knows of one queue. None of it has to survive a restart: queue.c rebuilds it
 * from the table when the queue is first opened for writing.
 *
 * A pointer to a state is good while its holder has a lock on the queue's table, or a pin.
 *
 * Locks are taken in this order: the lock on the queue's table, the hash table's lock on the state,
 * QueueState.lock, the directory's lock, and the locks of the shared memory allocator. Nobody holds
 * the locks of two states, or QueueState.lock together with Shared.lock.
 */
#ifndef DBQUEUE_STATE_H
#define DBQUEUE_STATE_H

#include "access/xlogdefs.h"

#include "catalog/queue_def.h"
#include "core/shared.h"
#include "queue/directory/directory.h"
#include "queue/lane/ranges.h"

typedef struct QueueKey
{
	Oid database;
	Oid relid;
} QueueKey;

/* Totals since the server started, for dbqueue.queues and dbqueue.queue_activity. */
typedef struct QueueCounters
{
	int64 enqueued;
	int64 dequeued;
	int64 expired; /* those that were dropped because the queue has no dead-letter queue */
	int64 failed;  /* attempts that were refused, or whose lease ran out */
	int64 dead_lettered;
} QueueCounters;

static inline void
counters_add(QueueCounters *total, const QueueCounters *more)
{
	total->enqueued += more->enqueued;
	total->dequeued += more->dequeued;
	total->expired += more->expired;
	total->failed += more->failed;
	total->dead_lettered += more->dead_lettered;
}

/* What consumers have taken and then rolled back. That leaves no trace in the rows. */
typedef struct Rollbacks
{
	int64 messages;
	int64 in_a_row; /* rollbacks since a message was last dequeued for good */
	int64 dequeued; /* the queue's counter at the last one */
	TimestampTz last_at;
} Rollbacks;

#define SWEEP_ERROR_BYTES 256

/* How far the keeper has got with a queue. Nobody else changes it. */
typedef struct SweepProgress
{
	LaneKey from;	  /* where the next step starts in the sweep lane */
	Moment retry_at;  /* when to start from the beginning again, for what was left behind */
	bool has_more;	  /* the last step stopped before the end of its work */
	int careful_rows; /* after a failed step: how many more rows get a subtransaction each */

	/* The search for messages that have had more attempts than the queue now allows. */
	bool is_reviewing;
	bool must_review_again;
	LaneKey review_from; /* in the due lane */

	/*
	 * Why a lapsed message could not be retired, or empty. failed_no is 0 if no single message is
	 * to blame.
	 */
	char error[SWEEP_ERROR_BYTES];
	int64 failed_no;
	bool has_failed; /* since the sweep last started from the beginning */
} SweepProgress;

/* Trimming lags by this much, so that rows which fall due one after another share a transaction. */
#define TRIM_LAG_US USECS_PER_SEC

/* How far the keeper has got with a queue's history and unique keys. Nobody else changes it. */
typedef struct TrimProgress
{
	TimestampTz from; /* the due time at which the next step starts */
	TimestampTz next; /* when that step is to be */

	/* The earliest due time that has been left behind, and when to go back for it. */
	TimestampTz left_from;
	TimestampTz left_until;

	char error[SWEEP_ERROR_BYTES]; /* why the last step failed, or empty */
} TrimProgress;

typedef struct QueueState
{
	QueueKey key;
	pg_atomic_uint64 next_id;		/* the msg_id for the next message that is sent without one */
	pg_atomic_uint64 last_finished; /* the latest finished_at in its history, or 0 if unknown */
	pg_atomic_uint32 pins;
	LWLock lock; /* guards all that follows; only the allocator's locks are taken under it */

	/* What the table looked like when this state was last made to match it; see queue.c. */
	bool is_counting; /* false until the counter is set, and after a write from outside */
	TransactionId watch_stamp;
	Oid file_number;
	bool by_priority;

	/* Numbering; see numbering.h. */
	int64 next_number;
	int64 first_number;	   /* where the counter last restarted */
	uint64 incarnation;	   /* random, and new with each restart */
	dsa_pointer open_runs; /* the first number of each, ascending */
	int open_run_count;
	int open_runs_allocated;
	XLogRecPtr commit_lsn; /* the end of the latest commit that closed a run */

	/* Capacity; see queue/send/capacity.c. */
	int64 stored;			 /* never fewer than the messages in the table, if is_counted */
	int64 reserved;			 /* places for messages that are enqueued and not yet written */
	int64 ever_written;		 /* only rises, so a count can tell what was written while it ran */
	uint64 count_generation; /* rises with each count */
	bool is_counted;
	Moment recount_after;

	/* Lapsed messages; see queue/take/sweep.h. */
	TimestampTz sweep_at; /* when the keeper must look next, as far as commits have reported */
	bool needs_review;	  /* rows may have more attempts than max_attempts now allows */
	SweepProgress sweep;
	TimestampTz skipped_as_of; /* empty ranges may cover what had lapsed by then; 0 for none */

	/* History and unique keys; see queue/job/trim.h. */
	TimestampTz trim_at; /* the earliest due time that commits have reported since the last step */
	TrimProgress trim;

	dsa_pointer passed;	   /* see passed.h */
	dsa_pointer directory; /* made when the queue is first used with a key or a limit */

	QueueCounters counters;
	Rollbacks rollbacks;
	dsa_pointer waiters;	 /* see wait.h */
	RangeSet empty[LANE_ID]; /* for the lanes that have them; see queue/lane/ranges.h */
} QueueState;

/* Creates the state if there is none. The caller holds a lock on the table. */
extern QueueState *state_lookup(Oid relid);

/*
 * A pin keeps the state even if the queue is dropped. Pin it under the table's lock, and unpin it
 * after the last access.
 */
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

/* When the keeper must come for what commits have reported. The caller holds the state's lock. */
static inline TimestampTz
state_trim_time(const QueueState *state)
{
	return state->trim_at == DT_NOEND ? DT_NOEND : Max(state->trim_at, 0) + TRIM_LAG_US;
}

/* The caller holds the state's lock. */
extern void state_forget_ranges(QueueState *state);
extern void state_reset_directory(QueueState *state);

/* Frees the memory of queues that have been dropped. It does nothing if called again soon. */
extern void state_forget_dropped_queues(void);

/*
 * Makes the keeper's next sweep look at the whole queue, for a table that may hold anything. The
 * caller holds the state's lock, and requests the keeper afterwards.
 */
extern void state_restart_sweep(QueueState *state);

/*
 * For callers with no lock on the table. The visitor runs under the state's lock, and must not keep
 * the pointer. state_visit() does nothing if the queue has no state, and state_visit_all() visits
 * this database's queues.
 */
typedef void (*StateVisitor)(QueueState *state, void *argument);

extern void state_visit(Oid relid, StateVisitor visit, void *argument);
extern void state_visit_all(StateVisitor visit, void *argument);

#endif
