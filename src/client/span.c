/* Splits JSON text into its items by following strings and brackets. */
#include <string.h>

#include "client/span.h"

static bool
is_space(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static Span
trimmed(Span span)
{
	while (span.start < span.end && is_space(span.start[0]))
		span.start++;
	while (span.start < span.end && is_space(span.end[-1]))
		span.end--;
	return span;
}

/* Takes what comes before the next `separator` that is outside all strings and brackets. */
static int
take_until(Span *inside, char separator, Span *item)
{
	const char *at = inside->start;
	bool is_in_string = false;
	size_t depth = 0;

	for (; at < inside->end && (is_in_string || depth > 0 || *at != separator); at++)
	{
		if (*at == '"')
			is_in_string = !is_in_string;
		else if (is_in_string)
			at += *at == '\\' && at + 1 < inside->end;
		else if (*at == '{' || *at == '[')
			depth++;
		else if ((*at == '}' || *at == ']') && depth-- == 0)
			return -1;
	}
	*item = trimmed((Span){inside->start, at});
	inside->start = at < inside->end ? at + 1 : at;
	return is_in_string || depth > 0 || span_length(*item) == 0 ? -1 : 1;
}

bool
span_equals(Span span, const char *text)
{
	return span_length(span) == strlen(text) && memcmp(span.start, text, span_length(span)) == 0;
}

bool
span_enter(Span *span, char opening)
{
	Span value = trimmed(*span);

	if (span_length(value) < 2 || value.start[0] != opening ||
		value.end[-1] != (opening == '{' ? '}' : ']'))
		return false;
	*span = trimmed((Span){value.start + 1, value.end - 1});
	return true;
}

int
span_next_element(Span *inside, Span *value)
{
	return span_length(*inside) == 0 ? 0 : take_until(inside, ',', value);
}

int
span_next_member(Span *inside, Span *key, Span *value)
{
	if (span_length(*inside) == 0)
		return 0;
	if (take_until(inside, ':', key) < 0 || span_length(*key) < 2 || key->start[0] != '"')
		return -1;
	key->start++;
	key->end--;
	return take_until(inside, ',', value);
}

bool
span_find(Span object, const char *key, Span *value)
{
	Span found;

	if (!span_enter(&object, '{'))
		return false;
	while (span_next_member(&object, &found, value) > 0)
	{
		if (span_equals(found, key))
			return true;
	}
	return false;
}
