/*
 * The interface between a QTM and its services.
 *
 * Steps
 *
 * All the services of a QTM share one process, so each works in steps. A step is one transaction,
 * does a bounded amount of work, and does not wait for a peer or for a message. Instead it says
 * what should prompt the next step: a signal from a queue, an event on a socket, or a time. A time
 * holds for the next step only, so each step asks again. Signals and sockets stay in force.
 *
 * Locks
 *
 * Before a kind's `step` runs, the QTM takes LOCK_CATALOG and then the service's LOCK_CURSOR, both
 * shared, and checks that the catalog's revision is still the one that it read. An administrator
 * needs one of these locks exclusively to commit a change or to move the cursor. So a step never
 * works from an old definition, and its cursor cannot move under it. The step then locks its
 * queue's table.
 *
 * These locks are only tried, and if one is taken the step is tried again a little later. A wait
 * for any other lock ends after PROCESS_LOCK_TIMEOUT, with the same result. Only a handler's
 * function and its commit may wait longer.
 *
 * Errors
 *
 * An error undoes the step's transaction, but not what the step did to the kind's own struct or to
 * the outside world. A kind puts that right in `finish` or `recover`. Unless `recover` says
 * otherwise, the QTM then shows the error in the service's status, and backs off: it tries again
 * after a delay that doubles each time, and ignores signals and sockets until then.
 *
 * A service keeps nothing in memory that it cannot do without. After a crash, or when another
 * instance takes the seat, it starts with a zeroed struct and goes on from the tables.
 */
#ifndef DBQUEUE_SERVICE_H
#define DBQUEUE_SERVICE_H

#include "utils/jsonb.h"

#include "core/role.h"
#include "qtm/status.h"
#include "qtm/trouble.h"
#include "queue/store/wait.h"

typedef struct Service Service;

typedef enum StepResult
{
	STEP_IDLE,	 /* nothing to do until a signal, a socket event or an alarm */
	STEP_MORE,	 /* step again, once the other services have had their turn */
	STEP_LOCKED, /* someone holds a lock that the step needs */
} StepResult;

/* Describes a kind of service. Each is defined in its own file, and listed in service/kinds.c. */
typedef struct ServiceKind
{
	/* As the view dbqueue._qtm_work gives it. The log uses it too. */
	const char *name;
	Size size; /* of the kind's struct, which begins with a Service and starts as zeros */

	/*
	 * 0 for a kind that runs in the QTM itself. A kind that runs users' code runs in companions
	 * (qtm/companion.h), and this is how many of them one owner may have in one QTM instance.
	 */
	int companions;

	/*
	 * Optional. Reads the options, in the transaction of the first step and again after each change
	 * to the catalog, even while the service is paused. What it allocates lasts until the next
	 * call.
	 */
	void (*start)(Service *service, Jsonb *options);

	/* Does a bounded share of the work. It is not called while the service is paused. */
	StepResult (*step)(Service *service);

	/*
	 * Optional. Called after a step has failed, unless it only gave way to a lock, and after
	 * `finish`. Returns true to step again at once. Otherwise it may set `blocked_no`, to blame
	 * that message.
	 */
	bool (*recover)(Service *service, const ErrorData *error);

	/*
	 * Optional. Called when a step has committed (`error` is NULL) or has been undone, but not when
	 * it returned STEP_LOCKED. It runs outside any transaction, and must raise no error.
	 */
	void (*finish)(Service *service, const ErrorData *error);

	/*
	 * Optional. Releases what the service holds, such as sockets, before it is destroyed. It runs
	 * outside any transaction, even if `start` never did, and must raise no error.
	 */
	void (*stop)(Service *service);
} ServiceKind;

/* Begins the definition of a kind: SERVICE_KIND(my_kind) = {...}; */
#define SERVICE_KIND(variable) \
	extern const ServiceKind variable; \
	const ServiceKind variable

#define WAIT_KINDS (WAIT_ROOM + 1)

/* A service, as the process that runs it knows it. */
struct Service
{
	const ServiceKind *kind;
	pg_uuid_t id;
	Oid queue;
	NameData name;

	/* A step may set these four for the service's status. They are cleared before each step. */
	const char *obstacle; /* why it cannot go on for now, though the step succeeded */
	int64 blocked_no;	  /* the message that it cannot get past, or 0 */
	bool is_blocked;	  /* the step's error needs an administrator, but is no message's fault */
	bool is_undecided;	  /* it awaits an answer, so its status and backoff stay as they are */

	/* Only the QTM changes the rest. */
	MemoryContext memory; /* for what `start` allocates */
	Jsonb *options;
	uint64 revision; /* of the catalog that this definition came from */
	bool is_paused;
	bool is_started;   /* `start` has run for this definition */
	Alarm alarm;	   /* when the next step is due */
	int failures;	   /* errors in a row; while there are any, only the alarm prompts a step */
	int lock_failures; /* the same, for locks that were taken */
	int undecided_failures; /* `failures`, kept across undecided steps */
	bool has_logged_failure;
	Waiter *waiters[WAIT_KINDS];
	pgsocket socket;
	int socket_events;
	int position; /* of its status, among those of this process */
	ServiceStatus status;
	Trouble trouble;
};

/*
 * Each asks for a step no later than the given time. service_wake_at follows the time of day, and
 * is for times that users can see, such as a lease's end. A service that is backing off ignores
 * them.
 */
extern void service_wake_by(Service *service, Alarm alarm);
extern void service_wake_in(Service *service, int64 milliseconds);
extern void service_wake_at(Service *service, TimestampTz time);

/*
 * Asks for a step on each signal of that kind from the queue. Returns true if the service was not
 * waiting already. It may then have missed a signal, and must look again before it goes idle.
 */
extern bool service_wait_for(Service *service, Queue *queue, WaitKind kind);
extern void service_stop_waiting(Service *service, WaitKind kind);

/*
 * Asks for a step on these WL_SOCKET_* events, or on none if `events` is 0. If several services
 * name the same socket, only one of them is woken.
 */
extern void service_wait_for_socket(Service *service, pgsocket socket, int events);

/*
 * Takes on the identity of the owner of the service's queue, and opens the queue. Returns NULL,
 * with no change of identity, if the queue is locked or gone.
 */
extern Queue *service_open_queue(Service *service, RoleSwitch *saved);

/* The rest is for the event loop. */
extern Service *service_create(const ServiceKind *kind, const pg_uuid_t *id);
extern void service_define(Service *service, const char *name, Oid queue, Jsonb *options,
						   bool is_paused, uint64 revision);
extern bool service_is_due(Service *service);
extern bool service_is_backing_off(const Service *service);
extern void service_run(Service *service);
extern bool service_record_trouble(Service *service);
extern void service_destroy(Service *service);

/* Must the loop's wait set be built again? Asking clears the answer. */
extern bool service_sockets_changed(void);

#endif
