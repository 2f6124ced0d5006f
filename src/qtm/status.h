/*
 * How each service is doing, for the views. A process keeps the statuses of its services in an
 * array in shared memory, which hangs off its roster entry and is freed when the process exits.
 */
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
	SERVICE_RETRYING, /* it has failed, or has an obstacle, and may get over it by itself */
	SERVICE_BLOCKED	  /* it needs an administrator, as for a message that cannot be sent */
} ServiceState;

/*
 * One process's part in the election of a worker group's scheduler; see service/workers/election.h.
 * It is in the status so that it ends with the process.
 */
typedef struct Candidacy
{
	bool is_candidate;
	bool is_active; /* this process is the scheduler */
	int weight;
	dsa_pointer workers; /* an array of WorkerStatus, for the views */
	int worker_count;
} Candidacy;

typedef struct ServiceStatus
{
	pg_uuid_t id;
	Oid queue; /* the error may quote a message, so it is for those who may read this queue */
	ServiceState state;
	int64 blocked_no;	  /* the message that blocks it, or 0 */
	TimestampTz retry_at; /* 0 if no retry is planned */
	TimestampTz set_at;	  /* when the state and the error were last set */
	Candidacy candidacy;
	dsa_pointer listeners; /* the ids of a certified publisher's connected listeners */
	int listener_count;
	char error[STATUS_ERROR_BYTES];
} ServiceStatus;

/* Replaces this process's statuses with copies of those in the list. */
extern void status_publish_all(List *statuses);

/* Replaces the one at a position in that list. */
extern void status_publish(int position, const ServiceStatus *status);

/*
 * Replaces the list of connected listeners, in the status and in its published copy. With a count
 * of 0 it raises no error.
 */
extern void status_show_listeners(ServiceStatus *status, const pg_uuid_t *listeners, int count);

/* May the current user see errors that could quote this queue's messages? */
extern bool status_may_read(Oid queue);

#endif
