/*
 * A relay is the pipe that a command has as its standard error. A thread copies from it to our own
 * standard error, and keeps the last bytes.
 *
 * The command may leave a process behind that still has the pipe. That process must neither hold up
 * the result nor get SIGPIPE, so the thread goes on until the pipe's end, and nobody waits for it.
 */
#ifndef DBQUEUE_CLI_RELAY_H
#define DBQUEUE_CLI_RELAY_H

#include "cli/work/reason.h"

typedef struct Relay Relay;

/* Stores the pipe's writing end, which the caller closes. Returns NULL and sets errno on failure.
 */
extern Relay *relay_start(int *writing_end);

/* Passes on all that has been written so far, and stores its end. The relay is then invalid. */
extern void relay_finish(Relay *relay, Tail *tail);

#endif
