/*
 * Quotes text for SQL, for the places where a parameter cannot stand. The text must be UTF-8, in
 * which no other character contains the byte of a quote or a backslash.
 */
#ifndef DBQUEUE_CLIENT_QUOTE_H
#define DBQUEUE_CLIENT_QUOTE_H

#include <stdio.h>

extern void quote_name(FILE *out, const char *name);

/* Writes a string constant that means the same whatever standard_conforming_strings is. */
extern void quote_text(FILE *out, const char *text);

/*
 * Returns the text form of an array, such as {"a",NULL}, to be sent as a parameter. The caller
 * frees it. The result is NULL if memory runs out.
 */
extern char *quote_array(const char *const *elements, size_t count);

#endif
