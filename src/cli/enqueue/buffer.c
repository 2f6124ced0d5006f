#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/enqueue/buffer.h"
#include "cli/report.h"

void *
require_memory(void *allocated)
{
	if (allocated != NULL)
		return allocated;
	report("out of memory; nothing was enqueued");
	exit(EXIT_FAILED);
}

char *
buffer_reserve(Buffer *buffer, size_t more)
{
	size_t needed = buffer->length + more + 1;

	if (needed > buffer->capacity)
	{
		buffer->capacity = needed + needed / 2;
		buffer->text = require_memory(realloc(buffer->text, buffer->capacity));
		buffer->text[buffer->length] = '\0';
	}
	return buffer->text + buffer->length;
}

void
buffer_set_length(Buffer *buffer, size_t length)
{
	(void) buffer_reserve(buffer, 0);
	buffer->length = length;
	buffer->text[length] = '\0';
}

void
buffer_add(Buffer *buffer, Span text)
{
	memcpy(buffer_reserve(buffer, span_length(text)), text.start, span_length(text));
	buffer_set_length(buffer, buffer->length + span_length(text));
}

void
buffer_add_text(Buffer *buffer, const char *text)
{
	buffer_add(buffer, span_of(text));
}

void
buffer_add_zero(Buffer *buffer)
{
	(void) buffer_reserve(buffer, 1);
	buffer_set_length(buffer, buffer->length + 1);
}

void
buffer_printf(Buffer *buffer, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	buffer_add_text(buffer, require_memory(text));
	free(text);
}

static int
add_dumped(const char *text, size_t length, void *buffer)
{
	buffer_add(buffer, (Span){text, text + length});
	return 0;
}

bool
buffer_add_json_string(Buffer *buffer, Span text)
{
	json_t *string = json_stringn(text.start, span_length(text));
	bool is_added =
		string != NULL && json_dump_callback(string, add_dumped, buffer, JSON_ENCODE_ANY) == 0;

	json_decref(string);
	return is_added;
}

void
buffer_free(Buffer *buffer)
{
	free(buffer->text);
	*buffer = (Buffer){0};
}
