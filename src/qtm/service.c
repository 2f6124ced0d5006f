/* Running one service: its steps, what it waits for, its backoff and its status. See service.h. */
#include "core/compat.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "core/locks.h"
#include "qtm/process.h"
#include "qtm/service.h"

/* The backoff after an error. */
#define FIRST_RETRY_MS 100
#define LONGEST_RETRY_MS 5000

/* The backoff after finding a lock taken. */
#define FIRST_LOCK_RETRY_MS 5
#define LONGEST_LOCK_RETRY_MS 500

/* So many tries take about two seconds. A shorter wait for a lock does not show in the status. */
#define QUIET_LOCK_FAILURES 10

typedef struct Step
{
	Service *service;
	StepResult result;
} Step;

static bool sockets_changed;

Service *
service_create(const ServiceKind *kind, const pg_uuid_t *id)
{
	Service *service = MemoryContextAllocZero(TopMemoryContext, kind->size);

	Assert(kind->size >= sizeof(Service));
	service->kind = kind;
	service->id = service->status.id = *id;
	service->memory =
		AllocSetContextCreate(TopMemoryContext, "dbqueue service", ALLOCSET_SMALL_SIZES);
	return service;
}

static void
stop_all_waiting(Service *service)
{
	for (WaitKind kind = 0; kind < WAIT_KINDS; kind++)
		service_stop_waiting(service, kind);
}

/*
 * Gives the service its current definition. Whatever changed may be the cure for a failure, so the
 * backoff ends and the service gets a step at once.
 */
void
service_define(Service *service, const char *name, Oid queue, Jsonb *options, bool is_paused,
			   uint64 revision)
{
	stop_all_waiting(service);
	if (service->options != NULL)
		pfree(service->options);
	service->options =
		memcpy(MemoryContextAlloc(TopMemoryContext, VARSIZE(options)), options, VARSIZE(options));
	namestrcpy(&service->name, name);
	service->queue = service->status.queue = queue;
	service->revision = revision;
	service->is_paused = is_paused;
	service->is_started = false;
	service->failures = service->lock_failures = service->undecided_failures = 0;
	service->alarm = ALARM_NOW;
	sockets_changed |= service->socket_events != 0;
}

void
service_destroy(Service *service)
{
	Assert(!IsTransactionState());
	stop_all_waiting(service);
	service_wait_for_socket(service, PGINVALID_SOCKET, 0);
	if (service->kind->stop != NULL)
		service->kind->stop(service);
	MemoryContextDelete(service->memory);
	if (service->options != NULL)
		pfree(service->options);
	pfree(service);
}

void
service_wake_by(Service *service, Alarm alarm)
{
	if (!service_is_backing_off(service))
		service->alarm = alarm_earliest(service->alarm, alarm);
}

void
service_wake_in(Service *service, int64 milliseconds)
{
	service_wake_by(service, alarm_at_moment(clock_in(milliseconds)));
}

void
service_wake_at(Service *service, TimestampTz time)
{
	service_wake_by(service, alarm_at_time(time));
}

bool
service_wait_for(Service *service, Queue *queue, WaitKind kind)
{
	if (service->waiters[kind] != NULL && wait_is_for(service->waiters[kind], queue))
		return false;
	service_stop_waiting(service, kind);
	service->waiters[kind] = wait_register(queue, kind);
	return true;
}

void
service_stop_waiting(Service *service, WaitKind kind)
{
	if (service->waiters[kind] != NULL)
		wait_unregister(service->waiters[kind]);
	service->waiters[kind] = NULL;
}

void
service_wait_for_socket(Service *service, pgsocket socket, int events)
{
	sockets_changed |=
		events != service->socket_events || (events != 0 && socket != service->socket);
	service->socket = socket;
	service->socket_events = events;
}

bool
service_sockets_changed(void)
{
	bool changed = sockets_changed;

	sockets_changed = false;
	return changed;
}

Queue *
service_open_queue(Service *service, RoleSwitch *saved)
{
	Assert(lock_is_held(LOCK_CATALOG, 0, ShareLock));

	/* The lock keeps the owner from changing. */
	if (!ConditionalLockRelationOid(service->queue, RowExclusiveLock))
		return NULL;

	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(service->queue));

	if (row == NULL)
	{
		/* A plain DROP TABLE announces no change, so this process does. */
		roster_announce_change();
		return NULL;
	}

	Oid owner = ((Form_pg_class) GETSTRUCT(row))->relowner;

	ReleaseSysCache(row);
	*saved = role_assume(owner);
	return queue_open_table(service->queue, QUEUE_REMOVE);
}

bool
service_is_backing_off(const Service *service)
{
	return service->failures > 0 || service->lock_failures > 0;
}

/* This consumes the signals that have come, so a service that is due must be run. */
bool
service_is_due(Service *service)
{
	bool is_due = alarm_is_due(service->alarm);

	if (service_is_backing_off(service) && !is_due)
		return false;

	for (WaitKind kind = 0; kind < WAIT_KINDS; kind++)
	{
		if (service->waiters[kind] != NULL && wait_take_signal(service->waiters[kind]))
			is_due = true;
	}
	return is_due;
}

/*
 * The transaction of a step. With both locks and an unchanged revision, no administrator can change
 * the definition or the cursor during it.
 */
static void
take_step(void *argument)
{
	Step *step = argument;
	Service *service = step->service;

	if (!lock_try(LOCK_CATALOG, 0, ShareLock) ||
		!lock_try(LOCK_CURSOR, lock_key_of_service(&service->id), ShareLock) ||
		process_revision() != service->revision)
	{
		step->result = STEP_LOCKED;
		return;
	}

	if (!service->is_started && service->kind->start != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(service->memory);

		MemoryContextReset(service->memory);
		service->kind->start(service, service->options);
		MemoryContextSwitchTo(caller);
	}
	service->is_started = true;
	step->result = service->is_paused ? STEP_IDLE : service->kind->step(service);
}

/* Publishes the status, and says whether the text of the error has changed. */
static bool
set_status(Service *service, ServiceState state, const char *error)
{
	ServiceStatus *status = &service->status;
	int length = pg_mbcliplen(error, (int) strlen(error), STATUS_ERROR_BYTES - 1);
	bool is_news = strncmp(status->error, error, length) != 0 || status->error[length] != '\0';

	if (state == SERVICE_RUNNING && status->state == SERVICE_RUNNING)
		return false;
	service->trouble.has_obstacle = state == SERVICE_RETRYING && error == service->obstacle;
	status->state = state;
	status->blocked_no = service->blocked_no;
	status->set_at = GetCurrentTimestamp();
	status->retry_at = state == SERVICE_RUNNING || !alarm_is_set(service->alarm)
						   ? 0
						   : TimestampTzPlusMilliseconds(
								 status->set_at, alarm_timeout(service->alarm, PG_INT32_MAX));
	strlcpy(status->error, error, length + 1);
	status_publish(service->position, status);
	return is_news;
}

/* Backs off and shows the error. The log gets a line only when the error's text changes. */
static void
note_failure(Service *service, const ErrorData *error)
{
	bool is_blocked = service->is_blocked || service->blocked_no != 0;
	StringInfoData text;

	initStringInfo(&text);
	if (service->blocked_no != 0)
		appendStringInfo(&text, "message %lld: ", (long long) service->blocked_no);
	appendStringInfoString(&text, error->message);
	if (error->detail != NULL)
		appendStringInfo(&text, ". %s", error->detail);

	service->alarm =
		alarm_at_moment(process_backoff(service->failures++, FIRST_RETRY_MS, LONGEST_RETRY_MS));
	if (!set_status(service, is_blocked ? SERVICE_BLOCKED : SERVICE_RETRYING, text.data))
		return;

	ereport(LOG, errcode(error->sqlerrcode),
			errmsg("dbqueue %s \"%s\" is %s: %s", service->kind->name, NameStr(service->name),
				   is_blocked ? "blocked" : "retrying", service->status.error),
			error->hint != NULL ? errhint("%s", error->hint) : 0);
	service->has_logged_failure = true;
}

static void
note_lock_failure(Service *service)
{
	service->alarm = alarm_at_moment(
		process_backoff(service->lock_failures++, FIRST_LOCK_RETRY_MS, LONGEST_LOCK_RETRY_MS));
	if (service->lock_failures >= QUIET_LOCK_FAILURES && service->status.state != SERVICE_BLOCKED)
		(void) set_status(service, SERVICE_RETRYING,
						  "waiting for a lock that another transaction holds");
}

static void
note_success(Service *service, StepResult result)
{
	/* A paused service stays blocked, so that an administrator can still skip the message. */
	if (service->is_paused && service->status.state == SERVICE_BLOCKED)
		return;

	if (result == STEP_MORE)
		service->alarm = ALARM_NOW;
	if (service->is_undecided && service->status.state != SERVICE_SCHEDULED)
		return;
	if (service->obstacle != NULL)
		(void) set_status(service, service->blocked_no != 0 ? SERVICE_BLOCKED : SERVICE_RETRYING,
						  service->obstacle);
	else
		(void) set_status(service, SERVICE_RUNNING, "");

	if (service->has_logged_failure && !service->is_paused)
		ereport(LOG, errmsg("dbqueue %s \"%s\" is running again", service->kind->name,
							NameStr(service->name)));
	service->has_logged_failure = false;
}

/* Takes one step, and sets the service's alarm and status by its outcome. */
void
service_run(Service *service)
{
	Step step = {.service = service};
	bool was_backing_off = service_is_backing_off(service);
	int failures = Max(service->failures, service->undecided_failures);
	int lock_failures = service->lock_failures;

	service->alarm = ALARM_NEVER;
	service->failures = service->lock_failures = 0;
	service->obstacle = NULL;
	service->blocked_no = 0;
	service->is_blocked = service->is_undecided = false;

	ErrorData *error = process_try(take_step, &step);

	/*
	 * A shutdown cuts short a commit's wait for a standby. Exit before `finish` tells anyone of
	 * such a commit.
	 */
	CHECK_FOR_INTERRUPTS();
	if (service->is_started && service->kind->finish != NULL &&
		(error != NULL || step.result != STEP_LOCKED))
		service->kind->finish(service, error);

	service->undecided_failures = service->is_undecided ? failures : 0;
	if (error == NULL && step.result != STEP_LOCKED)
		note_success(service, step.result);
	else if (error == NULL || error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
	{
		service->lock_failures = lock_failures;
		note_lock_failure(service);
	}
	else if (service->is_started && service->kind->recover != NULL &&
			 service->kind->recover(service, error))
		service->alarm = ALARM_NOW;
	else
	{
		service->failures = failures;
		note_failure(service, error);
	}

	/* The socket of a service that is backing off is not in the wait set. */
	if (service->socket_events != 0 && was_backing_off != service_is_backing_off(service))
		sockets_changed = true;
}

/* A paused service shows no trouble, and one that waits for a lock has not shown that it is well.
 */
bool
service_record_trouble(Service *service)
{
	return !service->is_paused &&
		   trouble_attend(&service->trouble, &service->status,
						  service->is_undecided || service_is_backing_off(service));
}
