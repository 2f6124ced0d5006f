/* Reading and matching the five fields of a cron; see crontab.h. */
#include "core/compat.h"

#include "nodes/pg_list.h"
#include "utils/datetime.h"

#include "service/cron/crontab.h"

#define BLANKS " \t\r\n"
#define NAME_LENGTH 3
#define LATE_SUNDAY 7

typedef struct FieldRule
{
	const char *noun;
	int least;
	int most;
	const char *names; /* of the values from `least` on, run together */
	const char *values_in_words;
} FieldRule;

static const FieldRule rules[CRONTAB_FIELDS] = {
	[CRONTAB_MINUTE] = {"minute", 0, 59, "", "0 to 59"},
	[CRONTAB_HOUR] = {"hour", 0, 23, "", "0 to 23"},
	[CRONTAB_DAY] = {"day of month", 1, 31, "", "1 to 31"},
	[CRONTAB_MONTH] = {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec",
					   "1 to 12, or jan to dec"},
	[CRONTAB_WEEKDAY] = {"day of week", 0, LATE_SUNDAY, "sunmontuewedthufrisat",
						 "0 to 7, or sun to sat"},
};

static const char *const shorthands[][2] = {
	{"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"},
	{"@weekly", "0 0 * * 0"}, {"@daily", "0 0 * * *"},	  {"@midnight", "0 0 * * *"},
	{"@hourly", "0 * * * *"},
};

typedef struct FieldParser
{
	const FieldRule *rule;
	const char *text;
	const char *next;
} FieldParser;

static void
require(const FieldParser *parser, bool holds, const char *detail)
{
	if (!holds)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid %s in cron: \"%s\"", parser->rule->noun, parser->text),
				errdetail("%s", detail),
				errhint("Its values are %s. Give *, a value, a range such as 1-5, a step such as "
						"*/2 or 1-5/2, or a list of these with commas.",
						parser->rule->values_in_words));
}

static bool
take(FieldParser *parser, char wanted)
{
	if (*parser->next != wanted)
		return false;
	parser->next++;
	return true;
}

/* Returns -1 if there is no digit. A number stops growing once it is too large for any field. */
static int
take_number(FieldParser *parser)
{
	int number = -1;

	while (*parser->next >= '0' && *parser->next <= '9')
		number = Min(Max(number, 0), 100) * 10 + (*parser->next++ - '0');
	return number;
}

static int
take_value(FieldParser *parser)
{
	const FieldRule *rule = parser->rule;

	for (const char *name = rule->names; *name != '\0'; name += NAME_LENGTH)
	{
		if (pg_strncasecmp(parser->next, name, NAME_LENGTH) == 0)
		{
			parser->next += NAME_LENGTH;
			return rule->least + (int) (name - rule->names) / NAME_LENGTH;
		}
	}

	int value = take_number(parser);

	require(parser, value >= 0, "A value is missing or unknown.");
	require(parser, value >= rule->least && value <= rule->most, "A value is out of range.");
	return value;
}

/* One element of a list. */
static uint64
take_range(FieldParser *parser)
{
	const FieldRule *rule = parser->rule;
	int first = rule->least;
	int last = rule->most;
	int step = 1;
	bool is_range = true;
	uint64 values = 0;

	if (!take(parser, '*'))
	{
		first = take_value(parser);
		is_range = take(parser, '-');
		last = is_range ? take_value(parser) : first;
	}
	if (rule == &rules[CRONTAB_WEEKDAY] && first > 0 && last == 0)
		last = LATE_SUNDAY;
	require(parser, first <= last, "A range runs backwards.");

	if (take(parser, '/'))
	{
		require(parser, is_range, "A step can only follow * or a range.");
		step = take_number(parser);
		require(parser, step > 0, "A step is a number above 0.");

		/* Whoever asks for every 90 minutes would otherwise get every hour. */
		require(parser, step <= rule->most - rule->least + 1,
				"A step cannot reach beyond its field. For such a period, write an interval.");
	}
	for (int value = first; value <= last; value += step)
		values |= UINT64CONST(1) << value;
	return values;
}

static uint64
parse_field(CrontabField field, const char *text)
{
	FieldParser parser = {&rules[field], text, text};
	uint64 values = take_range(&parser);

	while (take(&parser, ','))
		values |= take_range(&parser);
	require(&parser, *parser.next == '\0', "Only a comma can follow a value, a range or a step.");
	return field == CRONTAB_WEEKDAY ? values | values >> LATE_SUNDAY : values;
}

static List *
split_words(const char *text)
{
	List *words = NIL;

	for (text += strspn(text, BLANKS); *text != '\0'; text += strspn(text, BLANKS))
	{
		size_t length = strcspn(text, BLANKS);

		words = lappend(words, pnstrdup(text, length));
		text += length;
	}
	return words;
}

Crontab
crontab_parse(const char *text)
{
	List *words = split_words(text);
	Crontab crontab;

	for (size_t i = 0; i < lengthof(shorthands) && list_length(words) == 1; i++)
	{
		if (pg_strcasecmp(linitial(words), shorthands[i][0]) == 0)
			words = split_words(shorthands[i][1]);
	}
	if (list_length(words) != CRONTAB_FIELDS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid cron: \"%s\"", text),
				errhint("Give five fields (minute, hour, day of month, month and day of week), "
						"such as '30 2 * * *' for 02:30 each day; or @hourly, @daily, @weekly, "
						"@monthly or @yearly; or an interval with its unit, such as '90 min'."));

	for (CrontabField field = 0; field < CRONTAB_FIELDS; field++)
	{
		const char *word = list_nth(words, (int) field);

		crontab.values[field] = parse_field(field, word);
		crontab.starts_with_star[field] = word[0] == '*';
	}
	return crontab;
}

bool
crontab_is_fixed_time(const Crontab *crontab)
{
	return !crontab->starts_with_star[CRONTAB_MINUTE] && !crontab->starts_with_star[CRONTAB_HOUR];
}

static bool
has(const Crontab *crontab, CrontabField field, int value)
{
	return (crontab->values[field] >> value & 1) != 0;
}

/* One of the two day fields is enough, unless either starts with a star. So it is in cron(8). */
static bool
matches_date(const Crontab *crontab, int julian_day)
{
	int year;
	int month;
	int day;

	j2date(julian_day, &year, &month, &day);

	bool has_day = has(crontab, CRONTAB_DAY, day);
	bool has_weekday = has(crontab, CRONTAB_WEEKDAY, j2day(julian_day));
	bool needs_both =
		crontab->starts_with_star[CRONTAB_DAY] || crontab->starts_with_star[CRONTAB_WEEKDAY];

	return has(crontab, CRONTAB_MONTH, month) &&
		   (needs_both ? has_day && has_weekday : has_day || has_weekday);
}

Reading
crontab_next(const Crontab *crontab, Reading first, Reading end)
{
	/* Counted from the first Julian day no time is negative, so divisions round down. */
	const int64 shift = (int64) UNIX_EPOCH_JDATE * SECS_PER_DAY;
	int64 time = (first + shift + SECS_PER_MINUTE - 1) / SECS_PER_MINUTE * SECS_PER_MINUTE;

	while (time < end + shift)
	{
		if (!matches_date(crontab, (int) (time / SECS_PER_DAY)))
			time += SECS_PER_DAY - time % SECS_PER_DAY;
		else if (!has(crontab, CRONTAB_HOUR, (int) (time % SECS_PER_DAY / SECS_PER_HOUR)))
			time += SECS_PER_HOUR - time % SECS_PER_HOUR;
		else if (!has(crontab, CRONTAB_MINUTE, (int) (time % SECS_PER_HOUR / SECS_PER_MINUTE)))
			time += SECS_PER_MINUTE;
		else
			break;
	}
	return time - shift;
}
