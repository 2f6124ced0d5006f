/*
 * When a cron ticks: its fields or its interval, in its time zone. The ticks depend on nothing
 * else, so every process and every server finds the same ones.
 */
#ifndef DBQUEUE_TIMETABLE_H
#define DBQUEUE_TIMETABLE_H

#include "datatype/timestamp.h"
#include "pgtime.h"

#include "service/cron/crontab.h"

typedef struct Timetable
{
	pg_tz *zone;
	bool is_interval;
	Interval interval;
	Crontab crontab;
} Timetable;

/* Raises an error if the cron or the zone is invalid. A NULL zone is that of the session. */
extern Timetable timetable_parse(const char *cron, const char *zone);

/* The first tick later than `after`, or DT_NOEND if there is none. */
extern TimestampTz timetable_next(const Timetable *timetable, TimestampTz after);

/*
 * Passes over the ticks that are later than `after` and no later than `until`, but for the last
 * `kept` of them. Returns the last one passed over, or else `after`. The work depends on `kept`,
 * and hardly on how long ago `after` is.
 */
extern TimestampTz timetable_pass_over(const Timetable *timetable, TimestampTz after,
									   TimestampTz until, int kept);

#endif
