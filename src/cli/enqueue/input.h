/*
 * A window onto the input, as UTF-8. The input is UTF-8, or UTF-16 with a byte-order mark. A line
 * ends with LF, CRLF, CR or the end of the input.
 *
 * A reader widens the window until it holds one whole line or element, and then consumes that. So
 * memory follows the largest of those, and not the length of the input.
 */
#ifndef DBQUEUE_CLI_INPUT_H
#define DBQUEUE_CLI_INPUT_H

#include <iconv.h>
#include <stdint.h>

#include "cli/enqueue/buffer.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define INPUT_CHUNK_BYTES ((size_t) 64 * 1024)

typedef struct Input
{
	int64_t line; /* at the start of the window, from 1 */

	/* Why the window could not be widened. At the end of the input neither is set. */
	const char *problem;
	bool is_too_long;

	int descriptor;
	size_t limit; /* of the window */
	iconv_t converter;
	bool is_utf16;
	char raw[INPUT_CHUNK_BYTES]; /* bytes that have been read and not yet converted */
	size_t raw_length;
	Buffer text;
	size_t start;	 /* of the window in `text` */
	bool follows_cr; /* so an LF at the start of the window ends no further line */
	bool is_at_end;
	const char *flaw; /* lies just behind `text`, and becomes the problem when that is reached */
} Input;

extern void input_open(Input *input, int descriptor, size_t limit);
extern void input_close(Input *input);

/* The window is followed by a zero byte and holds none. It is valid until it is widened. */
extern Span input_window(const Input *input);

/* Adds to the window. Returns false at the end of the input, or for one of the two reasons. */
extern bool input_widen(Input *input);

extern void input_consume(Input *input, size_t length);

/* The line that the window's byte at that offset is in. */
extern int64_t input_line_at(const Input *input, size_t offset);

/* Consumes white space and byte-order marks, and returns the next byte, or 0 if there is none. */
extern char input_skip_space(Input *input);

/* Consumes a line, and gives its text and its ending. Returns false if there is none. */
extern bool input_next_line(Input *input, Span *line, Span *ending);

#endif
