/* See trouble.h. */
#include "core/compat.h"

#include "catalog/pg_type.h"

#include "catalog/extension.h"
#include "core/sql.h"
#include "qtm/process.h"
#include "qtm/trouble.h"

/* A new process may not have met an old trouble yet, so it waits this long to call that over. */
#define FIRST_DOUBT_MS 3000

/* Back-pressure comes and goes, so an obstacle, or its end, must last this long to count. */
#define OBSTACLE_DOUBT_MS 2000

/* So many calls must fail in a row, since any handler meets a bad message now and then. */
#define FAILING_CALLS 3

#define RETRY_MS 5000

typedef struct Report
{
	const ServiceStatus *status;
	bool is_failing;
	bool is_doubtful;
	int wait_ms;
} Report;

static void
report_state(void *argument)
{
	static SqlStatement record = {"SELECT dbqueue._record_trouble($1, $2, $3, $4)",
								  {UUIDOID, BOOLOID, BOOLOID, BOOLOID}};
	Report *report = argument;

	if (!extension_is_updated())
		return;

	SqlResult result =
		sql_run_as(extension_owner(), &record,
				   SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&report->status->id)),
								 SQL_VALUE(BoolGetDatum(report->status->state == SERVICE_RUNNING)),
								 SQL_VALUE(BoolGetDatum(report->is_failing)),
								 SQL_VALUE(BoolGetDatum(report->is_doubtful))));

	report->wait_ms = DatumGetInt32(sql_value(&result, 0, 0).value);

	/* No service should wait for a standby because of an event. */
	process_commit_lazily();
}

static void
notice_change(Trouble *trouble, const ServiceStatus *status)
{
	if (trouble->has_obstacle || trouble->had_obstacle)
		trouble->doubt_until = clock_in(OBSTACLE_DOUBT_MS);
	else
		trouble->doubt_until = trouble->state == SERVICE_SCHEDULED ? clock_in(FIRST_DOUBT_MS) : 0;
	trouble->state = status->state;
	trouble->blocked_no = status->blocked_no;
	trouble->had_obstacle = trouble->has_obstacle;
	trouble->is_news = true;
}

static bool
is_doubtful(const Trouble *trouble, bool is_undecided)
{
	bool is_early = clock_now() < trouble->doubt_until;

	if (trouble->state == SERVICE_RUNNING)
		return is_early || is_undecided || trouble->is_untried;
	return is_early && trouble->has_obstacle;
}

bool
trouble_attend(Trouble *trouble, const ServiceStatus *status, bool is_undecided)
{
	if (status->state != trouble->state || status->blocked_no != trouble->blocked_no ||
		trouble->has_obstacle != trouble->had_obstacle)
		notice_change(trouble, status);
	if (!trouble->is_news || clock_now() < trouble->quiet_until)
		return false;

	Report report = {.status = status,
					 .is_failing = trouble->failed_calls == FAILING_CALLS,
					 .is_doubtful = is_doubtful(trouble, is_undecided)};

	/* The first look usually finds nothing to record, and so leaves nothing to come back for. */
	if (report.is_doubtful && trouble->has_looked)
		return false;
	trouble->has_looked = true;

	if (process_try(report_state, &report) != NULL)
		report.wait_ms = RETRY_MS;
	trouble->is_news = report.wait_ms > 0;
	trouble->quiet_until = clock_in(report.wait_ms);
	return true;
}

static void
set_failed_calls(Trouble *trouble, int count)
{
	bool was_failing = trouble->failed_calls == FAILING_CALLS;
	bool has_failed = count > 0;

	trouble->failed_calls = Min(count, FAILING_CALLS);

	/* The first good call may end a trouble that another process has recorded. */
	trouble->is_news |= was_failing != (trouble->failed_calls == FAILING_CALLS) ||
						(!has_failed && !trouble->has_good_call);
	trouble->has_good_call |= !has_failed;
}

void
trouble_count_call(Trouble *trouble, bool has_failed)
{
	set_failed_calls(trouble, has_failed ? trouble->failed_calls + 1 : 0);
}

void
trouble_count_poll(Trouble *trouble, bool has_refused)
{
	set_failed_calls(trouble, has_refused ? FAILING_CALLS : 0);
}
