/*
 * dbqueue.accept_transfer(): the target's side of a transfer between databases. It runs in an
 * ordinary session, which the source's QTM has opened. remote_cursor.h explains the protocol.
 */
#include "core/compat.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "catalog/extension.h"
#include "catalog/name.h"
#include "core/arguments.h"
#include "core/locks.h"
#include "core/settings.h"
#include "core/sql.h"
#include "message/parcel.h"
#include "queue/send/capacity.h"
#include "queue/send/compose.h"
#include "queue/send/enqueue.h"
#include "service/transfer/route.h"

enum
{
	ARGUMENT_QUEUE,
	ARGUMENT_TRANSFER,
	ARGUMENT_FROM_EPOCH,
	ARGUMENT_FROM_NO,
	ARGUMENT_EPOCH,
	ARGUMENT_TO_NO,
	ARGUMENT_PARCEL
};

/* The transfer's cursor, as the target keeps it in dbqueue._arrival. */
typedef struct Arrival
{
	NullableDatum epoch; /* null before the transfer's first parcel */
	int64 msg_no;		 /* the last number passed, in the source */
	int64 delivered;	 /* how many messages have arrived in all */
} Arrival;

static Arrival
read_arrival(const Queue *queue, NullableDatum transfer)
{
	static SqlStatement newest = {"SELECT epoch, msg_no, delivered FROM dbqueue._arrival"
								  " WHERE queue = $1 AND transfer = $2 ORDER BY step DESC LIMIT 1",
								  {REGCLASSOID, UUIDOID}};
	SqlResult row =
		sql_run_as(extension_owner(), &newest,
				   SQL_ARGUMENTS(SQL_VALUE(ObjectIdGetDatum(queue->def->relid)), transfer));

	if (row.count == 0)
		return (Arrival){SQL_NULL, 0, 0};
	return (Arrival){sql_value(&row, 0, 0), DatumGetInt64(sql_value(&row, 0, 1).value),
					 DatumGetInt64(sql_value(&row, 0, 2).value)};
}

static void
refuse_namesake(NullableDatum senders_domain)
{
	static SqlStatement other = {"SELECT domain FROM dbqueue._site WHERE domain_id <> $1",
								 {UUIDOID}};
	SqlResult row = sql_run_as(extension_owner(), &other, &senders_domain);

	if (row.count > 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the target belongs to another domain that is also named \"%s\"",
				   sql_text(&row, 0, 0)),
			errdetail(
				"One of the two may be a test system, whose foreign server leads to the real one."),
			errhint("Correct the foreign server's address."));
}

/* Reads the cursor. A queue that was dropped and made again goes on from the old one's cursor. */
static Arrival
find_arrival(const Queue *queue, NullableDatum transfer)
{
	static SqlStatement inherit = {"SELECT dbqueue._inherit_arrival($1, $2)",
								   {REGCLASSOID, UUIDOID}};
	Arrival arrival = read_arrival(queue, transfer);

	if (!arrival.epoch.isnull || !extension_is_updated())
		return arrival;

	SqlResult inherited =
		sql_run_as(extension_owner(), &inherit,
				   SQL_ARGUMENTS(SQL_VALUE(ObjectIdGetDatum(queue->def->relid)), transfer));

	return DatumGetBool(sql_value(&inherited, 0, 0).value) ? read_arrival(queue, transfer)
														   : arrival;
}

static void
write_arrival(const Queue *queue, NullableDatum transfer, const Arrival *arrival)
{
	static SqlStatement arrive = {"SELECT dbqueue._arrive($1, $2, $3, $4, $5)",
								  {REGCLASSOID, UUIDOID, UUIDOID, INT8OID, INT8OID}};

	Assert(lock_is_held(LOCK_ARRIVAL, lock_key_of_service(DatumGetUUIDP(transfer.value)),
						ExclusiveLock));
	(void) sql_run_as(extension_owner(), &arrive,
					  SQL_ARGUMENTS(SQL_VALUE(ObjectIdGetDatum(queue->def->relid)), transfer,
									arrival->epoch, SQL_VALUE(Int64GetDatum(arrival->msg_no)),
									SQL_VALUE(Int64GetDatum(arrival->delivered))));
}

/* The "compare" of the compare-and-swap. The caller holds LOCK_ARRIVAL. */
static bool
is_where_sender_thinks(const Arrival *arrival, FunctionCallInfo fcinfo)
{
	if (arrival->epoch.isnull || PG_ARGISNULL(ARGUMENT_FROM_EPOCH))
		return arrival->epoch.isnull && PG_ARGISNULL(ARGUMENT_FROM_EPOCH);
	return memcmp(DatumGetUUIDP(arrival->epoch.value), PG_GETARG_UUID_P(ARGUMENT_FROM_EPOCH),
				  UUID_LEN) == 0 &&
		   arrival->msg_no == DatumGetInt64(argument_required(fcinfo, ARGUMENT_FROM_NO, "from_no"));
}

/* Enqueues as many messages as there is room for, and says whether that was all. */
static bool
unpack_parcel(Queue *queue, bytea *bytes, Arrival *arrival)
{
	char *own_address = address_in_full(queue->def->name);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue message", ALLOCSET_DEFAULT_SIZES);
	Parcel parcel;
	Message message;

	parcel_start_reading(&parcel, bytes);

	int64 room = capacity_reserve_up_to(queue, parcel.count);

	for (int64 i = 0; i < room; i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();

		char *route = parcel_read(&parcel, &message);

		message_check_accepted(&message, queue->def);
		compose_check_size(queue, &message);
		arrival->msg_no = DatumGetInt64(message.values[MSG_NO]);
		arrival->delivered++;
		route_arrive(queue, own_address, &message, route);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	if (room == parcel.count)
		parcel_end_reading(&parcel);
	return room == parcel.count;
}

static void
set_for_transaction(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
							 false);
}

/* Makes the commit wait for the disk, since the source will trim what it is told has arrived. */
static void
commit_durably(void)
{
	if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF)
		set_for_transaction("synchronous_commit", "on");

	/* Only a warning tells the source that the wait for a standby was cancelled. */
	if (client_min_messages > WARNING)
		set_for_transaction("client_min_messages", "warning");
}

/*
 * For an answer that moves nothing. The cursor's last move may be visible without being on the
 * synchronous standby, if its wait was cut short, as by a crash. Writing the cursor again makes
 * this answer wait until no failover can take it back.
 */
static void
vouch_for_arrival(const Queue *queue, NullableDatum transfer, const Arrival *arrival)
{
	if (arrival->epoch.isnull || SyncRepStandbyNames == NULL || SyncRepStandbyNames[0] == '\0')
		return;
	commit_durably();
	write_arrival(queue, transfer, arrival);
}

/* Enqueues the parcel, moves the cursor past what fitted, and returns the outcome. */
static const char *
accept_parcel(Queue *queue, FunctionCallInfo fcinfo, Arrival *arrival)
{
	Arrival before = *arrival;

	commit_durably();

	/* Other transfers share this connection, and would wait behind a long wait for a lock. */
	set_for_transaction("lock_timeout", "100ms");

	int settings = settings_begin_portable();
	bool is_whole = unpack_parcel(queue, PG_GETARG_BYTEA_PP(ARGUMENT_PARCEL), arrival);

	settings_end_portable(settings);
	if (is_whole)
		arrival->msg_no = DatumGetInt64(argument_required(fcinfo, ARGUMENT_TO_NO, "to_no"));
	if (is_whole || arrival->delivered > before.delivered)
	{
		arrival->epoch = SQL_VALUE(argument_required(fcinfo, ARGUMENT_EPOCH, "epoch"));
		write_arrival(queue, fcinfo->args[ARGUMENT_TRANSFER], arrival);
	}
	return is_whole ? "accepted" : "full";
}

static Datum
answer(FunctionCallInfo fcinfo, const char *outcome, const Arrival *arrival)
{
	Datum values[] = {CStringGetTextDatum(outcome), arrival->epoch.value,
					  Int64GetDatum(arrival->msg_no), Int64GetDatum(arrival->delivered)};
	bool nulls[] = {false, arrival->epoch.isnull, false, false};
	TupleDesc columns;

	(void) get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

PG_FUNCTION_INFO_V1(dbqueue_accept_transfer);

Datum
dbqueue_accept_transfer(PG_FUNCTION_ARGS)
{
	Oid relid = queue_def_resolve(argument_required_text(fcinfo, ARGUMENT_QUEUE, "queue"));
	pg_uuid_t *transfer = DatumGetUUIDP(argument_required(fcinfo, ARGUMENT_TRANSFER, "transfer"));
	Queue *queue = queue_open_unless_locked(relid, QUEUE_ENQUEUE);
	Arrival arrival = {SQL_NULL, 0, 0};
	const char *outcome = "busy";

	if (queue != NULL && PG_ARGISNULL(ARGUMENT_PARCEL) && !PG_ARGISNULL(ARGUMENT_EPOCH))
		refuse_namesake(fcinfo->args[ARGUMENT_EPOCH]);
	if (queue != NULL && lock_try(LOCK_ARRIVAL, lock_key_of_service(transfer), ExclusiveLock))
	{
		arrival = find_arrival(queue, fcinfo->args[ARGUMENT_TRANSFER]);
		outcome = "elsewhere";
		if (!PG_ARGISNULL(ARGUMENT_PARCEL) && is_where_sender_thinks(&arrival, fcinfo))
			outcome = accept_parcel(queue, fcinfo, &arrival);
		else
			vouch_for_arrival(queue, fcinfo->args[ARGUMENT_TRANSFER], &arrival);
	}
	if (queue != NULL)
		queue_close(queue);
	return answer(fcinfo, outcome, &arrival);
}
