/*
 * The proxies that keep companions on the roster, and the locks of a companion's step. See
 * companion.h.
 */
#include "core/compat.h"

#include <signal.h>

#include "access/htup_details.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/locks.h"
#include "qtm/companion.h"
#include "qtm/process.h"

/* A step that has taken this long gets another companion beside it. */
#define HELD_UP_MS 500

/* After so many early exits in a row, the service's status says so. */
#define EXITS_WORTH_MENTION 3

/* The kind of the proxies that stand in for one real kind. */
typedef struct ProxyKind
{
	ServiceKind kind;
	const ServiceKind *real;
	int real_number; /* its place in the list of kinds */
} ProxyKind;

typedef struct Proxy
{
	Service service;
	Oid owner; /* of its companions; invalid before the first step */
} Proxy;

/* Each ProxyKind that has been made, and each Proxy that keeps companions at present. */
static List *proxy_kinds;
static List *keeping_proxies;

static Oid
owner_of(Oid relid)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (row == NULL)
		return InvalidOid;

	Oid owner = ((Form_pg_class) GETSTRUCT(row))->relowner;

	ReleaseSysCache(row);
	return owner;
}

static const ServiceKind *
real_kind(const Proxy *proxy)
{
	return ((const ProxyKind *) proxy->service.kind)->real;
}

static ProcessKey
companion_key(const Proxy *proxy, int position)
{
	ProcessKey key = my_process->key;

	key.kind = PROCESS_COMPANION;
	key.role = proxy->owner;
	key.service_kind = ((const ProxyKind *) proxy->service.kind)->real_number;
	key.companion = position;
	return key;
}

/*
 * Tells a companion to exit. If it is in a step, it finishes that first, unless `cuts_short`. The
 * caller holds the roster's lock.
 */
static void
dismiss(const ProcessKey *key, bool cuts_short)
{
	Process *process = roster_find(key);

	if (process == NULL)
		return;
	if (process->wanted && process->latch != NULL)
		SetLatch(process->latch);
	process->wanted = false;
	if (cuts_short && process->pid != 0 && pg_atomic_read_u64(&process->busy_since) != 0)
	{
		process->was_cut_short = true;
		(void) kill(process->pid, SIGTERM);
	}
}

/* Dismisses the proxy's companions, unless another service of that owner and kind needs them. */
static void
release_companions(Proxy *proxy, bool cuts_short)
{
	bool are_shared = false;
	ListCell *cell;

	if (!OidIsValid(proxy->owner))
		return;
	keeping_proxies = list_delete_ptr(keeping_proxies, proxy);
	foreach(cell, keeping_proxies)
	{
		const Proxy *other = lfirst(cell);

		are_shared |= other->owner == proxy->owner && real_kind(other) == real_kind(proxy);
	}

	roster_lock(LW_EXCLUSIVE);
	for (int i = 0; !are_shared && i < real_kind(proxy)->companions; i++)
	{
		ProcessKey key = companion_key(proxy, i);

		dismiss(&key, cuts_short);
	}
	roster_unlock();
}

/*
 * Raises an error, which the service's status will show. A process that cannot connect would only
 * leave a line in the log, over and over.
 */
static void
check_can_connect(Oid owner)
{
	HeapTuple row = SearchSysCache1(AUTHOID, ObjectIdGetDatum(owner));
	bool can_log_in = row != NULL && ((Form_pg_authid) GETSTRUCT(row))->rolcanlogin;

	if (row != NULL)
		ReleaseSysCache(row);
	if (PROCESS_NEEDS_LOGIN && !can_log_in)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("its owner, role \"%s\", may not log in", GetUserNameFromId(owner, false)),
				errdetail("Before PostgreSQL 17 it needs LOGIN, though no password."));
	if (database_aclcheck(MyDatabaseId, owner, ACL_CONNECT) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("its owner, role \"%s\", may not connect to this database",
					   GetUserNameFromId(owner, false)));
}

static bool
is_held_up(Process *process)
{
	Moment since = (Moment) pg_atomic_read_u64(&process->busy_since);

	return process->pid != 0 && since != 0 && clock_has_run(since, HELD_UP_MS);
}

/* Enters the first companion, and one more after each that is held up. Dismisses the rest. */
static void
keep_companions(Proxy *proxy)
{
	bool is_needed = true;

	roster_lock(LW_EXCLUSIVE);
	for (int i = 0; i < real_kind(proxy)->companions; i++)
	{
		ProcessKey key = companion_key(proxy, i);

		if (!is_needed)
		{
			dismiss(&key, false);
			continue;
		}

		Process *process = roster_enter(&key);

		if (process->starved)
			proxy->service.obstacle = "waiting for a free background worker slot";
		else if (process->pid == 0 && process->early_exits >= EXITS_WORTH_MENTION)
			proxy->service.obstacle = "its process keeps ending; see the server's log";
		is_needed = is_held_up(process);
	}
	roster_unlock();
}

static void
start_proxy(Service *service, Jsonb *options)
{
	if (service->is_paused)
		release_companions((Proxy *) service, false);
}

static StepResult
step_proxy(Service *service)
{
	Proxy *proxy = (Proxy *) service;
	Oid owner = owner_of(service->queue);

	/* ALTER TABLE ... OWNER and a plain DROP TABLE announce no change, so this process does. */
	if (!OidIsValid(owner) || (OidIsValid(proxy->owner) && owner != proxy->owner))
	{
		release_companions(proxy, true);
		proxy->owner = InvalidOid;
		roster_announce_change();
		return STEP_LOCKED;
	}

	check_can_connect(owner);

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	keeping_proxies = list_append_unique_ptr(keeping_proxies, proxy);
	MemoryContextSwitchTo(caller);
	proxy->owner = owner;
	keep_companions(proxy);
	service_wake_in(service, HELD_UP_MS);
	return STEP_IDLE;
}

static bool
recover_proxy(Service *service, const ErrorData *error)
{
	release_companions((Proxy *) service, false);
	return false;
}

/*
 * It cuts a long step short, or the companion would outlast its primary and hold up DROP DATABASE.
 */
static void
stop_proxy(Service *service)
{
	release_companions((Proxy *) service, true);
}

static const ServiceKind *
proxy_kind_for(const ServiceKind *real, int real_number)
{
	ListCell *cell;

	foreach(cell, proxy_kinds)
	{
		if (((ProxyKind *) lfirst(cell))->real == real)
			return lfirst(cell);
	}

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	ProxyKind *proxy = palloc(sizeof(ProxyKind));

	proxy->real = real;
	proxy->real_number = real_number;
	proxy->kind = (ServiceKind){.name = real->name,
								.size = sizeof(Proxy),
								.start = start_proxy,
								.step = step_proxy,
								.recover = recover_proxy,
								.stop = stop_proxy};
	proxy_kinds = lappend(proxy_kinds, proxy);
	MemoryContextSwitchTo(caller);
	return &proxy->kind;
}

const ServiceKind *
companion_choose_kind(const ServiceKind *kind, int kind_number, Oid owner)
{
	const ProcessKey *key = &my_process->key;

	if (process_is_companion())
		return key->role == owner && key->service_kind == kind_number ? kind : NULL;
	return kind->companions == 0 ? kind : proxy_kind_for(kind, kind_number);
}

bool
companion_lock_queue(Service *service)
{
	Assert(process_is_companion() && GetSessionUserId() == my_process->key.role);
	(void) set_config_option("lock_timeout", PROCESS_LOCK_TIMEOUT, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
	return ConditionalLockRelationOid(service->queue, RowExclusiveLock) &&
		   owner_of(service->queue) == my_process->key.role;
}

void
companion_release_catalog(Service *service)
{
	lock_release(LOCK_CURSOR, lock_key_of_service(&service->id), ShareLock);
	lock_release(LOCK_CATALOG, 0, ShareLock);
}
