/* What the launcher, the keepers and the QTMs have in common as processes. */
#ifndef DBQUEUE_PROCESS_H
#define DBQUEUE_PROCESS_H

#include "access/xlogdefs.h"

#include "core/roster.h"

/* DROP DATABASE waits five seconds for the database's other sessions to leave. */
#define PROCESS_TICK_MS 1000

/* Below the usual deadlock_timeout, so that in a deadlock the worker gives way. */
#define PROCESS_LOCK_TIMEOUT "500ms"

/* This process's roster entry; NULL in the launcher. */
extern Process *my_process;

static inline bool
process_is_companion(void)
{
	return my_process->key.kind == PROCESS_COMPANION;
}

extern void process_handle_signals(void);

/* Claims the roster entry that the launcher named, and connects. Exits if it is not to be had. */
extern void process_start(void);

/* Exits, and leaves `start` as it is. After any other exit, the launcher starts a new process. */
extern void process_finish(void);

/* Handles signals, and exits if the entry is no longer wanted or the database is. */
extern void process_attend(void);

extern uint64 process_revision(void);

/* Runs the work in a transaction. Returns its error, in the caller's memory context, or NULL. */
extern ErrorData *process_try(void (*work)(void *), void *argument);

/* Lets the current transaction commit without waiting for the disk or a standby. */
extern void process_commit_lazily(void);

/*
 * Nobody outside may hear of a commit that a crash, or a failover to a synchronous standby, could
 * still undo. A visible one may be such: it was lazy, or its wait was cut short.
 */
extern void process_secure_commits(XLogRecPtr upto);

/* Doubles with each failure in a row, up to `longest_ms`. */
extern Moment process_backoff(int failures, int first_ms, int longest_ms);

#endif
