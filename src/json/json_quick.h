/*
 * A parser for the commonest JSON. It is several times as fast as jsonb_in, which copies strings
 * byte by byte.
 */
#ifndef DBQUEUE_JSON_QUICK_H
#define DBQUEUE_JSON_QUICK_H

#include "utils/jsonb.h"

/*
 * The same result as jsonb_in. NULL for text that is malformed, or has escapes, exponents or deep
 * nesting, or is not an object or an array.
 */
extern Jsonb *json_quick_parse(const char *text);

#endif
