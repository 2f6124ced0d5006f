#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "cli/enqueue/dates.h"

/* As in PostgreSQL, a year of two digits lies in the hundred years from this one. */
#define FIRST_SHORT_YEAR 1970

/* A number, or the name of a month, which has no digits. */
typedef struct Part
{
	int value;
	int digits;
} Part;

/* Three parts that may be a date. */
typedef struct Written
{
	Span text;
	Part parts[3];
} Written;

/* A date in ISO form, or empty if there is none. */
typedef struct Reading
{
	char iso[40];
	bool has_short_year;
} Reading;

static const char *const order_names[] = {
	[DATE_ORDER_DMY] = "dmy", [DATE_ORDER_MDY] = "mdy", [DATE_ORDER_YMD] = "ymd"};

static bool
is_digit(const char *at, const char *end)
{
	return at < end && isdigit((unsigned char) *at);
}

static bool
is_one_of(const char *at, const char *end, const char *characters)
{
	return at < end && *at != '\0' && strchr(characters, *at) != NULL;
}

/* Returns the end of the part, or NULL if none starts here. */
static const char *
take_part(const char *at, const char *end, Part *part)
{
	static const char *const months[] = {"january",	  "february", "march",	  "april",
										 "may",		  "june",	  "july",	  "august",
										 "september", "october",  "november", "december"};
	size_t letters = 0;

	for (*part = (Part){0}; is_digit(at, end) && part->digits < 9; part->digits++)
		part->value = 10 * part->value + (*at++ - '0');
	if (part->digits > 0)
		return is_digit(at, end) ? NULL : at;

	while (at + letters < end && isalpha((unsigned char) at[letters]))
		letters++;
	while (letters >= 3 && part->value < 12)
	{
		if (strncasecmp(at, months[part->value++], letters) == 0)
			return at + letters;
	}
	return NULL;
}

/* As in "Apr 3 10:30 2026", but not in "03/04/26:10:30". The part ends at `at`. */
static bool
is_hour(const Part *part, const char *at, const char *end)
{
	return is_one_of(at, end, ":") && part->digits <= 2 &&
		   isspace((unsigned char) at[-part->digits - 1]);
}

/* PostgreSQL takes nearly any punctuation between the parts. */
static bool
take_date(const char *at, const char *end, Written *date)
{
	date->text.start = at;
	for (int i = 0; i < 3 && at != NULL; i++)
	{
		while (i > 0 && is_one_of(at, end, " \t./-,_\\|;'*~#"))
			at++;
		at = take_part(at, end, &date->parts[i]);
	}
	date->text.end = at;
	return at != NULL && !is_hour(&date->parts[2], at, end);
}

static bool
has_evident_order(const Written *date)
{
	const Part *parts = date->parts;
	bool has_name = parts[0].digits == 0 || parts[1].digits == 0 || parts[2].digits == 0;

	return parts[0].digits > 2 || (has_name && (parts[1].digits > 2 || parts[2].digits > 2));
}

static int
days_in(int year, int month)
{
	if (month == 2)
		return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 29 : 28;
	return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31;
}

static Reading
read_in_order(const Written *date, DateOrder order)
{
	const Part *parts = date->parts;

	/* A name is the month wherever it stands, so only the year's place is open. */
	if (order != DATE_ORDER_YMD && (parts[0].digits == 0 || parts[1].digits == 0))
		order = parts[0].digits == 0 ? DATE_ORDER_MDY : DATE_ORDER_DMY;

	const char *letters = order_names[order];
	Part year = parts[strchr(letters, 'y') - letters];
	Part month = parts[strchr(letters, 'm') - letters];
	Part day = parts[strchr(letters, 'd') - letters];
	Reading reading = {.has_short_year = year.digits <= 2};

	if (reading.has_short_year)
		year.value += year.value < FIRST_SHORT_YEAR % 100 ? 2000 : 1900;
	if (year.digits > 0 && (reading.has_short_year || year.digits == 4) && month.digits <= 2 &&
		month.value >= 1 && month.value <= 12 && day.digits > 0 && day.digits <= 2 &&
		day.value >= 1 && day.value <= days_in(year.value, month.value))
		snprintf(reading.iso, sizeof(reading.iso), "%04d-%02d-%02d", year.value, month.value,
				 day.value);
	return reading;
}

/* The different dates that it can be. */
typedef struct Choices
{
	int count;
	Reading first;
	char list[256]; /* each with its flag */
} Choices;

static Choices
choices_of(const Written *date)
{
	Choices choices = {0};

	for (DateOrder order = DATE_ORDER_DMY; order <= DATE_ORDER_YMD; order++)
	{
		Reading reading = read_in_order(date, order);
		size_t length = strlen(choices.list);

		if (reading.iso[0] == '\0' || strstr(choices.list, reading.iso) != NULL)
			continue;
		if (choices.count++ == 0)
			choices.first = reading;
		snprintf(choices.list + length, sizeof(choices.list) - length, "%s%s with --date-order %s",
				 length > 0 ? ", or " : "", reading.iso, order_names[order]);
	}
	return choices;
}

static void
warn_of_century(Reader *reader, Field *field, const Written *date, const Reading *reading)
{
	char text[128];

	if (!reading->has_short_year)
		return;
	snprintf(text, sizeof(text), "is read as %s, since a year of two digits is from %d to %d",
			 reading->iso, FIRST_SHORT_YEAR, FIRST_SHORT_YEAR + 99);
	reader_warn_once(reader, field, WARNING_CENTURY, date->text, text);
}

/* The server reads the date as it always has, and refuses it if it is not in its order. */
static void
warn_of_server_reading(Reader *reader, Field *field, const Written *date)
{
	Reading reading = read_in_order(date, reader->server_order);
	Choices choices = choices_of(date);
	char text[400];

	if (reading.iso[0] == '\0')
		return;
	if (choices.count == 1)
	{
		warn_of_century(reader, field, date, &reading);
		return;
	}
	snprintf(text, sizeof(text),
			 "is ambiguous, and is read as %s by the server's DateStyle; it is %s", reading.iso,
			 choices.list);
	reader_warn_once(reader, field, WARNING_DATE_ORDER, date->text, text);
}

static bool
refuse_date(Reader *reader, const Field *field, const Written *date)
{
	DateOrder order = reader->options.date_order;
	Choices choices = choices_of(date);
	Excerpt shown = excerpt_of(date->text);

	if (choices.count == 0)
		return reader_refuse(reader, "field \"%s\": \"%s\" is not a date, whatever --date-order is",
							 field->name, shown.text);
	if (order == DATE_ORDER_NONE)
		return reader_refuse(reader, "field \"%s\": the date \"%s\" is ambiguous; it is %s",
							 field->name, shown.text, choices.list);
	return reader_refuse(reader, "field \"%s\": \"%s\" is not a date in the order %s; it is %s",
						 field->name, shown.text, order_names[order], choices.list);
}

static bool
add_date(Reader *reader, Field *field, const Written *date, Buffer *out)
{
	DateOrder order = reader->options.date_order;
	Reading reading = {0};

	if (order != DATE_ORDER_NONE)
		reading = read_in_order(date, order);
	else if (reader->options.format == FORMAT_CSV)
	{
		Choices choices = choices_of(date);

		if (choices.count == 1)
			reading = choices.first;
	}
	else
	{
		warn_of_server_reading(reader, field, date);
		buffer_add(out, date->text);
		return true;
	}

	if (reading.iso[0] == '\0')
		return refuse_date(reader, field, date);
	warn_of_century(reader, field, date, &reading);
	buffer_add_text(out, reading.iso);
	return true;
}

/*
 * The server reads some plain numbers as dates that nobody means: a spreadsheet's 46115.125 is a
 * day of the year 46115, and 030426 is always in 2003. Only YYYYMMDD is safe.
 */
static bool
is_plain_number(Span value)
{
	const char *at = value.start;

	while (is_digit(at, value.end))
		at++;
	if (at - value.start < 5 || at - value.start == 8)
		return false;
	at += is_one_of(at, value.end, ".,");
	while (is_digit(at, value.end))
		at++;
	return at == value.end || *at == ' ';
}

/* Does an offset from UTC other than zero follow the time? */
static bool
has_offset(Span value)
{
	const char *at = memchr(value.start, ':', span_length(value));

	while (at != NULL && is_one_of(at, value.end, "0123456789:. "))
		at++;
	if (at == NULL || !is_one_of(at++, value.end, "+-"))
		return false;
	while (is_one_of(at, value.end, "0:"))
		at++;
	return is_digit(at, value.end);
}

/*
 * PostgreSQL skips punctuation before a date, such as the apostrophe that marks text in a
 * spreadsheet. The signs that are left out here belong to a time or an offset.
 */
static bool
may_start_date(Span value, const char *at)
{
	return at == value.start ||
		   (!isalnum((unsigned char) at[-1]) && !is_one_of(at - 1, value.end, "+-.:"));
}

bool
dates_settle(Reader *reader, Field *field, Span value, Buffer *out)
{
	static const char number[] = "is a plain number; write the date as YYYY-MM-DD";
	const char *copied = value.start;
	Written date;

	if (is_plain_number(value))
	{
		if (reader->options.format == FORMAT_CSV)
			return reader_refuse(reader, "field \"%s\": \"%s\" %s", field->name,
								 excerpt_of(value).text, number);
		reader_warn_once(reader, field, WARNING_DATE_ORDER, value, number);
	}
	if (field->kind == FIELD_TIMESTAMP && has_offset(value))
		reader_warn_once(reader, field, WARNING_ZONE, value,
						 "loses its offset, since the field has no time zone");

	for (const char *at = value.start; at < value.end; at++)
	{
		if (!may_start_date(value, at) || !take_date(at, value.end, &date))
			continue;
		at = date.text.end - 1;
		if (has_evident_order(&date))
			continue;
		buffer_add(out, (Span){copied, date.text.start});
		copied = date.text.end;
		if (!add_date(reader, field, &date, out))
			return false;
	}
	buffer_add(out, (Span){copied, value.end});
	return true;
}
