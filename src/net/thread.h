/* Threads beside the server's own. They must never call PostgreSQL, nor run its signal handlers. */
#ifndef DBQUEUE_THREAD_H
#define DBQUEUE_THREAD_H

#include <signal.h>

/* For a call that may start threads, which inherit the mask. Returns the old one. */
extern sigset_t thread_block_signals(void);

/* Nobody waits for it to end. Returns 0, or an errno. */
extern int thread_start(void *(*work)(void *), void *argument);

#endif
