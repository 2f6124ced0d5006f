/*
 * The time that a command has to end in good order after SIGINT or SIGTERM. A server that does not
 * answer, or a reader that takes no output, holds it up no longer than that.
 */
#ifndef DBQUEUE_CLI_GRACE_H
#define DBQUEUE_CLI_GRACE_H

/*
 * Begins that time, or begins it anew. When it is over, the process calls `last_words` and exits as
 * one that the signal has cut short. This is safe in a signal handler, and `last_words` must be.
 */
extern void grace_begin(int signal_number, void (*last_words)(void));

#endif
