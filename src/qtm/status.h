/* How a QTM's services are doing, kept in shared memory for the views. */
#ifndef DBQUEUE_STATUS_H
#define DBQUEUE_STATUS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/dsa.h"
#include "utils/uuid.h"

#define STATUS_ERROR_BYTES 1024

typedef enum ServiceState
{
	SERVICE_SCHEDULED, /* has not taken a step yet */
	SERVICE_RUNNING,
	SERVICE_RETRYING,
	SERVICE_BLOCKED
} ServiceState;

/* One process's part in a worker group; see service/workers/election.c. */
typedef struct Candidacy
{
	bool is_candidate;
	bool is_active;
	int weight;
	dsa_pointer workers;
	int worker_count;
} Candidacy;

typedef struct ServiceStatus
{
	pg_uuid_t id;
	Oid queue; /* the error may quote a message, so it is for those who may read this queue */
	ServiceState state;
	int64 blocked_no;
	TimestampTz retry_at;
	Candidacy candidacy;
	char error[STATUS_ERROR_BYTES];
} ServiceStatus;

/* Replaces this process's statuses with copies of those in the list. */
extern void status_publish_all(List *statuses);

/* Replaces the one at a position in that list. */
extern void status_publish(int position, const ServiceStatus *status);

/* May the current user see errors that could quote this queue's messages? */
extern bool status_may_read(Oid queue);

#endif
