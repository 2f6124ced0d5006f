/*
 * The election of a worker group's scheduler: the one process that runs the group.
 *
 * The idea
 *
 * A group may name several QTMs, each with a weight, and each of their primaries is a candidate. A
 * candidacy is part of the service's status in shared memory (qtm/status.h). Each candidate runs
 * the election for itself, at each step and several times a second. It is elected if no other
 * candidate is active, and none has a higher weight. Among equal weights, the active one stays, or
 * else the first to ask wins.
 *
 * So a heavier candidate takes over in two moves. The active one sees it, closes its socket and
 * yields. At its own next step, the heavier one finds nobody active and is elected.
 *
 * Invariants
 *
 * 1. At most one candidate of a group is active, because a candidate checks the others and becomes
 *    active in one exclusive hold of the roster's lock. No other lock is involved.
 * 2. Every candidate is alive, because a process's statuses are freed when it exits. So the
 *    election needs no heartbeat and no timeout.
 *
 * Errors and crashes
 *
 * The election is not part of any transaction, so a scheduler whose step fails stays active. If its
 * process ends, the next candidate to step takes over, and reads the leases from the queue
 * (workers.h). After a crash of the server, the election starts afresh.
 */
#ifndef DBQUEUE_ELECTION_H
#define DBQUEUE_ELECTION_H

#include "qtm/service.h"

/* What the views show of one worker. */
typedef struct WorkerStatus
{
	NameData name;
	int tasks; /* how many jobs it can hold; 0 until it has asked this scheduler for work */
	int weight;
	int holding; /* how many jobs it has now */
	bool is_connected;
	int64 done;
	int64 failed;
	TimestampTz seen_at; /* or 0 */
} WorkerStatus;

/* Becomes a candidate, or changes its weight. */
extern void election_stand(Service *service, int weight);

/*
 * Says whether this process is to run the group. If it was active and is not to be, it must yield.
 */
extern bool election_run(Service *service);

/*
 * Both stop being active, and the second also stops being a candidate. Close the socket first, so
 * that the successor can listen. Neither raises an error.
 */
extern void election_yield(Service *service);
extern void election_withdraw(Service *service);

/* Replaces the list of workers that the views show for this scheduler. */
extern void election_show_workers(Service *service, const WorkerStatus *workers, int count);

#endif
