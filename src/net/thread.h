/* Threads beside a process's own. They must never call PostgreSQL, nor run its signal handlers. */
#ifndef DBQUEUE_THREAD_H
#define DBQUEUE_THREAD_H

#include <signal.h>

/*
 * Blocks all signals, and returns the old mask. Use it around a call that may start threads, since
 * they inherit the mask.
 */
extern sigset_t thread_block_signals(void);

/* Starts a detached thread. Returns 0, or an errno. */
extern int thread_start(void *(*work)(void *), void *argument);

#endif
