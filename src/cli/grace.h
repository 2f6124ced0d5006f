/*
 * The grace period is the time that the command has to finish cleanly after SIGINT or SIGTERM. It
 * keeps a silent server, or output that nobody reads, from holding up the exit for ever.
 */
#ifndef DBQUEUE_CLI_GRACE_H
#define DBQUEUE_CLI_GRACE_H

/*
 * Starts or restarts the grace period. When it is over, the process calls `last_words` and exits
 * with 128 plus `signal_number`. This is safe in a signal handler, and `last_words` must be too.
 */
extern void grace_begin(int signal_number, void (*last_words)(void));

#endif
