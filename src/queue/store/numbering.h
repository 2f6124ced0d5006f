/*
 * Message numbers, which are drawn at commit and so follow the order of commits.
 *
 * A service reads a source queue in the order of msg_no, and remembers only the last number that it
 * has passed. That would lose messages if a lower number could still appear afterwards. Making
 * commits take turns would prevent it, but would end group commit. Instead, a reader is told how
 * far it may safely go.
 *
 * Each queue has a counter in shared memory. Just before it commits, a transaction reserves a run
 * of numbers from it, writes its rows and commits (queue/send/flush.c). In a source queue the run
 * stays open from the reservation until the commit is visible (queue/send/commit.c). The watermark
 * is the first number of the oldest open run, or the counter itself if none is open.
 *
 * The invariant is that every number below the watermark belongs to a transaction whose outcome is
 * visible. So a snapshot that is taken after reading the watermark sees every row below it that
 * will ever exist, and a service's cursor may move up to there (queue/log/source.c). A target queue
 * needs no watermark, since its consumers take whatever is there.
 *
 * QueueState.lock guards the counter and the open runs. It is held only to reserve, to close a run
 * and to read, never while rows are written or across a commit.
 *
 * At abort, the run is closed and its numbers are never used, so numbers have gaps.
 *
 * At PREPARE, the run could stay open for days, and none of our code runs when it ends. So a
 * prepared transaction holds no run. In a source queue it stages its rows under negative numbers,
 * which no service reads, and the queue's QTM gives them real ones after COMMIT PREPARED.
 *
 * A crash loses the counter, and ends the transactions of the open runs. The queue's first writer
 * afterwards restarts the counter above numbering_floor(), so no number is used twice.
 */
#ifndef DBQUEUE_NUMBERING_H
#define DBQUEUE_NUMBERING_H

#include "utils/relcache.h"

#include "queue/store/state.h"

/* The negative number of a staged row. It keeps the order of the reserved numbers. */
#define STAGED_NUMBER(number) (PG_INT64_MIN + (number))

typedef struct Watermark
{
	int64 number;		   /* the lowest that may still appear */
	XLogRecPtr commit_lsn; /* every commit below the watermark ends at or before it */
	int64 first_number;	   /* where the counter last restarted */
	uint64 incarnation; /* changes with each restart, which tells a transfer to check its cursor */
} Watermark;

/*
 * A number that no message of the queue, past or present, can be above. `index` is the table's
 * number lane.
 */
extern int64 numbering_floor(const QueueDef *queue, Relation table, Relation index);

/*
 * Returns the first of `count` consecutive numbers. To hold the watermark below them, pass the
 * open_run of the caller's QueueTransaction, and otherwise NULL.
 */
extern int64 numbering_reserve(QueueState *state, int64 count, int64 *open_run);

/* No message that is still to be written will have a lower number. */
extern int64 numbering_next(QueueState *state);

extern Watermark numbering_watermark(QueueState *state);

/* For these two, the caller holds the state's lock in exclusive mode. */
extern void numbering_restart(QueueState *state, int64 floor);
extern void numbering_close_run(QueueState *state, int64 first);

#endif
