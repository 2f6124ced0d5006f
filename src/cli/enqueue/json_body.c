#include <ctype.h>

#include "cli/enqueue/dates.h"
#include "cli/enqueue/json_body.h"
#include "cli/enqueue/numbers.h"

/* The server refuses an array of more. */
#define MAX_DIMENSIONS 6

static bool
needs_settling(const Reader *reader, const Field *field)
{
	return field_is_date(field) || field_is_interval(field) || field->kind == FIELD_MONEY ||
		   (field_is_number(field) && reader->options.has_decimal_comma);
}

/* In money, the server may drop a comma wherever it stands, and so read 12,5 as 125. */
static void
warn_of_comma(Reader *reader, Field *field, const char *text)
{
	const char *comma = strrchr(text, ',');

	if (comma != NULL && strchr(comma, '.') == NULL)
		reader_warn_once(
			reader, field, WARNING_COMMA, span_of(text),
			"is read by the server's lc_monetary; if the comma is a decimal mark, give "
			"--decimal-comma");
}

static bool
add_string(Reader *reader, Field *field, Span value)
{
	json_t *string = json_loadb(value.start, span_length(value), JSON_DECODE_ANY, NULL);
	const char *text = json_string_value(string);
	Buffer *settled = &reader->scratch;
	bool is_read = true;

	buffer_set_length(settled, 0);
	if (text == NULL || (field->is_array && field_is_number(field) && text[0] == '{'))
		buffer_add(&reader->body, value);
	else if (field_is_date(field) || field_is_interval(field))
	{
		is_read = field_is_date(field)
					  ? dates_settle(reader, field, span_of(text), settled)
					  : numbers_settle_interval(reader, field, span_of(text), settled);
		if (is_read && span_equals(buffer_span(settled), text))
			buffer_add(&reader->body, value);
		else if (is_read)
			(void) buffer_add_json_string(&reader->body, buffer_span(settled));
	}
	else if (reader->options.has_decimal_comma)
		is_read = numbers_read(reader, field, span_of(text), &reader->body);
	else
	{
		warn_of_comma(reader, field, text);
		buffer_add(&reader->body, value);
	}
	json_decref(string);
	return is_read;
}

static bool
add_value(Reader *reader, Field *field, Span value, int depth)
{
	const char *copied = value.start;
	Span inside = value;
	Span element;

	if (value.start[0] == '"')
		return add_string(reader, field, value);

	/* A number has no order to settle, but it gets the warning that its digits would get. */
	if (field_is_date(field) && isdigit((unsigned char) value.start[0]) &&
		!dates_settle(reader, field, value, &reader->scratch))
		return false;
	buffer_set_length(&reader->scratch, 0);

	if (depth < MAX_DIMENSIONS && span_enter(&inside, '['))
	{
		while (span_next_element(&inside, &element) > 0)
		{
			buffer_add(&reader->body, (Span){copied, element.start});
			copied = element.end;
			if (!add_value(reader, field, element, depth + 1))
				return false;
		}
	}
	buffer_add(&reader->body, (Span){copied, value.end});
	return true;
}

bool
json_body_add_value(Reader *reader, Field *field, Span value)
{
	if (needs_settling(reader, field))
		return add_value(reader, field, value, 0);
	buffer_add(&reader->body, value);
	return true;
}

/* The key lies between its quotes. */
static Field *
field_to_settle(Reader *reader, Span key)
{
	json_t *unescaped =
		memchr(key.start, '\\', span_length(key)) == NULL
			? NULL
			: json_loadb(key.start - 1, span_length(key) + 2, JSON_DECODE_ANY, NULL);
	Field *found = NULL;

	if (json_is_string(unescaped))
		key = span_of(json_string_value(unescaped));
	for (int i = 0; found == NULL && i < reader->fields.count; i++)
	{
		Field *field = &reader->fields.items[i];

		if (needs_settling(reader, field) && span_equals(key, field->name))
			found = field;
	}
	json_decref(unescaped);
	return found;
}

bool
json_body_send(Reader *reader, Span body)
{
	const char *copied = body.start;
	bool has_work = false;
	Span inside = body;
	Span key;
	Span value;

	for (int i = 0; i < reader->fields.count; i++)
		has_work |= needs_settling(reader, &reader->fields.items[i]);
	if (!has_work || !span_enter(&inside, '{'))
		return reader->send(reader, body);

	buffer_set_length(&reader->body, 0);
	while (span_next_member(&inside, &key, &value) > 0)
	{
		Field *field = field_to_settle(reader, key);

		if (field == NULL)
			continue;
		buffer_add(&reader->body, (Span){copied, value.start});
		copied = value.end;
		if (!json_body_add_value(reader, field, value))
			return false;
	}
	buffer_add(&reader->body, (Span){copied, body.end});
	return reader->send(reader, buffer_span(&reader->body));
}
