/*
 * A worker group's workers, and the leases that each holds. The queue's rows are the truth: their
 * msg_holder names the worker, so a new scheduler can rebuild this.
 */
#ifndef DBQUEUE_WORKERS_H
#define DBQUEUE_WORKERS_H

#include "net/socket/rep_socket.h"
#include "queue/store/queue.h"
#include "queue/take/receipt.h"
#include "service/workers/election.h"

#define MAX_WORKERS 1024

typedef struct Job
{
	Receipt receipt;
	TimestampTz until;
	ConnectionId connection; /* on which it was taken; 0 if that is not known */
	Moment orphaned_at;		 /* when that connection was found gone, or 0 */
} Job;

typedef struct Worker
{
	WorkerStatus status;
	Moment heard_at;
	ConnectionId connection; /* of its latest take while that lasts, or 0 */
	bool is_late;			 /* it has let a lease run out, and finished nothing since */
	Job *jobs;				 /* `status.holding` of them */
	int jobs_allocated;
} Worker;

typedef struct Workers
{
	MemoryContext memory;
	const char *holder_prefix;
	List *list;
	bool is_complete;
	LaneKey read_to; /* in the due lane, until it is complete */
} Workers;

extern Workers *workers_create(const char *group);

/* Reads a bounded share of the leases. Nothing else may be done with it until it is complete. */
extern void workers_read_leases(Workers *workers, Queue *queue);

extern void workers_free(Workers *workers);

/* NULL for an unknown worker. */
extern Worker *workers_find(const Workers *workers, const char *name);

/* Adds the worker if it is new. At the limit it forgets an idle one, or raises an error. */
extern Worker *workers_find_or_add(Workers *workers, const char *name, RepSocket *socket);

/* Forgets the leases that have run out, and the workers that are long gone. */
extern void workers_prune(Workers *workers, RepSocket *socket, TimestampTz now);

extern void workers_show(Workers *workers, Service *service, RepSocket *socket);

extern text *workers_holder(const Workers *workers, const Worker *worker);
extern void worker_add_job(Worker *worker, Job job);

/* NULL if the worker does not hold it. */
extern Job *worker_job(Worker *worker, Receipt receipt);
extern void worker_remove_jobs(Worker *worker, const Receipt *receipts, int count);

#endif
