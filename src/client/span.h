/*
 * Finds where JSON values begin and end, without reading them. A parser would round a body's
 * numbers, or refuse them. Nothing here recurses, so nesting has no limit.
 */
#ifndef DBQUEUE_CLIENT_SPAN_H
#define DBQUEUE_CLIENT_SPAN_H

#include <stdbool.h>
#include <stddef.h>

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

/* Narrows an object or array to what is between its brackets. False if it is something else. */
extern bool span_enter(Span *span, char opening);

/* These take the next item off the inside. They return 1, 0 at its end, or -1 if it is malformed.
 */
extern int span_next_element(Span *inside, Span *value);
extern int span_next_member(Span *inside, Span *key, Span *value);

/* Finds a member of an object. The key must need no escapes. */
extern bool span_find(Span object, const char *key, Span *value);

#endif
