/*
 * The roster: the list, in shared memory, of the processes that should run and of those that do. It
 * is in the core because commits and changes to the catalog must wake those processes.
 *
 * Who does what
 *
 * An entry is wanted or not, and has a process or not. The launcher (qtm/launcher.c) starts a
 * process for each entry that is wanted, has none, and whose `start` is due. The entries come from
 * three levels, each of which keeps the next one up to date:
 *
 * - The launcher enters a keeper for each database, and so does any session that uses the library.
 * - A keeper reads its database's catalog, and enters the QTM instances that are needed.
 * - A QTM instance enters its companions.
 *
 * To stop a process, whoever entered it clears `wanted` and sets its latch. The process then exits
 * by itself, between two steps.
 *
 * Invariants
 *
 * 1. An entry has at most one process. A new process claims its entry under the lock, and exits if
 *    the entry is taken, unwanted or gone. So it does no harm to start one too many.
 * 2. Only the launcher frees entries, and only unwanted ones with no process. So a process may keep
 *    a pointer to its own entry, and the launcher to any, without the lock.
 * 3. A change to a database's catalog raises `revision` in all its entries, after the commit and
 *    before the changing transaction releases LOCK_CATALOG. So a process that holds that lock, and
 *    finds the revision that it last read, knows that its copy of the catalog is current.
 *
 * Locks
 *
 * Shared.lock guards the list and each field, except those that are atomic or say otherwise. It is
 * held only for moments, and never together with the lock of a queue's state.
 *
 * Exits and crashes
 *
 * However a process exits, a callback gives up its entry for a successor. Unless it finished on
 * purpose, the launcher starts that successor after a delay, which grows while processes keep
 * ending early. A restart or crash of the server clears the roster with the rest of shared memory,
 * and the three levels fill it again. After a restart without preloading, that waits for the first
 * session that uses the library.
 */
#ifndef DBQUEUE_ROSTER_H
#define DBQUEUE_ROSTER_H

#include "core/shared.h"

typedef enum ProcessKind
{
	PROCESS_KEEPER,	  /* one for a database; see qtm/keeper.c */
	PROCESS_QTM,	  /* one instance of a QTM; see qtm/qtm.h */
	PROCESS_COMPANION /* runs users' code for a QTM instance; see qtm/companion.h */
} ProcessKind;

/* Identifies an entry. Keys are compared as bytes, so zero one before filling it. */
typedef struct ProcessKey
{
	Oid database;
	ProcessKind kind;
	NameData qtm;	  /* empty for a keeper */
	int instance;	  /* of that QTM, from 1 */
	Oid role;		  /* a companion's owner; invalid stands for the bootstrap superuser */
	int service_kind; /* what a companion runs, as a place in the list of kinds */
	int companion;	  /* its number among those of that owner and kind, from 0 */
} ProcessKey;

/*
 * A few bytes in which a process can tell its successor on the same entry what it was doing. Their
 * meaning is up to the kind of service that runs there. They start as zeros.
 */
typedef struct Keepsake
{
	int64 words[3];
} Keepsake;

/* One entry of the roster. It outlasts the processes that hold it in turn. */
typedef struct Process
{
	dsa_pointer next;
	ProcessKey key;
	bool wanted;		/* it should have a process */
	bool starved;		/* the server had no background worker slot for it at the last try */
	Alarm start;		/* when to start a process; for a keeper, also when its next round is due */
	Moment launched_at; /* when a process that has not arrived yet was asked for; else 0 */
	int early_exits;	/* how many processes in a row have ended soon after their start */
	pid_t pid;			/* 0 while it has no process */
	Latch *latch;
	bool is_primary;		   /* the process holds one of its QTM's seats */
	pg_atomic_uint64 revision; /* grows when the database's catalog changes */

	/*
	 * The revision at which a keeper last went through all the queues. Only this entry's process
	 * uses it.
	 */
	uint64 surveyed_revision;

	dsa_pointer statuses; /* the process's array of ServiceStatus; see qtm/status.h */
	int status_count;
	pg_atomic_uint64 busy_since; /* the Moment at which its step began; 0 between steps */

	/* Its QTM ended the last process in a step, so the keepsake is void. */
	bool was_cut_short;

	Keepsake keepsake; /* only this entry's process uses it, without the lock */
} Process;

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name that is being declared */
#define foreach_process(process) \
	for (Process *process = shared_address(shared_root()->roster); (process) != NULL; \
		 (process) = shared_address((process)->next))
/* NOLINTEND(bugprone-macro-parentheses) */

extern void roster_lock(LWLockMode mode);
extern void roster_unlock(void);

/*
 * These need the lock, in exclusive mode except for roster_find. The two that enter a process add
 * its entry if there is none, and mark it as wanted.
 */
extern Process *roster_find(const ProcessKey *key);
extern Process *roster_enter(const ProcessKey *key);
extern Process *roster_enter_keeper(Oid database);
extern void roster_remove_unwanted(void);
extern void roster_wake_launcher(void);

/* For _PG_init, when the library is preloaded: has the launcher start with the server. */
extern void roster_preload_launcher(void);

/*
 * Starts the launcher if there is none, and enters this database's keeper. It is cheap enough for
 * every call into the library. After it, the two functions below are safe in a commit callback.
 */
extern void roster_check_in(void);

/* Makes this database's keeper run a round no later than the alarm. */
extern void roster_request_keeper(Alarm alarm);

/* Raises the revision, which makes this database's processes read the catalog again. */
extern void roster_announce_change(void);

#endif
