/* What the readers of all formats share: their messages. */
#include <stdarg.h>
#include <stdio.h>

#include "cli/enqueue/reader.h"

void
reader_free(Reader *reader)
{
	input_close(&reader->input);
	buffer_free(&reader->body);
	buffer_free(&reader->scratch);
}

bool
reader_refuse(Reader *reader, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reader->problem, sizeof(reader->problem), format, arguments);
	va_end(arguments);
	return false;
}

bool
reader_check_input(Reader *reader, const char *unit)
{
	const Input *input = &reader->input;

	if (input->is_too_long)
		return reader_refuse(reader, "the %s is longer than %zu MB", unit, input->limit >> 20);
	if (input->problem == NULL)
		return true;
	reader->place = (Place){.line = input_line_at(input, span_length(input_window(input)))};
	return reader_refuse(reader, "%s", input->problem);
}

void
reader_warn(Reader *reader, const char *format, ...)
{
	char warning[sizeof(reader->problem)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(warning, sizeof(warning), format, arguments);
	va_end(arguments);
	reader->warn(reader, warning);
}

void
reader_warn_once(Reader *reader, Field *field, Warning warning, Span value, const char *is)
{
	if ((field->warned & 1U << warning) != 0)
		return;
	field->warned |= 1U << warning;
	reader_warn(reader, "field \"%s\": \"%s\" %s (not repeated for this field)", field->name,
				excerpt_of(value).text, is);
}

Excerpt
excerpt_of(Span text)
{
	Excerpt excerpt = {0};
	size_t room = sizeof(excerpt.text) - sizeof("...");
	size_t length = span_length(text) < room ? span_length(text) : room;

	while (length > 0 && length < span_length(text) && (text.start[length] & 0xC0) == 0x80)
		length--;
	for (size_t i = 0; i < length; i++)
	{
		excerpt.text[i] = text.start[i];
		if ((unsigned char) text.start[i] < ' ' || text.start[i] == 0x7F)
			excerpt.text[i] = text.start[i] == '\t' ? ' ' : '?';
	}
	if (length < span_length(text))
		memcpy(excerpt.text + length, "...", sizeof("..."));
	return excerpt;
}

static size_t
count_unquoted(Span line, char wanted)
{
	bool is_quoted = false;
	size_t count = 0;

	for (const char *at = line.start; at < line.end; at++)
	{
		is_quoted ^= *at == '"';
		count += !is_quoted && *at == wanted;
	}
	return count;
}

const char *
likelier_delimiter(Span line, char delimiter, bool is_chosen)
{
	static const char usual[] = "|,;\t";
	static const char *const flags[] = {"--delimiter '|'", "--delimiter ','", "--delimiter ';'",
										"--delimiter tab"};
	size_t most = count_unquoted(line, delimiter);
	const char *flag = NULL;

	if (is_chosen && most > 0)
		return NULL;
	for (size_t i = 0; usual[i] != '\0'; i++)
	{
		size_t count = count_unquoted(line, usual[i]);

		if (usual[i] != delimiter && count > 0 && count >= most)
		{
			most = count;
			flag = flags[i];
		}
	}
	return flag;
}
