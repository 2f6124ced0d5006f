/*
 * A worker group's workers, and the leases that each holds. The queue's rows are the truth: their
 * msg_holder names the worker, so a new scheduler can rebuild this.
 */
#ifndef DBQUEUE_CREW_H
#define DBQUEUE_CREW_H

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

typedef struct Member
{
	WorkerStatus status;
	Moment heard_at;
	ConnectionId connection; /* of its latest take while that lasts, or 0 */
	bool is_late;			 /* it has let a lease run out, and finished nothing since */
	Job *jobs;				 /* `status.holding` of them */
	int jobs_allocated;
} Member;

typedef struct Crew
{
	MemoryContext memory;
	const char *holder_prefix;
	List *members;
	bool is_complete;
	Position read_to; /* in the due lane, until it is complete */
} Crew;

extern Crew *crew_create(const char *group);

/* Reads a bounded share of the leases. Nothing else may be done with it until it is complete. */
extern void crew_read_leases(Crew *crew, Queue *queue);

extern void crew_free(Crew *crew);

/* NULL for an unknown worker. */
extern Member *crew_find(const Crew *crew, const char *name);

/* Adds the worker if it is new. At the limit it forgets an idle one, or raises an error. */
extern Member *crew_member(Crew *crew, const char *name, RepSocket *socket);

/* Forgets the leases that have run out, and the workers that are long gone. */
extern void crew_forget_the_past(Crew *crew, RepSocket *socket, TimestampTz now);

extern void crew_show(Crew *crew, Service *service, RepSocket *socket);

extern text *crew_holder(const Crew *crew, const Member *member);
extern void member_add_job(Member *member, Job job);

/* NULL if the worker does not hold it. */
extern Job *member_job(Member *member, Receipt receipt);
extern void member_remove_jobs(Member *member, const Receipt *receipts, int count);

#endif
