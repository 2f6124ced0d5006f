/* The event loop of a QTM instance or a companion; see qtm.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/extension.h"
#include "core/sql.h"
#include "net/socket/listen.h"
#include "qtm/companion.h"
#include "qtm/process.h"
#include "qtm/qtm.h"

#define EVENTS_AT_ONCE 64

/* What one reading of the catalog has found. */
typedef struct Catalog
{
	MemoryContext memory;
	int seats;			/* the QTM's; 0 if this instance is not needed */
	SqlResult services; /* the QTM's rows of dbqueue._qtm_work */
} Catalog;

static const ServiceKind *const *kinds;
static List *services;

/* What the catalog was when it was last read. */
static Oid extension;
static bool was_updated;
static int seats;
static uint64 loaded_revision; /* 0 if the catalog is to be read in any case */

Service *
qtm_find_service(const ServiceKind *kind, Oid queue)
{
	ListCell *cell;

	foreach(cell, services)
	{
		Service *service = lfirst(cell);

		if (service->kind == kind && service->queue == queue)
			return service;
	}
	return NULL;
}

static void
stop_services(int code, Datum argument)
{
	AbortOutOfAnyTransaction();
	LWLockReleaseAll();
	while (services != NIL)
	{
		Service *service = llast(services);

		services = list_delete_last(services);
		service_destroy(service);
	}
}

/* Takes a free seat, or gives its own up if there are too many primaries. */
static void
take_or_leave_seat(void)
{
	int others = 0;

	if (process_is_companion())
		return;
	roster_lock(LW_EXCLUSIVE);
	foreach_process(process)
	{
		if (process != my_process && process->is_primary && process->key.database == MyDatabaseId &&
			strcmp(NameStr(process->key.qtm), NameStr(my_process->key.qtm)) == 0)
			others++;
	}
	my_process->is_primary = others < seats;
	roster_unlock();
}

/*
 * Exits if the extension has been dropped, or dropped and created again. DROP EXTENSION announces
 * no change, so this process does, and the keeper hears of it.
 */
static void
check_extension(void *argument)
{
	Oid installed = extension_oid();

	if (!OidIsValid(installed) || (OidIsValid(extension) && installed != extension))
	{
		roster_announce_change();
		proc_exit(0);
	}
	extension = installed;
}

static void
read_catalog(void *argument)
{
	static SqlStatement qtm = {
		"SELECT tokens FROM dbqueue._needed_qtms WHERE name = $1 AND instances >= $2",
		{TEXTOID, INT4OID}};
	static SqlStatement work = {
		"SELECT id, kind, name, queue, options, is_paused, "
		"(SELECT relowner FROM pg_class WHERE oid = queue) FROM dbqueue._qtm_work WHERE qtm = $1",
		{TEXTOID}};
	Catalog *catalog = argument;

	check_extension(NULL);

	was_updated = extension_is_updated();
	RoleSwitch saved = role_assume(extension_owner());
	MemoryContext caller = MemoryContextSwitchTo(catalog->memory);
	NullableDatum name = SQL_VALUE(CStringGetTextDatum(NameStr(my_process->key.qtm)));
	SqlResult needed =
		sql_run(&qtm, SQL_ARGUMENTS(name, SQL_VALUE(Int32GetDatum(my_process->key.instance))));

	catalog->seats = needed.count == 0 ? 0 : DatumGetInt32(sql_value(&needed, 0, 0).value);
	catalog->services = sql_run(&work, SQL_ARGUMENTS(name));
	MemoryContextSwitchTo(caller);
	role_restore(saved);
}

static Service *
find_or_create(const ServiceKind *kind, const pg_uuid_t *id)
{
	ListCell *cell;

	foreach(cell, services)
	{
		Service *service = lfirst(cell);

		if (service->kind == kind && memcmp(&service->id, id, sizeof(pg_uuid_t)) == 0)
			return service;
	}

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	services = lappend(services, service_create(kind, id));
	MemoryContextSwitchTo(caller);
	return llast(services);
}

/* Returns what this process runs for such a service: its kind, a proxy for it, or NULL. */
static const ServiceKind *
choose_kind(const char *name, Oid owner)
{
	for (int number = 0; kinds[number] != NULL; number++)
	{
		if (strcmp(kinds[number]->name, name) == 0)
			return companion_choose_kind(kinds[number], number, owner);
	}
	elog(ERROR, "unknown kind of service \"%s\"", name);
}

/*
 * Makes this process's services match the first `count` rows. A service that stays keeps its
 * sockets and its status.
 */
static void
adopt_services(const SqlResult *rows, int count, uint64 revision)
{
	List *statuses = NIL;
	ListCell *cell;

	foreach(cell, services)
		((Service *) lfirst(cell))->revision = 0;

	for (int i = 0; i < count; i++)
	{
		const ServiceKind *kind =
			choose_kind(sql_text(rows, i, 1), DatumGetObjectId(sql_value(rows, i, 6).value));

		if (kind == NULL)
			continue;
		service_define(find_or_create(kind, DatumGetUUIDP(sql_value(rows, i, 0).value)),
					   sql_text(rows, i, 2), DatumGetObjectId(sql_value(rows, i, 3).value),
					   DatumGetJsonbP(sql_value(rows, i, 4).value),
					   DatumGetBool(sql_value(rows, i, 5).value), revision);
	}

	foreach(cell, services)
	{
		Service *service = lfirst(cell);

		if (service->revision != revision)
		{
			services = foreach_delete_current(services, cell);
			service_destroy(service);
			continue;
		}
		service->position = list_length(statuses);
		statuses = lappend(statuses, &service->status);
	}
	status_publish_all(statuses);
}

/*
 * Reads the catalog if it has changed, or if this standby has just got a seat. Returns false if it
 * cannot be read for now; no service may step until it has been.
 */
static bool
follow_catalog(void)
{
	static int reported_error;
	uint64 revision = process_revision();

	if (revision == loaded_revision && !my_process->is_primary)
	{
		take_or_leave_seat();
		if (my_process->is_primary)
			loaded_revision = 0;
	}
	if (revision == loaded_revision)
		return true;

	Catalog catalog = {.memory = CurrentMemoryContext};
	ErrorData *error = process_try(read_catalog, &catalog);

	if (error != NULL)
	{
		if (error->sqlerrcode != reported_error && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			ereport(LOG, errcode(error->sqlerrcode),
					errmsg("dbqueue could not read its catalog: %s", error->message),
					error->hint != NULL ? errhint("%s", error->hint) : 0);
		reported_error = error->sqlerrcode;
		return false;
	}

	/* The keeper would end this process too, but may need its background worker slot to do so. */
	if (catalog.seats == 0)
		proc_exit(0);

	reported_error = 0;
	seats = catalog.seats;
	take_or_leave_seat();
	adopt_services(&catalog.services,
				   my_process->is_primary || process_is_companion() ? catalog.services.count : 0,
				   revision);
	loaded_revision = revision;
	return true;
}

/*
 * Looks for the changes that nobody announces, and that an idle service would never notice: an
 * update of the extension, and a plain DROP TABLE of a queue.
 */
static void
check_for_changes(void *argument)
{
	ListCell *cell;

	check_extension(NULL);
	if (loaded_revision != 0 && was_updated != extension_is_updated())
		roster_announce_change();
	foreach(cell, services)
	{
		if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(((Service *) lfirst(cell))->queue)))
		{
			roster_announce_change();
			return;
		}
	}
}

/* The checks that run once or twice a second, however busy or idle the services are. */
static void
keep_watch(void)
{
	static Moment checked_at;

	if (!clock_has_run(checked_at, PROCESS_TICK_MS / 2))
		return;
	checked_at = clock_now();
	(void) process_try(check_for_changes, NULL);
	listen_attend();
}

/*
 * Gives each service that is due one step, and returns when to look again. After any step that is
 * at once, since a wait inside the step, for a lock or a standby, may have reset the latch.
 */
static Alarm
run_services(void)
{
	Alarm next = ALARM_NEVER;
	ListCell *cell;

	foreach(cell, services)
	{
		if (!service_is_due(lfirst(cell)))
			continue;
		pg_atomic_write_u64(&my_process->busy_since, clock_now());
		service_run(lfirst(cell));
		pg_atomic_write_u64(&my_process->busy_since, 0);
		next = ALARM_NOW;
		process_attend();
	}
	foreach(cell, services)
	{
		if (service_record_trouble(lfirst(cell)))
			next = ALARM_NOW;
		next = alarm_earliest(next, ((Service *) lfirst(cell))->alarm);
	}
	return next;
}

/* The latch, and each socket once, for the first service that waits for it. */
static WaitEventSet *
create_wait_set(void)
{
	WaitEventSet *set = create_session_wait_set(list_length(services) + 2);
	List *sockets = NIL;
	ListCell *cell;

	(void) AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	(void) AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	foreach(cell, services)
	{
		Service *service = lfirst(cell);

		if (service->socket_events == 0 || service_is_backing_off(service) ||
			list_member_int(sockets, service->socket))
			continue;
		sockets = lappend_int(sockets, service->socket);
		(void) AddWaitEventToSet(set, service->socket_events, service->socket, NULL, service);
	}
	return set;
}

/* Sleeps, and makes due each service whose socket is ready. */
static void
wait_until(Alarm until)
{
	static WaitEventSet *set;
	WaitEvent events[EVENTS_AT_ONCE];

	if (service_sockets_changed() || set == NULL)
	{
		if (set != NULL)
			FreeWaitEventSet(set);
		set = create_wait_set();
	}

	int count = WaitEventSetWait(set, alarm_timeout(until, PROCESS_TICK_MS), events,
								 lengthof(events), PG_WAIT_EXTENSION);

	for (int i = 0; i < count; i++)
	{
		if (events[i].user_data != NULL)
			service_wake_by(events[i].user_data, ALARM_NOW);
	}
}

void
qtm_run(const ServiceKind *const *all_kinds)
{
	kinds = all_kinds;
	process_start();
	before_shmem_exit(stop_services, 0);

	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "dbqueue turn", ALLOCSET_DEFAULT_SIZES);

	for (;;)
	{
		MemoryContextSwitchTo(memory);
		MemoryContextReset(memory);
		ResetLatch(MyLatch);
		process_attend();
		keep_watch();

		if (!follow_catalog())
		{
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							 PROCESS_TICK_MS, PG_WAIT_EXTENSION);
			continue;
		}

		Alarm next = run_services();

		wait_until(process_revision() == loaded_revision ? next : ALARM_NOW);
	}
}
