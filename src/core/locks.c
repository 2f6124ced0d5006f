#include "core/compat.h"

#include "catalog/pg_database.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "core/locks.h"

/* pg_advisory_lock() uses 1 and 2, so SQL cannot take these locks. */
#define ADVISORY_CLASS 0x0DB9

static bool
acquire(LockKind kind, uint32 key, LOCKMODE mode, bool dont_wait)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, kind, key, ADVISORY_CLASS);
	return LockAcquire(&tag, mode, false, dont_wait) != LOCKACQUIRE_NOT_AVAIL;
}

void
lock_acquire(LockKind kind, uint32 key, LOCKMODE mode)
{
	(void) acquire(kind, key, mode, false);
}

bool
lock_try(LockKind kind, uint32 key, LOCKMODE mode)
{
	return acquire(kind, key, mode, true);
}

void
lock_release(LockKind kind, uint32 key, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, kind, key, ADVISORY_CLASS);
	(void) LockRelease(&tag, mode, false);
}

static bool
is_held(const LOCKTAG *tag, LOCKMODE mode)
{
	while (mode <= AccessExclusiveLock && !holds_lock(tag, mode))
		mode++;
	return mode <= AccessExclusiveLock;
}

bool
lock_is_held(LockKind kind, uint32 key, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, kind, key, ADVISORY_CLASS);
	return is_held(&tag, mode);
}

bool
lock_is_held_on_table(Oid relid, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	return is_held(&tag, mode);
}

uint32
lock_key_of_service(const pg_uuid_t *id)
{
	return hash_bytes(id->data, UUID_LEN);
}

bool
lock_database_is_wanted(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	if (LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, false);
	return false;
}
