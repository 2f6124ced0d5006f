/*
 * Telling the background processes about a change to the extension's tables.
 *
 * Each step of a service holds LOCK_CATALOG in shared mode. Just before it commits, the changing
 * transaction takes that lock exclusively, and so waits for the steps under way. It raises the
 * processes' revision before the lock is released. So once the commit has returned, no service acts
 * on the old definition, and until the commit begins, none is held up.
 */
#include "core/compat.h"

#include "access/xact.h"
#include "commands/trigger.h"

#include "core/locks.h"
#include "core/roster.h"
#include "core/sql.h"

static bool is_registered;
static bool has_changed;

static void
end_transaction(XactEvent event, void *argument)
{
	if (!has_changed)
		return;

	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
			lock_acquire(LOCK_CATALOG, 0, ExclusiveLock);
			break;
		case XACT_EVENT_PRE_PREPARE:
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot prepare a transaction that has changed services or QTMs"),
					errhint("Make the change in a transaction of its own."));
			break;
		case XACT_EVENT_COMMIT:
			roster_announce_change();
			has_changed = false;
			break;
		default:
			has_changed = false;
			break;
	}
}

PG_FUNCTION_INFO_V1(dbqueue_catalog_changed);

/* A statement trigger on the catalog's tables, so that a restore starts the QTMs too. */
Datum
dbqueue_catalog_changed(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("dbqueue._catalog_changed() must be called as a trigger"));

	roster_check_in();
	if (!is_registered)
		RegisterXactCallback(end_transaction, NULL);
	is_registered = true;
	has_changed = true;
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(dbqueue_lock_cursor);

Datum
dbqueue_lock_cursor(PG_FUNCTION_ARGS)
{
	lock_acquire(LOCK_CURSOR, lock_key_of_service(PG_GETARG_UUID_P(0)), ExclusiveLock);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dbqueue_latest_places);

Datum
dbqueue_latest_places(PG_FUNCTION_ARGS)
{
	return sql_read_latest("SELECT dbqueue._places($1)", UUIDOID, PG_GETARG_DATUM(0),
						   GetCurrentCommandId(false));
}

PG_FUNCTION_INFO_V1(dbqueue_lock_retention);

Datum
dbqueue_lock_retention(PG_FUNCTION_ARGS)
{
	lock_acquire(LOCK_RETENTION, PG_GETARG_OID(0), ShareLock);
	PG_RETURN_VOID();
}
