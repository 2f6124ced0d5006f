/*
 * The five fields of crontab(5), and the readings of a wall clock that match them. Time zones are
 * left to timetable.h.
 */
#ifndef DBQUEUE_CRONTAB_H
#define DBQUEUE_CRONTAB_H

typedef enum CrontabField
{
	CRONTAB_MINUTE,
	CRONTAB_HOUR,
	CRONTAB_DAY,
	CRONTAB_MONTH,
	CRONTAB_WEEKDAY
} CrontabField;

#define CRONTAB_FIELDS (CRONTAB_WEEKDAY + 1)

typedef struct Crontab
{
	uint64 values[CRONTAB_FIELDS]; /* a bit for each value that matches; Sunday is 0 */
	bool starts_with_star[CRONTAB_FIELDS];
} Crontab;

/* A reading of a wall clock, in seconds since it showed the start of 1970. */
typedef int64 Reading;

/* Takes five fields, or a word such as @daily. Raises an error that names the field at fault. */
extern Crontab crontab_parse(const char *text);

/* Does it name particular times of day? If not, it is meant to recur, as @hourly does. */
extern bool crontab_is_fixed_time(const Crontab *crontab);

/* The first match from `first` on. It is `end` or later if there is none before `end`. */
extern Reading crontab_next(const Crontab *crontab, Reading first, Reading end);

#endif
