/*
 * Reads numbers as people write them, digit for digit. The decimal mark is a point, or a comma with
 * --decimal-comma. Thousands may be grouped by the other mark, a space or an apostrophe.
 *
 * Without the flag, 1,234 and 1.234 are what a file that needs it would have too. Nothing commits
 * before the input ends, so such a number is read with a decimal point for now, and noted as a
 * doubt. Any number of the file may then settle it:
 *
 *    doubt                                      settled by                     if it is not
 *    1,234                                      1,234.5 or 1,234,567           refused
 *    1.234 in a field with fewer decimals       those, or any such as 39.95    refused
 *    1.234 in a file not delimited by commas    the same                       a warning
 */
#ifndef DBQUEUE_CLI_NUMBERS_H
#define DBQUEUE_CLI_NUMBERS_H

#include "cli/enqueue/reader.h"

/* Adds the value to `out` as JSON. Returns false if it refuses it. */
extern bool numbers_read(Reader *reader, Field *field, Span value, Buffer *out);

/*
 * Adds an interval's text to `out`, with decimal points. The server would take a comma for a space,
 * and so read "1,5 hours" as 1 day and 5 hours. Returns false if it refuses the value.
 */
extern bool numbers_settle_interval(Reader *reader, Field *field, Span value, Buffer *out);

/* At the end of the input, deals with the doubts that are left. */
extern bool numbers_finish(Reader *reader);

#endif
