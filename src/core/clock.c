#include "core/compat.h"

#include <time.h>

#include "utils/timestamp.h"

#include "core/clock.h"

Moment
clock_now(void)
{
	struct timespec now;

	(void) clock_gettime(CLOCK_MONOTONIC, &now);
	return USECS_PER_DAY + now.tv_sec * USECS_PER_SEC + now.tv_nsec / 1000;
}

bool
alarm_is_due(Alarm alarm)
{
	return (alarm.moment != MOMENT_NEVER && alarm.moment <= clock_now()) ||
		   (alarm.time != DT_NOEND && alarm.time <= GetCurrentTimestamp());
}

static long
milliseconds_until(int64 end, int64 now, long longest_ms)
{
	return end <= now ? 0 : (long) Min((end - now - 1) / 1000 + 1, longest_ms);
}

long
alarm_timeout(Alarm alarm, long longest_ms)
{
	if (alarm.time != DT_NOEND)
		longest_ms = milliseconds_until(alarm.time, GetCurrentTimestamp(), longest_ms);
	return milliseconds_until(alarm.moment, clock_now(), longest_ms);
}
