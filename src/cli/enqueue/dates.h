/*
 * Finds the dates in a value, and settles their order. A date that starts with a four-digit year,
 * or has such a year and a month's name, has only one reading, and is left to the server.
 *
 *    --date-order   CSV                                JSON
 *    given          read in that order, or refused     the same
 *    not given      refused unless it has one reading  left to the server's DateStyle, with a
 *                                                      warning if it has several
 */
#ifndef DBQUEUE_CLI_DATES_H
#define DBQUEUE_CLI_DATES_H

#include "cli/enqueue/reader.h"

/*
 * Adds the value to `out`, with the dates that it has settled as YYYY-MM-DD. The value may be a
 * range or an array literal. Returns false if it refuses one.
 */
extern bool dates_settle(Reader *reader, Field *field, Span value, Buffer *out);

#endif
