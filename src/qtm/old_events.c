/* See old_events.h. */
#include "core/compat.h"

#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "core/settings.h"
#include "core/sql.h"
#include "qtm/old_events.h"
#include "qtm/process.h"

/* The view hides old events at once, so their removal can wait until there are several. */
#define LONGEST_DELAY_S SECS_PER_HOUR
#define SHORTEST_DELAY_S 5

#define RETRY_MS 30000

static void
trim(void *argument)
{
	static SqlStatement oldest_left = {"SELECT coalesce(dbqueue._trim_events(), now())"};
	TimestampTz *oldest = argument;

	*oldest = GetCurrentTimestamp();
	if (!extension_is_updated())
		return;

	SqlResult result = sql_run(&oldest_left, NULL);

	*oldest = DatumGetTimestampTz(sql_value(&result, 0, 0).value);
	process_commit_lazily();
}

static Alarm
due_after(TimestampTz oldest)
{
	int64 delay = Min(Max(setting_event_retention / 10, SHORTEST_DELAY_S), LONGEST_DELAY_S);

	return alarm_at_time(oldest + (setting_event_retention + delay) * USECS_PER_SEC);
}

Alarm
old_events_trim(void)
{
	static TimestampTz oldest; /* no event is older; 0 until this process has looked */
	static Moment retry_at;

	if (clock_now() < retry_at)
		return alarm_at_moment(retry_at);
	if (oldest == 0 || alarm_is_due(due_after(oldest)))
	{
		TimestampTz found;

		if (process_try(trim, &found) != NULL)
		{
			retry_at = clock_in(RETRY_MS);
			return alarm_at_moment(retry_at);
		}
		oldest = found;
	}
	return due_after(oldest);
}
