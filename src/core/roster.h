/*
 * The list of background workers that should run, and of those that do.
 *
 * The launcher starts each entry that is wanted, has no process, and whose start is due. A
 * database's keeper maintains its other entries from the catalog. Only the launcher frees entries,
 * and only those with no process, so a worker may keep a pointer to its own.
 *
 * Shared.lock guards every field but the atomic ones.
 */
#ifndef DBQUEUE_ROSTER_H
#define DBQUEUE_ROSTER_H

#include "core/shared.h"

typedef enum ProcessKind
{
	PROCESS_KEEPER,
	PROCESS_QTM,
	PROCESS_COMPANION /* of a QTM instance, which maintains its entry; see qtm/companion.h */
} ProcessKind;

/* Compared as bytes, so zero it before filling it. */
typedef struct ProcessKey
{
	Oid database;
	ProcessKind kind;
	NameData qtm;
	int instance;
	Oid role; /* to connect as; invalid for the bootstrap superuser */
	int service_kind;
	int companion;
} ProcessKey;

/*
 * A few bytes in which a process can tell its successor on the same entry what it was doing. Their
 * meaning is up to the kind of service that runs there. They start as zeros.
 */
typedef struct Keepsake
{
	int64 words[3];
} Keepsake;

typedef struct Process
{
	dsa_pointer next;
	ProcessKey key;
	bool wanted;
	bool starved; /* the server had no worker slot for it */
	Alarm start;
	Moment launched_at; /* 0 unless a process is on its way */
	int early_exits;
	pid_t pid;
	Latch *latch;
	bool is_primary;
	pg_atomic_uint64 revision; /* grows when the database's catalog changes */
	uint64 surveyed_revision;  /* at which a keeper last went through the list of queues */
	dsa_pointer statuses;	   /* the process's ServiceStatus array */
	int status_count;
	pg_atomic_uint64 busy_since; /* the Moment at which its step began; 0 between steps */
	bool was_cut_short; /* its QTM ended the last process, so the message in hand is not to blame */
	Keepsake keepsake;
} Process;

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name that is being declared */
#define foreach_process(process) \
	for (Process *process = shared_address(shared_root()->roster); (process) != NULL; \
		 (process) = shared_address((process)->next))
/* NOLINTEND(bugprone-macro-parentheses) */

extern void roster_lock(LWLockMode mode);
extern void roster_unlock(void);

/* These need the lock, in exclusive mode except for roster_find. */
extern Process *roster_find(const ProcessKey *key);
extern Process *roster_enter(const ProcessKey *key);
extern Process *roster_enter_keeper(Oid database);
extern void roster_remove_unwanted(void);
extern void roster_wake_launcher(void);

extern void roster_preload_launcher(void);

/*
 * Starts the launcher if need be and introduces this database to it. Cheap enough for every call
 * into the library. After it, the two functions below are safe in a commit callback.
 */
extern void roster_check_in(void);

/* Has this database's keeper run no later than the alarm. */
extern void roster_request_keeper(Alarm alarm);

/* Has this database's workers read the catalog again. */
extern void roster_announce_change(void);

#endif
