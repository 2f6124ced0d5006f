/* Choosing the one process that runs a worker group, and showing its workers in the views. */
#ifndef DBQUEUE_ELECTION_H
#define DBQUEUE_ELECTION_H

#include "qtm/service.h"

typedef struct WorkerStatus
{
	NameData name;
	int tasks; /* 0 until it has asked this scheduler for work */
	int weight;
	int holding;
	bool is_connected;
	int64 done;
	int64 failed;
	TimestampTz seen_at; /* or 0 */
} WorkerStatus;

/* Becomes a candidate, or changes its weight. */
extern void election_stand(Service *service, int weight);

/* Says whether this process is to run the group. If it was active and is not to be, it must yield.
 */
extern bool election_run(Service *service);

/* Close the socket first, so that the successor can listen. Neither raises an error. */
extern void election_yield(Service *service);
extern void election_withdraw(Service *service);

extern void election_show_workers(Service *service, const WorkerStatus *workers, int count);

#endif
