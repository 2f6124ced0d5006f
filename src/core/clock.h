/*
 * Two clocks. Messages' own times, schedules and retention follow the wall clock, which can be set.
 * Timeouts, pauses and retries follow a steady one, which all of the server's processes share.
 */
#ifndef DBQUEUE_CLOCK_H
#define DBQUEUE_CLOCK_H

#include "datatype/timestamp.h"

/* Microseconds on the steady clock. It starts at one day, so 0 can stand for "long ago". */
typedef int64 Moment;

#define MOMENT_NEVER PG_INT64_MAX

extern Moment clock_now(void);

static inline Moment
clock_after(Moment start, int64 milliseconds)
{
	return start + milliseconds * 1000;
}

static inline Moment
clock_in(int64 milliseconds)
{
	return clock_after(clock_now(), milliseconds);
}

static inline bool
clock_has_run(Moment since, int64 milliseconds)
{
	return clock_now() >= clock_after(since, milliseconds);
}

/* Is due as soon as either clock has reached its part. */
typedef struct Alarm
{
	TimestampTz time;
	Moment moment;
} Alarm;

#define ALARM_NEVER ((Alarm){DT_NOEND, MOMENT_NEVER})
#define ALARM_NOW ((Alarm){DT_NOEND, 0})

static inline Alarm
alarm_at_time(TimestampTz time)
{
	return (Alarm){time, MOMENT_NEVER};
}

static inline Alarm
alarm_at_moment(Moment moment)
{
	return (Alarm){DT_NOEND, moment};
}

static inline Alarm
alarm_earliest(Alarm a, Alarm b)
{
	return (Alarm){Min(a.time, b.time), Min(a.moment, b.moment)};
}

static inline bool
alarm_is_set(Alarm alarm)
{
	return alarm.time != DT_NOEND || alarm.moment != MOMENT_NEVER;
}

extern bool alarm_is_due(Alarm alarm);

/*
 * Milliseconds to sleep for the alarm, at most `longest_ms`; 0 only if it is due. A step of the
 * wall clock wakes nobody, so `longest_ms` is also how long one can go unnoticed.
 */
extern long alarm_timeout(Alarm alarm, long longest_ms);

#endif
