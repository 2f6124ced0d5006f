#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "cli/enqueue/numbers.h"

/* No integer field holds more digits. */
#define MAX_INTEGER_DIGITS 19

/* From this many digits on, a spreadsheet saves an integer rounded, as in 1.23457E+11. */
#define ROUNDED_INTEGER_DIGITS 12

typedef struct Numeral
{
	bool is_negative;
	Span whole; /* with its separators */
	const char *separator;
	Span fraction;
	bool has_mark;
	Span exponent; /* with its sign */
} Numeral;

static bool
take(Span *rest, const char *text)
{
	size_t length = strlen(text);

	if (span_length(*rest) < length || memcmp(rest->start, text, length) != 0)
		return false;
	rest->start += length;
	return true;
}

static size_t
take_digits(Span *rest)
{
	const char *start = rest->start;

	while (rest->start < rest->end && isdigit((unsigned char) *rest->start))
		rest->start++;
	return (size_t) (rest->start - start);
}

/* The last group has three digits. Those before it may have two, as in India. */
static bool
take_whole(Span *rest, const char *other_mark, Numeral *numeral)
{
	const char *const separators[] = {other_mark, " ", "'", "\u00A0", "\u2009", "\u202F", "\u2019"};

	numeral->whole.start = rest->start;

	size_t digits = take_digits(rest);

	for (size_t i = 0; i < sizeof(separators) / sizeof(separators[0]); i++)
	{
		if (digits == 0 || !take(rest, separators[i]))
			continue;
		if (digits > 3 || numeral->whole.start[0] == '0')
			return false;
		numeral->separator = separators[i];
		do
			digits = take_digits(rest);
		while ((digits == 2 || digits == 3) && take(rest, separators[i]));
		if (digits != 3 || !isdigit((unsigned char) rest->start[-1]))
			return false;
		break;
	}
	numeral->whole.end = rest->start;
	return true;
}

static bool
parse(Span rest, bool has_decimal_comma, bool is_money, Numeral *numeral)
{
	*numeral = (Numeral){.is_negative = take(&rest, "-") || take(&rest, "\u2212")};
	if (!numeral->is_negative)
		(void) take(&rest, "+");
	if (is_money)
		(void) take(&rest, "$");
	if (!take_whole(&rest, has_decimal_comma ? "." : ",", numeral))
		return false;

	numeral->has_mark = take(&rest, has_decimal_comma ? "," : ".");
	numeral->fraction.start = rest.start;
	(void) take_digits(&rest);
	numeral->fraction.end = rest.start;
	if (span_length(numeral->whole) + span_length(numeral->fraction) == 0)
		return false;

	bool has_exponent = numeral->separator == NULL && (take(&rest, "e") || take(&rest, "E"));

	numeral->exponent = rest;
	if (has_exponent && !take(&rest, "-"))
		(void) take(&rest, "+");
	return (!has_exponent || take_digits(&rest) > 0) && span_length(rest) == 0;
}

/* Adds the digits, without separators, and without zeros at the start of the number. */
static void
add_digits(Buffer *out, size_t number_start, Span digits)
{
	for (const char *at = digits.start; at < digits.end; at++)
	{
		if (isdigit((unsigned char) *at) && (*at != '0' || out->length > number_start))
			buffer_add(out, (Span){at, at + 1});
	}
}

/* Saturates, far beyond what any field holds. */
static long
exponent_of(const Numeral *numeral)
{
	Span rest = numeral->exponent;
	bool is_negative = take(&rest, "-");
	long value = 0;

	for ((void) take(&rest, "+"); rest.start < rest.end && value < 100000000; rest.start++)
		value = 10 * value + (*rest.start - '0');
	return is_negative ? -value : value;
}

/* Returns what is wrong with the number as an integer, or NULL. */
static const char *
add_integer(const Numeral *numeral, Buffer *out)
{
	long zeros = exponent_of(numeral) - (long) span_length(numeral->fraction);
	size_t start = out->length;

	add_digits(out, start, numeral->whole);
	add_digits(out, start, numeral->fraction);
	if (out->length == start)
	{
		buffer_add_text(out, "0");
		return NULL;
	}
	for (; zeros < 0; zeros++)
	{
		if (out->text[out->length - 1] != '0')
			return "is not a whole number";
		buffer_set_length(out, out->length - 1);
	}

	long digits = (long) (out->length - start) + zeros;

	if (digits > MAX_INTEGER_DIGITS)
		return "is out of range";
	if (zeros > 0 && digits >= ROUNDED_INTEGER_DIGITS)
		return "may have lost digits in a spreadsheet; save it in full";
	while (zeros-- > 0)
		buffer_add_text(out, "0");
	return NULL;
}

static void
add_decimal(const Numeral *numeral, Buffer *out)
{
	size_t start = out->length;

	add_digits(out, start, numeral->whole);
	if (out->length == start)
		buffer_add_text(out, "0");
	buffer_add_text(out, span_length(numeral->fraction) > 0 ? "." : "");
	buffer_add(out, numeral->fraction);
	buffer_add_text(out, span_length(numeral->exponent) > 0 ? "e" : "");
	buffer_add(out, numeral->exponent);
}

/* Without the zeros at its end. */
static long
decimals_of(const Numeral *numeral)
{
	Span fraction = numeral->fraction;

	while (fraction.end > fraction.start && fraction.end[-1] == '0')
		fraction.end--;
	return (long) span_length(fraction) - exponent_of(numeral);
}

static void
note_doubt(Reader *reader, DoubtKind kind, const Field *field, Span value)
{
	static const char *const remedies[] = {
		[DOUBT_COMMA] = "if the comma is the decimal mark, give --decimal-comma, and else save the "
						"numbers without thousands separators",
		[DOUBT_UNFIT_POINT] = "if the point separates thousands, give --decimal-comma, and else "
							  "write no more decimals than the field has",
		[DOUBT_POINT] = "it is read with a decimal point; if that separates thousands, give "
						"--decimal-comma"};
	Doubt *doubt = &reader->doubts[kind];

	if (doubt->is_settled || doubt->place.line != 0)
		return;
	doubt->place = reader->place;
	snprintf(doubt->text, sizeof(doubt->text), "field \"%s\": the number \"%s\" is ambiguous; %s",
			 field->name, excerpt_of(value).text, remedies[kind]);
}

/* For a number that has been read with a decimal point. */
static void
weigh(Reader *reader, const Field *field, Span value, const Numeral *numeral,
	  bool has_other_reading)
{
	bool has_commas = numeral->separator != NULL && numeral->separator[0] == ',';
	char delimiter = reader->options.delimiter;

	if (!has_commas && !numeral->has_mark)
		return;
	if (!has_other_reading)
	{
		reader->doubts[DOUBT_COMMA].is_settled |= has_commas;
		reader->doubts[DOUBT_UNFIT_POINT].is_settled = reader->doubts[DOUBT_POINT].is_settled =
			true;
	}
	else if (has_commas)
		note_doubt(reader, DOUBT_COMMA, field, value);
	else if (field->kind == FIELD_INTEGER || field->scale < 3)
		note_doubt(reader, DOUBT_UNFIT_POINT, field, value);
	else if (delimiter != '\0' && delimiter != ',')
		note_doubt(reader, DOUBT_POINT, field, value);
}

static bool
is_special(Span value)
{
	static const char *const words[] = {"nan",		"inf",		 "+inf",	 "-inf",
										"infinity", "+infinity", "-infinity"};

	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++)
	{
		if (span_length(value) == strlen(words[i]) &&
			strncasecmp(value.start, words[i], span_length(value)) == 0)
			return true;
	}
	return false;
}

static bool
refuse_number(Reader *reader, const Field *field, Span value, const char *fault, bool is_mark_wrong)
{
	const char *remedy = reader->options.has_decimal_comma
							 ? "; if its decimal mark is a point, leave out --decimal-comma"
							 : "; if the file's decimal mark is a comma, give --decimal-comma";

	return reader_refuse(reader, "field \"%s\": \"%s\" %s%s", field->name, excerpt_of(value).text,
						 fault, is_mark_wrong ? remedy : "");
}

bool
numbers_read(Reader *reader, Field *field, Span value, Buffer *out)
{
	bool has_decimal_comma = reader->options.has_decimal_comma;
	bool is_money = field->kind == FIELD_MONEY;
	Numeral numeral;
	Numeral other;
	bool has_other_reading = parse(value, !has_decimal_comma, is_money, &other);

	if (!parse(value, has_decimal_comma, is_money, &numeral))
		return field->kind == FIELD_DECIMAL && is_special(value)
				   ? buffer_add_json_string(out, value)
				   : refuse_number(reader, field, value, "is not a number", has_other_reading);
	if (!has_decimal_comma)
		weigh(reader, field, value, &numeral, has_other_reading);

	buffer_add_text(out, numeral.is_negative ? "-" : "");
	if (field->kind == FIELD_INTEGER)
	{
		const char *fault = add_integer(&numeral, out);

		return fault == NULL ||
			   refuse_number(reader, field, value, fault, has_other_reading && numeral.has_mark);
	}
	add_decimal(&numeral, out);
	if (decimals_of(&numeral) > field->scale && decimals_of(&numeral) > 0)
		reader_warn_once(reader, field, WARNING_ROUNDING, value,
						 "has more decimals than the field keeps");
	return true;
}

bool
numbers_settle_interval(Reader *reader, Field *field, Span value, Buffer *out)
{
	static const char doubt[] = "has a comma between digits, which the server takes for a space; "
								"if it is a decimal mark, give --decimal-comma";
	size_t start = out->length;

	buffer_add(out, value);
	for (size_t i = start + 1; i + 1 < out->length; i++)
	{
		char *at = out->text + i;

		if (*at != ',' || !isdigit((unsigned char) at[-1]) || !isdigit((unsigned char) at[1]))
			continue;
		if (reader->options.has_decimal_comma)
			*at = '.';
		else if (reader->options.format == FORMAT_CSV)
			return reader_refuse(reader, "field \"%s\": \"%s\" %s", field->name,
								 excerpt_of(value).text, doubt);
		else
			reader_warn_once(reader, field, WARNING_COMMA, value, doubt);
	}
	return true;
}

bool
numbers_finish(Reader *reader)
{
	for (DoubtKind kind = 0; kind < DOUBT_KINDS; kind++)
	{
		const Doubt *doubt = &reader->doubts[kind];

		if (doubt->is_settled || doubt->place.line == 0)
			continue;
		reader->place = doubt->place;
		if (kind != DOUBT_POINT)
			return reader_refuse(reader, "%s", doubt->text);
		reader_warn(reader, "%s", doubt->text);
	}
	return true;
}
