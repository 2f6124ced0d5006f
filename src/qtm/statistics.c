/* The shared counts and last errors of services without a cursor; see statistics.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/roster.h"
#include "qtm/statistics.h"
#include "qtm/status.h"

/* One service's entry, in a list that the roster's lock guards. */
typedef struct Statistics
{
	dsa_pointer next;
	Oid database;
	pg_uuid_t service;
	Oid queue;
	int64 delivered;
	char error[STATUS_ERROR_BYTES];
	TimestampTz reported_at;  /* when the error was last set or cleared, or 0 */
	TimestampTz recovered_at; /* the first delivery since the error was set, or 0 */
} Statistics;

/* A change that waits for the end of this transaction. */
typedef struct Uncommitted
{
	pg_uuid_t service;
	SubTransactionId subtransaction;
	int64 delivered;
	bool removes_entry; /* the service is being dropped */
} Uncommitted;

static List *uncommitted;

/* Returns the link to the service's entry, or else the empty link at the end of the list. */
static dsa_pointer *
find_link(const pg_uuid_t *service)
{
	dsa_pointer *link = &shared_root()->statistics;

	Assert(LWLockHeldByMe(&shared_root()->lock));
	while (DsaPointerIsValid(*link))
	{
		Statistics *entry = shared_address(*link);

		if (entry->database == MyDatabaseId &&
			memcmp(&entry->service, service, sizeof(pg_uuid_t)) == 0)
			break;
		link = &entry->next;
	}
	return link;
}

static Statistics *
find_or_add_entry(const pg_uuid_t *service, Oid queue)
{
	dsa_pointer *link = find_link(service);

	if (!DsaPointerIsValid(*link))
		*link = dsa_allocate0(shared_area(), sizeof(Statistics));

	Statistics *entry = shared_address(*link);

	entry->database = MyDatabaseId;
	entry->service = *service;
	entry->queue = queue;
	return entry;
}

static void
apply(const Uncommitted *change)
{
	dsa_pointer *link = find_link(&change->service);
	dsa_pointer pointer = *link;
	Statistics *entry = shared_address(pointer);

	if (entry == NULL)
		return;
	entry->delivered += change->delivered;
	if (entry->error[0] != '\0' && entry->recovered_at == 0)
		entry->recovered_at = GetCurrentTimestamp();
	if (change->removes_entry)
	{
		*link = entry->next;
		dsa_free(shared_area(), pointer);
	}
}

/* A transaction that is prepared counts as committed, since COMMIT PREPARED runs no callback. */
static void
end_transaction(XactEvent event, void *argument)
{
	ListCell *cell;

	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE || uncommitted == NIL)
		return;

	roster_lock(LW_EXCLUSIVE);
	foreach(cell, uncommitted)
	{
		if (event != XACT_EVENT_ABORT)
			apply(lfirst(cell));
	}
	roster_unlock();
	uncommitted = NIL;
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && uncommitted != NIL &&
		   ((Uncommitted *) llast(uncommitted))->subtransaction >= id)
		uncommitted = list_delete_last(uncommitted);
}

static void
apply_at_commit(Uncommitted change)
{
	static bool is_registered;

	if (!is_registered)
	{
		RegisterXactCallback(end_transaction, NULL);
		RegisterSubXactCallback(end_subtransaction, NULL);
		is_registered = true;
	}

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	change.subtransaction = GetCurrentSubTransactionId();
	uncommitted = lappend(uncommitted, memcpy(palloc(sizeof(change)), &change, sizeof(change)));
	MemoryContextSwitchTo(caller);
}

/* The entry is made now, because the commit callback must not fail for lack of memory. */
void
statistics_count(const pg_uuid_t *service, Oid queue, int64 delivered)
{
	roster_lock(LW_EXCLUSIVE);
	(void) find_or_add_entry(service, queue);
	roster_unlock();
	apply_at_commit((Uncommitted){.service = *service, .delivered = delivered});
}

void
statistics_set_error(const pg_uuid_t *service, Oid queue, const char *error)
{
	const char *text = error == NULL ? "" : error;
	int length = pg_mbcliplen(text, (int) strlen(text), STATUS_ERROR_BYTES - 1);

	roster_lock(LW_EXCLUSIVE);
	Statistics *entry = find_or_add_entry(service, queue);

	strlcpy(entry->error, text, length + 1);
	entry->reported_at = GetCurrentTimestamp();
	entry->recovered_at = 0;
	roster_unlock();
}

/* All zeros if the service has no entry. */
static Statistics
copy_entry(const pg_uuid_t *service)
{
	Statistics copy = {0};

	roster_lock(LW_SHARED);
	const Statistics *entry = shared_address(*find_link(service));

	if (entry != NULL)
		copy = *entry;
	roster_unlock();
	return copy;
}

PG_FUNCTION_INFO_V1(dbqueue_ledger);

/* Takes a service's id, and returns (delivered, has_error, error). */
Datum
dbqueue_ledger(PG_FUNCTION_ARGS)
{
	Statistics copy = copy_entry(PG_GETARG_UUID_P(0));
	TupleDesc columns;
	bool has_error = copy.error[0] != '\0';
	Datum values[] = {Int64GetDatum(copy.delivered), BoolGetDatum(has_error),
					  CStringGetTextDatum(copy.error)};
	bool nulls[] = {false, false, !has_error || !status_may_read(copy.queue)};

	(void) get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

PG_FUNCTION_INFO_V1(dbqueue_ledger_times);

/* Takes a service's id, and returns (reported_at, recovered_at). */
Datum
dbqueue_ledger_times(PG_FUNCTION_ARGS)
{
	Statistics copy = copy_entry(PG_GETARG_UUID_P(0));
	Datum values[] = {TimestampTzGetDatum(copy.reported_at),
					  TimestampTzGetDatum(copy.recovered_at)};
	bool nulls[] = {copy.reported_at == 0, copy.recovered_at == 0};
	TupleDesc columns;

	(void) get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

PG_FUNCTION_INFO_V1(dbqueue_close_ledger);

/* Removes a service's entry when the transaction that drops the service commits. */
Datum
dbqueue_close_ledger(PG_FUNCTION_ARGS)
{
	/* Attaching to shared memory can fail, which it must not do after the commit. */
	(void) shared_root();
	apply_at_commit((Uncommitted){.service = *PG_GETARG_UUID_P(0), .removes_entry = true});
	PG_RETURN_VOID();
}
