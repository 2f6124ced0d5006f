/* Text that grows. If memory runs out the command exits, and the server rolls back. */
#ifndef DBQUEUE_CLI_BUFFER_H
#define DBQUEUE_CLI_BUFFER_H

#include <string.h>

#include "client/span.h"

/* All zero is empty. After any call below but buffer_free, `text` ends with a zero byte. */
typedef struct Buffer
{
	char *text;
	size_t length;
	size_t capacity;
} Buffer;

/* Makes room for that many more bytes, and returns where they go. */
extern char *buffer_reserve(Buffer *buffer, size_t more);

/* Shortens the text, or lengthens it over bytes that have been written into the reserved room. */
extern void buffer_set_length(Buffer *buffer, size_t length);

extern void buffer_add(Buffer *buffer, Span text);
extern void buffer_add_text(Buffer *buffer, const char *text);
extern void buffer_add_zero(Buffer *buffer); /* to end one of several texts */
extern void buffer_printf(Buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Adds the text as a JSON string. Returns false if it is not UTF-8. */
extern bool buffer_add_json_string(Buffer *buffer, Span text);

extern void buffer_free(Buffer *buffer);

/* Returns its argument, or exits if that is NULL. */
extern void *require_memory(void *allocated);

static inline Span
span_of(const char *text)
{
	return (Span){text, text + strlen(text)};
}

static inline Span
buffer_span(const Buffer *buffer)
{
	return (Span){buffer->text, buffer->text + buffer->length};
}

#endif
