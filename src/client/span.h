/*
 * Finds where JSON values begin and end, without parsing them. A parser would round a body's
 * numbers, or refuse them. Nothing here recurses, so values may be nested to any depth.
 */
#ifndef DBQUEUE_CLIENT_SPAN_H
#define DBQUEUE_CLIENT_SPAN_H

#include <stdbool.h>
#include <stddef.h>

/* A piece of someone else's text. `end` points just past it, and there is no terminator. */
typedef struct Span
{
	const char *start;
	const char *end;
} Span;

static inline size_t
span_length(Span span)
{
	return (size_t) (span.end - span.start);
}

extern bool span_equals(Span span, const char *text);

/*
 * Narrows the span to what is between its brackets. `opening` is '{' or '['. Returns false if the
 * span is not that kind of value.
 */
extern bool span_enter(Span *span, char opening);

/*
 * Each of these removes the next item from the front of a span that span_enter has narrowed. It
 * returns 1, or 0 if no item is left, or -1 if the text is malformed.
 */
extern int span_next_element(Span *inside, Span *value);
extern int span_next_member(Span *inside, Span *key, Span *value);

/* Finds a member of an object. The key must need no escapes. */
extern bool span_find(Span object, const char *key, Span *value);

#endif
