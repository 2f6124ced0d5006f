/*
 * The interface between a QTM and its services.
 *
 * A service works in steps. Each is one transaction, does a bounded amount of work and never waits,
 * so that a busy or stalled service holds up no other. An error undoes the step, and the QTM tries
 * again later.
 */
#ifndef DBQUEUE_SERVICE_H
#define DBQUEUE_SERVICE_H

#include "utils/jsonb.h"

#include "core/role.h"
#include "qtm/status.h"
#include "queue/store/wait.h"

typedef struct Service Service;

typedef enum StepResult
{
	STEP_IDLE,	 /* until a signal, a socket event or the alarm given to service_wake_by */
	STEP_MORE,	 /* after the other services have had their turn */
	STEP_LOCKED, /* someone holds a lock that the step needs */
} StepResult;

typedef struct ServiceKind
{
	const char *name;
	Size size; /* of the kind's struct, which begins with a Service */

	/*
	 * 0 for a kind that runs in the QTM itself. A kind that runs users' code runs in companions
	 * (qtm/companion.h), and this is how many of them one owner may have in one QTM instance.
	 */
	int companions;

	/*
	 * Optional. Before the first step, and again after each change to the catalog, even while the
	 * service is paused. What it allocates lasts until the next call.
	 */
	void (*start)(Service *service, Jsonb *options);

	StepResult (*step)(Service *service);

	/*
	 * Optional; after a step's error. True to step again at once. It may set `blocked_no` instead,
	 * to lay the error to that message.
	 */
	bool (*recover)(Service *service, const ErrorData *error);

	/* Optional. After a step has committed, or has been undone by this error. It raises none. */
	void (*finish)(Service *service, const ErrorData *error);

	/* Optional. Outside any transaction, and without raising an error. */
	void (*stop)(Service *service);
} ServiceKind;

/* Begins the definition of a kind: SERVICE_KIND(my_kind) = {...}; */
#define SERVICE_KIND(variable) \
	extern const ServiceKind variable; \
	const ServiceKind variable

#define WAIT_KINDS (WAIT_ROOM + 1)

struct Service
{
	const ServiceKind *kind;
	pg_uuid_t id;
	Oid queue;
	NameData name;

	/* For one step: it may say why it cannot go on for now, and which message it cannot pass. */
	const char *obstacle;
	int64 blocked_no;
	bool is_blocked;   /* by something other than a message */
	bool is_undecided; /* it awaits an answer, so its status and its backoff stand */

	/* The rest is the QTM's. */
	MemoryContext memory;
	Jsonb *options;
	uint64 revision;
	bool is_paused;
	bool is_started;
	Alarm alarm;
	int failures;	   /* in a row; until the alarm, nothing else prompts a step */
	int lock_failures; /* likewise */
	int undecided_failures;
	bool has_logged_failure;
	Waiter *waiters[WAIT_KINDS];
	pgsocket socket;
	int socket_events;
	int position; /* among the QTM's services */
	ServiceStatus status;
};

/* Each asks for a step no later than that. A time of day is for what users have given one. */
extern void service_wake_by(Service *service, Alarm alarm);
extern void service_wake_in(Service *service, int64 milliseconds);
extern void service_wake_at(Service *service, TimestampTz time);

/* Asks for a step on each such signal. True if that is new, so that the caller must look again. */
extern bool service_wait_for(Service *service, Queue *queue, WaitKind kind);
extern void service_stop_waiting(Service *service, WaitKind kind);

/* Asks for a step on WL_SOCKET_* events; 0 for none. Of those that share a socket, one gets it. */
extern void service_wait_for_socket(Service *service, pgsocket socket, int events);

/*
 * Takes on the identity of the owner of the service's queue, and opens it. NULL, with no change of
 * identity, if the queue is locked.
 */
extern Queue *service_open_queue(Service *service, RoleSwitch *saved);

/* For the event loop. */
extern Service *service_create(const ServiceKind *kind, const pg_uuid_t *id);
extern void service_define(Service *service, const char *name, Oid queue, Jsonb *options,
						   bool is_paused, uint64 revision);
extern bool service_is_due(Service *service);
extern bool service_is_backing_off(const Service *service);
extern void service_run(Service *service);
extern void service_destroy(Service *service);

/* Has what any service wants of its socket changed since the last call? */
extern bool service_sockets_changed(void);

#endif
