/* Following a transfer's schedule; see schedule.h. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "core/sql.h"
#include "json/json.h"
#include "qtm/statistics.h"
#include "service/common/schedule.h"

void
schedule_start(Schedule *schedule, Jsonb *options)
{
	*schedule = (Schedule){.is_set = json_get_text(options, "starts_at") != NULL,
						   .outcome = schedule->outcome,
						   .drained_at = schedule->drained_at};
}

static void
record_drained(Schedule *schedule, const Service *service)
{
	static SqlStatement finish = {"SELECT dbqueue._finish_run($1, $2)", {UUIDOID, TIMESTAMPTZOID}};

	(void) sql_run(&finish, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&service->id)),
										  SQL_VALUE(TimestampTzGetDatum(schedule->drained_at))));
	schedule->outcome = WINDOW_SETTLED;
}

/* For each step between windows, since a parcel that was under way may still fail. */
static void
settle_window(Schedule *schedule, const Service *service)
{
	if (schedule->outcome != WINDOW_SETTLED && service->status.error[0] != '\0')
	{
		statistics_set_error(&service->id, service->queue, service->status.error);
		schedule->outcome = WINDOW_UNFINISHED;
	}
	else if (schedule->outcome == WINDOW_DRAINED)
		record_drained(schedule, service);
}

static void
consult(Schedule *schedule, const Service *service, TimestampTz now)
{
	static SqlStatement look = {
		"SELECT is_open, closes_when_drained, changes_at FROM dbqueue._schedule($1, $2)",
		{UUIDOID, TIMESTAMPTZOID}};
	SqlResult result = sql_run(&look, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&service->id)),
													SQL_VALUE(TimestampTzGetDatum(now))));

	schedule->is_open = DatumGetBool(sql_value(&result, 0, 0).value);
	schedule->closes_when_drained = DatumGetBool(sql_value(&result, 0, 1).value);
	schedule->changes_at = DatumGetTimestampTz(sql_value(&result, 0, 2).value);
	schedule->as_of = now;
	if (schedule->is_open)
		schedule->outcome = WINDOW_UNFINISHED;
}

bool
schedule_is_open(Schedule *schedule, Service *service)
{
	service->trouble.is_untried = false;
	if (!schedule->is_set)
		return true;

	TimestampTz now = GetCurrentTimestamp();

	/* The answer is also out of date if the clock has been set back. */
	if (now >= schedule->changes_at || now < schedule->as_of)
		consult(schedule, service, now);
	if (!schedule->is_open)
	{
		service_stop_waiting(service, WAIT_WATERMARK);
		settle_window(schedule, service);
		service->trouble.is_untried =
			schedule->outcome == WINDOW_UNFINISHED || schedule->drained_at == 0;
	}
	service_wake_at(service, schedule->changes_at);
	return schedule->is_open;
}

void
schedule_note_drained(Schedule *schedule, Service *service)
{
	if (!schedule->is_set)
		return;
	if (schedule->outcome == WINDOW_UNFINISHED)
	{
		statistics_set_error(&service->id, service->queue, NULL);
		schedule->outcome = WINDOW_DRAINED;
	}
	schedule->drained_at = schedule->as_of;
	if (!schedule->closes_when_drained)
		return;
	record_drained(schedule, service);
	schedule->changes_at = 0;
	service_wake_by(service, ALARM_NOW);
}
