/* Working out a cron's ticks; see timetable.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "core/arguments.h"
#include "service/cron/timetable.h"

#define MAX_CRON_BYTES 1024
#define LONGEST_INTERVAL_YEARS 100

/* The rarest match, 29 February on one day of the week, comes at least every 40 years. */
#define SEARCH_SECONDS ((int64) 41 * SECS_PER_YEAR)

/* No zone has ever set its clocks back by more than this. */
#define LONGEST_REPEAT_SECONDS ((int64) 2 * SECS_PER_DAY)

/* The mean of the calendar. */
#define SECONDS_IN_A_MONTH (365.2425 / MONTHS_PER_YEAR * SECS_PER_DAY)

/* There are ticks from the year 1 to the year 9999. */
#define START_OF_YEAR(year) ((int64) (date2j(year, 1, 1) - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY)
#define START_OF_TICKS START_OF_YEAR(1)
#define END_OF_TICKS START_OF_YEAR(10000)

/*
 * Accepts whatever SET TIME ZONE does, except a bare offset: it reads "+2" as east of Greenwich,
 * but "+02:00" as west. A zone stays loaded for as long as the process lives.
 */
static pg_tz *
find_zone(const char *name)
{
	if (strspn(name + strspn(name, " "), "+-0123456789") > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time_zone \"%s\" is a bare offset", name),
				errdetail("PostgreSQL reads some offsets with the opposite sign."),
				errhint("Give a name from pg_timezone_names, such as 'Europe/Paris', or "
						"'Etc/GMT-2' for two hours east of Greenwich all year."));

	int level = NewGUCNestLevel();
	bool is_known = set_config_option("timezone", name, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
									  true, DEBUG5, false) > 0;
	pg_tz *zone = session_timezone;

	AtEOXact_GUC(true, level);
	if (!is_known)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid time_zone: \"%s\"", name),
				errhint("Give a name from pg_timezone_names."));
	return zone;
}

/*
 * Like interval_in, but returns false if the text is no interval. A number without a unit does not
 * count as one, and nor does a text with a minus sign, whose meaning depends on IntervalStyle. A
 * colon is refused too: whoever writes "02:30" or "mon 9:00" means a time of day.
 */
static bool
read_interval(const char *text, Interval *interval)
{
	char buffer[MAX_CRON_BYTES + MAXDATEFIELDS];
	char *fields[MAXDATEFIELDS];
	int types[MAXDATEFIELDS];
	int count;
	int type;
	struct pg_itm_in parts;

	if (text[strspn(text, "0123456789.+@ \t\r\n")] == '\0' || strpbrk(text, "-*/,:") != NULL)
		return false;

	bool is_read =
		(ParseDateTime(text, buffer, sizeof(buffer), fields, types, MAXDATEFIELDS, &count) == 0 &&
		 DecodeInterval(fields, types, count, INTERVAL_FULL_RANGE, &type, &parts) == 0) ||
		DecodeISO8601Interval(pstrdup(text), &type, &parts) == 0;

	return is_read && type == DTK_DELTA && itmin2interval(&parts, interval) == 0;
}

static double
mean_seconds(const Interval *interval)
{
	return interval->month * SECONDS_IN_A_MONTH + (double) interval->day * SECS_PER_DAY +
		   (double) interval->time / USECS_PER_SEC;
}

Timetable
timetable_parse(const char *cron, const char *zone)
{
	Timetable timetable = {.zone = zone == NULL ? session_timezone : find_zone(zone)};
	const Interval *interval = &timetable.interval;

	if (strlen(cron) > MAX_CRON_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("cron is too long"),
				errhint("Use at most %d bytes.", MAX_CRON_BYTES));

	timetable.is_interval = read_interval(cron, &timetable.interval);
	if (!timetable.is_interval)
		timetable.crontab = crontab_parse(cron);
	else if (interval->month < 0 || interval->day < 0 || interval->time < 0 ||
			 mean_seconds(interval) < 1 ||
			 mean_seconds(interval) > (double) LONGEST_INTERVAL_YEARS * SECS_PER_YEAR)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid interval in cron: \"%s\"", cron),
				errhint("Give one from 1 s to %d years.", LONGEST_INTERVAL_YEARS));
	return timetable;
}

/*
 * Each tick is counted from the first, so that a short month or a skipped hour moves no other.
 * Months and days are those of the zone's calendar, as in PostgreSQL's own arithmetic.
 */
static TimestampTz
interval_tick(const Timetable *timetable, int64 number)
{
	int64 months = number * timetable->interval.month;
	int first_of_month =
		date2j(2000 + (int) (months / MONTHS_PER_YEAR), 1 + (int) (months % MONTHS_PER_YEAR), 1);
	int day = first_of_month + (int) (number * timetable->interval.day);
	struct pg_tm midnight = {0};

	j2date(day, &midnight.tm_year, &midnight.tm_mon, &midnight.tm_mday);
	return (int64) (day - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY +
		   DetermineTimeZoneOffset(&midnight, timetable->zone) * USECS_PER_SEC +
		   number * timetable->interval.time;
}

static TimestampTz
next_by_interval(const Timetable *timetable, TimestampTz after)
{
	double seconds = (double) (after - interval_tick(timetable, 0)) / USECS_PER_SEC;
	int64 number = (int64) Max(seconds / mean_seconds(&timetable->interval), 0);

	while (number > 0 && interval_tick(timetable, number) > after)
		number--;
	while (interval_tick(timetable, number) <= after)
		number++;
	return interval_tick(timetable, number);
}

/* A time during which a zone keeps one offset from UTC. */
typedef struct Stretch
{
	pg_time_t start;
	pg_time_t end;
	long offset;
} Stretch;

static Stretch
stretch_from(const pg_tz *zone, pg_time_t start, pg_time_t latest_end)
{
	Stretch stretch = {.start = start};
	long next_offset;
	int is_summer;
	int found = pg_next_dst_boundary(&start, &stretch.offset, &is_summer, &stretch.end,
									 &next_offset, &is_summer, zone);

	if (found < 0)
		elog(ERROR, "could not find the next change of a time zone");
	stretch.end = found == 0 ? latest_end : Min(stretch.end, latest_end);
	return stretch;
}

/*
 * A fixed time ticks at the first instant at which the clock has reached it. That is the end of a
 * gap, and the first pass of a repeat. So the search starts early enough to learn how far the clock
 * has been. Any other cron ticks whenever the clock shows a match.
 */
static TimestampTz
next_by_crontab(const Timetable *timetable, TimestampTz after)
{
	/* The conversion rounds towards zero, so it is given a time that is not negative. */
	pg_time_t earliest =
		timestamptz_to_time_t(after - START_OF_TICKS) + START_OF_TICKS / USECS_PER_SEC + 1;
	pg_time_t latest = earliest + SEARCH_SECONDS;
	bool is_fixed = crontab_is_fixed_time(&timetable->crontab);
	Stretch stretch = stretch_from(timetable->zone, earliest - LONGEST_REPEAT_SECONDS, latest);
	Reading reached = stretch.start + stretch.offset;

	for (;;)
	{
		Reading first = is_fixed ? reached : stretch.start + stretch.offset;
		Reading end = stretch.end + stretch.offset;

		if (stretch.start < earliest)
			first = Max(first, earliest + stretch.offset);

		Reading match = crontab_next(&timetable->crontab, first, end);

		if (match < end)
			return time_t_to_timestamptz(Max(match - stretch.offset, stretch.start));
		if (stretch.end == latest)
			return DT_NOEND;
		reached = Max(reached, end);
		stretch = stretch_from(timetable->zone, stretch.end, latest);
	}
}

TimestampTz
timetable_next(const Timetable *timetable, TimestampTz after)
{
	if (after < START_OF_TICKS || after >= END_OF_TICKS)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("after is out of range for a cron"),
				errhint("Give a time from the year 1 to 9999."));
	CHECK_FOR_INTERRUPTS();

	TimestampTz tick = timetable->is_interval ? next_by_interval(timetable, after)
											  : next_by_crontab(timetable, after);

	Assert(tick > after);
	return tick < END_OF_TICKS ? tick : DT_NOEND;
}

static int64
count_ticks(const Timetable *timetable, TimestampTz after, TimestampTz until)
{
	int64 count = 0;

	while ((after = timetable_next(timetable, after)) <= until)
		count++;
	return count;
}

/* Looks back from `until`, twice as far each time, until it has seen enough ticks. */
TimestampTz
timetable_pass_over(const Timetable *timetable, TimestampTz after, TimestampTz until, int kept)
{
	for (int64 span = USECS_PER_SEC * (kept + 1);; span *= 2)
	{
		TimestampTz passed = Max(until - span, after);
		int64 surplus = count_ticks(timetable, passed, until) - kept;

		if (surplus <= 0 && passed > after)
			continue;
		for (; surplus > 0; surplus--)
			passed = timetable_next(timetable, passed);
		return passed;
	}
}

PG_FUNCTION_INFO_V1(dbqueue_cron_times);

/* (cron, time_zone, after, count) */
Datum
dbqueue_cron_times(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	char *cron = argument_required_text(fcinfo, 0, "cron");
	text *zone = argument_optional_text(fcinfo, 1);
	Timetable timetable = timetable_parse(cron, zone == NULL ? NULL : text_to_cstring(zone));
	TimestampTz tick = DatumGetTimestampTz(argument_required(fcinfo, 2, "after"));
	int32 count = DatumGetInt32(argument_required(fcinfo, 3, "count"));

	if (count < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("count must not be negative"), errhint("Pass how many ticks to list."));
	if (timetable_next(&timetable, GetCurrentTransactionStartTimestamp()) == DT_NOEND)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cron \"%s\" can never fire", cron),
				errhint("Its month must have its day of month, and daylight saving must not skip "
						"all of its times."));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	while (count-- > 0 && (tick = timetable_next(&timetable, tick)) != DT_NOEND)
		tuplestore_putvalues(result->setResult, result->setDesc,
							 (Datum[]){TimestampTzGetDatum(tick)}, (bool[]){false});
	return (Datum) 0;
}
