/*
 * A scheduler's record of its group's workers, and of the jobs that each holds. The queue's rows
 * are the truth: a lease's msg_holder names the worker, so a new scheduler can rebuild the record.
 */
#ifndef DBQUEUE_WORKERS_H
#define DBQUEUE_WORKERS_H

#include "net/socket/rep_socket.h"
#include "queue/store/queue.h"
#include "queue/take/receipt.h"
#include "service/workers/election.h"

#define MAX_WORKERS 1024

/* A message that a worker holds on a lease. */
typedef struct Job
{
	Receipt receipt;
	TimestampTz until;		 /* when the lease runs out */
	ConnectionId connection; /* on which it was taken; 0 if that is not known */
	Moment orphaned_at;		 /* when that connection was found gone, or 0 */
} Job;

typedef struct Worker
{
	WorkerStatus status;
	Moment heard_at;		 /* when its last request came */
	ConnectionId connection; /* of its latest take, or once that is gone its latest request */
	bool is_late;			 /* it has let a lease run out, and finished nothing since */
	Job *jobs;				 /* `status.holding` of them */
	int jobs_allocated;
} Worker;

typedef struct Workers
{
	MemoryContext memory;
	const char *holder_prefix; /* how msg_holder begins for this group's leases */
	List *list;				   /* of Worker */
	bool is_complete;		   /* all the leases have been read from the queue */
	LaneKey read_to;		   /* until then, how far along the due lane */
} Workers;

extern Workers *workers_create(const char *group);

/*
 * Reads a bounded share of the leases. Nothing else may be done with the record until it is
 * complete.
 */
extern void workers_read_leases(Workers *workers, Queue *queue);

extern void workers_free(Workers *workers);

/* Returns NULL for an unknown worker. */
extern Worker *workers_find(const Workers *workers, const char *name);

/* Adds the worker if it is new. At MAX_WORKERS it forgets one that is gone, or raises an error. */
extern Worker *workers_find_or_add(Workers *workers, const char *name, RepSocket *socket);

/* Forgets the leases that have run out, and the workers that are long gone. */
extern void workers_prune(Workers *workers, RepSocket *socket, TimestampTz now);

/* Publishes, for the views, the workers that are connected or hold a job. */
extern void workers_show(Workers *workers, Service *service, RepSocket *socket);

/* The msg_holder of this worker's leases. */
extern text *workers_holder(const Workers *workers, const Worker *worker);
extern void worker_add_job(Worker *worker, Job job);

/* Returns NULL if the worker does not hold that lease. */
extern Job *worker_job(Worker *worker, Receipt receipt);
extern void worker_remove_jobs(Worker *worker, const Receipt *receipts, int count);

#endif
