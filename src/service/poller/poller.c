/*
 * A poller enqueues the unread rows of a table. This file decides when it polls: on its own in a
 * companion, or when someone calls poll(). poll.c does the work.
 */
#include "core/compat.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "catalog/pg_namespace.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "catalog/extension.h"
#include "catalog/name.h"
#include "core/arguments.h"
#include "core/role.h"
#include "core/settings.h"
#include "core/sql.h"
#include "json/json.h"
#include "qtm/companion.h"
#include "service/poller/poll.h"
#include "service/poller/poll_crash.h"
#include "service/poller/poll_query.h"
#include "service/poller/poll_status.h"

typedef struct Poller
{
	Service service;
	int64 rows_since_sleep;
	bool has_polled;	 /* in the step under way */
	Moment asleep_since; /* 0 while it is awake */
} Poller;

/*
 * Polls until nothing is left or rows_per_interval is reached, and then sleeps. The interval counts
 * from the end of a poll, so polls never overlap or pile up.
 */
static StepResult
step(Service *service)
{
	Poller *poller = (Poller *) service;
	Jsonb *options = service->options;
	int64 interval = json_get_integer(options, "polling_interval_ms", 0);
	int64 quota = json_get_integer(options, "rows_per_interval", PG_INT64_MAX);
	int64 size = json_get_integer(options, "max_transaction_size", 1);
	Alarm alarm = alarm_at_moment(clock_after(poller->asleep_since, interval));
	Poll poll = {.id = service->id,
				 .queue = service->queue,
				 .options = options,
				 .max_rows = Min(size, quota - poller->rows_since_sleep),
				 .service = service};

	if (poller->asleep_since != 0 && !alarm_is_due(alarm))
	{
		service_wake_by(service, alarm);
		return STEP_IDLE;
	}
	if (!companion_lock_queue(service))
		return STEP_LOCKED;
	poller->has_polled = poll.max_rows > 0;
	if (poller->has_polled)
	{
		poll_run(&poll);
		trouble_count_poll(&service->trouble, poll.refusal != NULL);
	}

	poller->asleep_since = 0;
	poller->rows_since_sleep += poll.taken;
	if (poll.taken == 0 || poller->rows_since_sleep >= quota)
	{
		poller->asleep_since = clock_now();
		poller->rows_since_sleep = 0;
	}
	return STEP_MORE;
}

static void
finish(Service *service, const ErrorData *error)
{
	Poller *poller = (Poller *) service;

	if (poller->has_polled)
		poll_crashes_finish(service, error == NULL);
	poller->has_polled = false;
}

SERVICE_KIND(poller_kind) = {
	.name = "poller",
	.size = sizeof(Poller),
	.companions = 1,
	.step = step,
	.finish = finish,
};

/*
 * Fills in the poll, or returns false if there is no such poller. A paused one gets a `max_rows` of
 * 0.
 */
static bool
find_poller(const char *name, Poll *poll)
{
	static SqlStatement find = {"SELECT id, queue, options, is_paused FROM dbqueue._live_services "
								"WHERE name = $1 AND kind = 'poller'",
								{TEXTOID}};
	SqlResult found =
		sql_run_as(extension_owner(), &find, SQL_ARGUMENTS(SQL_VALUE(CStringGetTextDatum(name))));

	if (found.count == 0)
		return false;

	*poll = (Poll){.id = *DatumGetUUIDP(sql_value(&found, 0, 0).value),
				   .queue = DatumGetObjectId(sql_value(&found, 0, 1).value),
				   .options = DatumGetJsonbP(sql_value(&found, 0, 2).value)};
	if (!DatumGetBool(sql_value(&found, 0, 3).value))
		poll->max_rows = json_get_integer(poll->options, "max_transaction_size", 1);
	return true;
}

PG_FUNCTION_INFO_V1(dbqueue_poll);

Datum
dbqueue_poll(PG_FUNCTION_ARGS)
{
	char *name = address_local_name("poller", argument_required_text(fcinfo, 0, "poller"));
	Poll poll;

	if (!find_poller(name, &poll))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("poller \"%s\" does not exist", name),
				errhint("See dbqueue.services, or call dbqueue.create_poller()."));
	if (poll.max_rows > 0)
		poll_run(&poll);
	if (poll.refusal != NULL)
		ereport(WARNING, errcode(ERRCODE_WARNING), errmsg("poller \"%s\": %s", name, poll.refusal),
				errhint("It stays unread. Correct it, or mark it read by hand."));
	PG_RETURN_INT32((int32) poll.taken);
}

PG_FUNCTION_INFO_V1(dbqueue_try_poller);

/*
 * Checks a poller's definition by planning its statements. Reading the status values may run a
 * domain's checks, so this is done as the queue's owner, like a poll.
 */
Datum
dbqueue_try_poller(PG_FUNCTION_ARGS)
{
	const char *name = address_local_name("poller", argument_required_text(fcinfo, 0, "name"));
	Poll poll;

	if (!find_poller(name, &poll))
		PG_RETURN_VOID();

	Queue *queue = queue_open_table(poll.queue, QUEUE_ENQUEUE);
	Oid owner = queue->def->owner;

	queue_close(queue);

	int settings = settings_begin_portable();

	SPI_connect();

	Relation table = poll_query_open_table(poll.options);
	RoleSwitch saved = role_assume(owner);

	/* Without this right the poller still works through poll(), which has its caller's rights. */
	if (schema_aclcheck(RelationGetNamespace(table), owner, ACL_USAGE) == ACLCHECK_OK)
		table_close(poll_query_prepare(poll.options).table, NoLock);
	poll_status_check(name, table, poll.options);
	role_restore(saved);
	table_close(table, NoLock);
	SPI_finish();
	settings_end_portable(settings);
	PG_RETURN_VOID();
}
