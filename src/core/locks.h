/*
 * Heavyweight locks between administrators and services, held until the transaction ends. A QTM
 * only tries them, so that one open transaction cannot stall its other services.
 */
#ifndef DBQUEUE_LOCKS_H
#define DBQUEUE_LOCKS_H

#include "storage/lockdefs.h"
#include "utils/uuid.h"

typedef enum LockKind
{
	/* Shared by each step of a service; exclusive for the instant in which a change commits. */
	LOCK_CATALOG,
	/* By service. Shared by its steps; exclusive for an administrator who moves its cursor. */
	LOCK_CURSOR,
	/* By queue. Shared by those who add or rewind a cursor; exclusive for trimming. */
	LOCK_RETENTION,
	/* By cron. Exclusive for each of its steps. */
	LOCK_TICK,
	/* By transfer, at its target. Exclusive while a parcel is being accepted. */
	LOCK_ARRIVAL,
	/* Both by subscription; see service/subscription/subscription.h. SQL knows the first as 5. */
	LOCK_CONSUMER,
	LOCK_MOVER,
	/* By queue, or by queue and key. Held for moments only; see queue/store/gate.h. */
	LOCK_GATE,
	/* By queue and unique key. Likewise; see queue/job/unique_key.h. */
	LOCK_UNIQUE_KEY
} LockKind;

extern void lock_acquire(LockKind kind, uint32 key, LOCKMODE mode);
extern bool lock_try(LockKind kind, uint32 key, LOCKMODE mode);
extern void lock_release(LockKind kind, uint32 key, LOCKMODE mode);
/* For assertions. Both count a stronger mode too. */
extern bool lock_is_held(LockKind kind, uint32 key, LOCKMODE mode);
extern bool lock_is_held_on_table(Oid relid, LOCKMODE mode);

extern uint32 lock_key_of_service(const pg_uuid_t *id);

/* Is someone dropping, renaming, moving or copying the database? Needs a transaction. */
extern bool lock_database_is_wanted(Oid database);

#endif
