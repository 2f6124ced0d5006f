/*
 * What the launcher, keepers, QTM instances and companions have in common: signals, their roster
 * entries (core/roster.h), and how they run transactions.
 */
#ifndef DBQUEUE_PROCESS_H
#define DBQUEUE_PROCESS_H

#include "access/xlogdefs.h"

#include "core/roster.h"

/*
 * The longest that a process with a database sleeps. It must notice DROP DATABASE well within the
 * five seconds for which that waits for other sessions to leave.
 */
#define PROCESS_TICK_MS 1000

/*
 * This is below the usual deadlock_timeout, so that in a deadlock the process gives way, not a
 * user.
 */
#define PROCESS_LOCK_TIMEOUT "500ms"

/* This process's roster entry; NULL in the launcher. */
extern Process *my_process;

static inline bool
process_is_companion(void)
{
	return my_process->key.kind == PROCESS_COMPANION;
}

extern void process_handle_signals(void);

/*
 * Claims the roster entry that the launcher named, and connects to its database. Exits if the entry
 * is taken, unwanted or gone.
 */
extern void process_start(void);

/*
 * Exits on purpose, and leaves the entry's `start` as it is. Any other exit sets `start`, so that
 * the launcher soon starts a new process.
 */
extern void process_finish(void);

/*
 * Call this often, outside a transaction. It handles signals, and exits if the entry is no longer
 * wanted, or if someone waits to drop, rename or copy the database.
 */
extern void process_attend(void);

/* The current revision of this database's catalog. */
extern uint64 process_revision(void);

/* Runs the work in a transaction. Returns its error, in the caller's memory context, or NULL. */
extern ErrorData *process_try(void (*work)(void *), void *argument);

/* Lets the current transaction commit without waiting for the disk or a standby. */
extern void process_commit_lazily(void);

/*
 * Waits until the WAL up to `upto` is on disk, and on the synchronous standby if there is one.
 * Nobody outside may hear of a commit that a crash or a failover could still undo. A commit can be
 * visible before it is that safe: it may have been lazy, or its wait may have been cut short.
 */
extern void process_secure_commits(XLogRecPtr upto);

/* When to try again: after `first_ms`, doubled for each earlier failure, up to `longest_ms`. */
extern Moment process_backoff(int failures, int first_ms, int longest_ms);

#endif
