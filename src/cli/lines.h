/*
 * Reads lines of text in the forms that editors save. The input is UTF-8, or UTF-16 with a
 * byte-order mark. A line ends with LF, CRLF, CR or the end of the input. Blank lines are counted
 * and skipped.
 */
#ifndef DBQUEUE_CLI_LINES_H
#define DBQUEUE_CLI_LINES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef enum LineEncoding
{
	LINES_UTF8,
	LINES_UTF16_LITTLE,
	LINES_UTF16_BIG
} LineEncoding;

/* To start, set `stream` and leave the rest zero. */
typedef struct LineReader
{
	FILE *stream;
	int64_t number;		 /* of the line last read, from 1 */
	const char *problem; /* what is wrong with that line, or NULL */

	LineEncoding encoding;
	bool follows_cr; /* the last character was CR, so an LF now ends no further line */
	bool is_at_end;
	char *text;
	size_t length;
	size_t capacity;
} LineReader;

/* Returns a line in UTF-8, valid until the next call, or NULL at the end or with `problem` set. */
extern const char *lines_next(LineReader *reader);

extern void lines_free(LineReader *reader);

#endif
