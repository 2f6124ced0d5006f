/* The reason of a failure: what became of the command, and the end of its standard error. */
#ifndef DBQUEUE_CLI_REASON_H
#define DBQUEUE_CLI_REASON_H

#include "client/socket/worker.h"

/* The last bytes of a stream. It starts as all zeros. */
typedef struct Tail
{
	char bytes[MAX_REASON_BYTES];
	size_t length;
} Tail;

/* Valid UTF-8, and short enough for the server to keep all of it. */
typedef struct Reason
{
	char text[MAX_REASON_BYTES + 1];
} Reason;

extern void tail_append(Tail *tail, const char *bytes, size_t length);

/*
 * Joins the start of the summary and as much of the tail's end as fits. Both may hold any bytes:
 * each that is not part of a printable character, a tab or a line break becomes "?".
 */
extern void reason_compose(Reason *reason, const char *summary, const Tail *tail);

/* Puts "?" for each character beyond ASCII. Returns false if there was none. */
extern bool reason_make_ascii(Reason *reason);

#endif
