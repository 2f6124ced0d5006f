/*
 * What becomes of a job once a worker has it. The worker settles its lease or extends it, or the
 * scheduler gives it back when the worker's connection has ended.
 */
#ifndef DBQUEUE_JOBS_H
#define DBQUEUE_JOBS_H

#include "queue/take/lease.h"
#include "service/workers/turn.h"

/* A RequestCallback for "done", "fail", "release" and "extend". The argument is the Turn. */
extern void jobs_answer(PendingRequest *pending, void *argument);

/* Gives back the worker's jobs whose connection has ended, so that they are due again at once. */
extern void jobs_reassign_orphans(Turn *turn, Worker *worker, TimestampTz now);

/*
 * Refuses the leases in a subtransaction, and says whether that worked. If it did not, as with a
 * full dead-letter queue, they are left to run out.
 */
extern bool jobs_give_back(Oid queue, const Receipt *receipts, int count, const Refusal *refusal);

#endif
