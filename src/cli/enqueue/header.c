#include <jansson.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <wchar.h>
#include <wctype.h>

#include "cli/enqueue/header.h"

/* The name in lower case, without spaces, hyphens and underscores: "Order No" is order_no. */
static void
fold(const char *name, Buffer *folded)
{
	static locale_t unicode;
	mbstate_t state = {0};

	if (unicode == NULL)
		unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	locale_t previous = uselocale(unicode);

	buffer_set_length(folded, 0);
	while (*name != '\0')
	{
		wchar_t character;
		size_t length = mbrtowc(&character, name, strnlen(name, MB_LEN_MAX), &state);

		if (length > MB_LEN_MAX)
		{
			character = (unsigned char) *name;
			length = 1;
			state = (mbstate_t){0};
		}
		if (!iswspace(character) && wcschr(L"_-\u00A0", character) == NULL)
			buffer_printf(folded, "%x ", (unsigned) towlower(character));
		name += length;
	}
	uselocale(previous);
}

static bool
refuse_unknown(Reader *reader, const char *heading)
{
	size_t stem = strcspn(heading, "./[");
	const char *outer = NULL;
	Buffer names = {0};

	for (int i = 0; i < reader->fields.count; i++)
	{
		const Field *field = &reader->fields.items[i];

		buffer_printf(&names, "%s%s", i > 0 ? ", " : "", field->name);
		if ((field->kind == FIELD_JSON || field->is_array) && strlen(field->name) == stem &&
			strncasecmp(field->name, heading, stem) == 0)
			outer = field->name;
	}
	if (outer != NULL)
		reader_refuse(
			reader,
			"the column \"%s\" is a part of the field \"%s\"; give the whole field in one "
			"column, as JSON",
			excerpt_of(span_of(heading)).text, outer);
	else
		reader_refuse(reader,
					  "the message type has no field \"%s\"; the first row must be the header, and "
					  "name only these: %s",
					  excerpt_of(span_of(heading)).text, names.text);
	buffer_free(&names);
	return false;
}

/* A field that is spelled exactly so wins, since two fields may differ only in case. */
static bool
find_field(Reader *reader, Column *column)
{
	Buffer heading = {0};
	Buffer name = {0};
	const Field *rival = NULL;

	fold(column->heading, &heading);
	for (int i = 0; i < reader->fields.count; i++)
	{
		Field *field = &reader->fields.items[i];

		if (strcmp(field->name, column->heading) == 0)
		{
			column->field = field;
			rival = NULL;
			break;
		}
		fold(field->name, &name);
		if (strcmp(name.text, heading.text) == 0)
		{
			rival = column->field;
			column->field = field;
		}
	}
	buffer_free(&heading);
	buffer_free(&name);

	if (rival != NULL)
		return reader_refuse(reader, "the column \"%s\" could be the field \"%s\" or \"%s\"",
							 excerpt_of(span_of(column->heading)).text, rival->name,
							 column->field->name);
	return column->field != NULL || refuse_unknown(reader, column->heading);
}

/* `seen` has the number of the column that each field has been found in. */
static bool
match_column(Reader *reader, Column *column, size_t number, json_t *seen)
{
	if (reader->fields.count > 0 && !find_field(reader, column))
		return false;

	const char *name = column->field != NULL ? column->field->name : column->heading;
	json_int_t earlier = json_integer_value(json_object_get(seen, name));

	if (earlier != 0)
		return reader_refuse(reader,
							 "the header has the field \"%s\" twice, in columns %lld and %zu; "
							 "rename or remove the duplicate",
							 excerpt_of(span_of(name)).text, (long long) earlier, number);
	json_object_set_new_nocheck(seen, name, json_integer((json_int_t) number));
	return buffer_add_json_string(&column->key, span_of(name)) ||
		   reader_refuse(reader, "the header is not UTF-8");
}

bool
header_match(Reader *reader, Column *columns, size_t count)
{
	json_t *seen = require_memory(json_object());
	const char *number = NULL;
	bool is_matched = true;

	for (size_t i = 0; is_matched && i < count; i++)
	{
		const char *heading = columns[i].heading;

		if (heading[0] == '\0')
			continue;
		is_matched = match_column(reader, &columns[i], i + 1, seen);
		if (columns[i].field == NULL && heading[strspn(heading, "0123456789+-.,/: ")] == '\0')
			number = heading;
	}
	json_decref(seen);

	/* With no fields to match, nothing else would show that the header is missing. */
	if (is_matched && number != NULL)
		reader_warn(reader, "this row is taken as the header, though \"%s\" looks like a value",
					excerpt_of(span_of(number)).text);
	return is_matched;
}
