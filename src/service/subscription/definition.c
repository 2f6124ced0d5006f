#include "core/compat.h"

#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/extension.h"
#include "service/subscription/definition.h"

#define CURSOR_SUFFIX "$cursor"

/* The columns of _service and _home, as in sql/service/storage.sql and sql/base/home.sql. */
enum
{
	SERVICE_ID,
	SERVICE_NAME,
	SERVICE_KIND_NAME,
	SERVICE_QUEUE,
	SERVICE_QTM,
	SERVICE_OPTIONS,
	SERVICE_IS_PAUSED
};

#define HOME_DATABASE 1

static void
check_transaction(const char *name)
{
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot read subscription \"%s\" on a standby", name),
				errdetail("Only the primary knows which messages may still appear."),
				errhint("Connect to the primary."));
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot read subscription \"%s\" at this isolation level", name),
				errdetail("The transaction's snapshot might not show where the cursor is."),
				errhint("Use a READ COMMITTED transaction."));
}

/* The columns of the one row that a unique index has for the value, or NULL. */
static Datum *
find_row(const char *table_name, const char *index_name, RegProcedure equals, Datum value)
{
	Relation table = table_open(extension_own_relation(table_name), AccessShareLock);
	Relation index = index_open(extension_own_relation(index_name), AccessShareLock);
	IndexScanDesc scan = begin_index_scan(table, index, GetActiveSnapshot(), 1);
	TupleTableSlot *row = table_slot_create(table, NULL);
	Datum *values = NULL;
	ScanKeyData key;

	ScanKeyEntryInitialize(&key, 0, 1, BTEqualStrategyNumber, InvalidOid, index->rd_indcollation[0],
						   equals, value);
	index_rescan(scan, &key, 1, NULL, 0);
	if (index_getnext_slot(scan, ForwardScanDirection, row))
	{
		TupleDesc columns = RelationGetDescr(table);

		values = palloc(sizeof(Datum) * columns->natts);
		heap_deform_tuple(toast_flatten_tuple(ExecFetchSlotHeapTuple(row, false, NULL), columns),
						  columns, values, palloc(columns->natts));
	}
	ExecDropSingleTupleTableSlot(row);
	index_endscan(scan);
	index_close(index, AccessShareLock);
	table_close(table, AccessShareLock);
	return values;
}

/* A plain DROP TABLE leaves the rows of a queue's services behind. */
static Subscription
read_definition(const char *name)
{
	const Datum *row =
		find_row("_service", "_service_name_key", F_TEXTEQ, CStringGetTextDatum(name));

	if (row == NULL || !SearchSysCacheExists1(RELOID, row[SERVICE_QUEUE]))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("subscription \"%s\" does not exist", name),
				errhint("See dbqueue.services, or call dbqueue.create_subscription()."));
	if (strcmp(TextDatumGetCString(row[SERVICE_KIND_NAME]), "subscription") != 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("service \"%s\" is not a subscription", name),
				errhint("Make one with dbqueue.create_subscription()."));

	return (Subscription){.name = name,
						  .id = *DatumGetUUIDP(row[SERVICE_ID]),
						  .queue = DatumGetObjectId(row[SERVICE_QUEUE]),
						  .options = DatumGetJsonbP(row[SERVICE_OPTIONS]),
						  .is_paused = DatumGetBool(row[SERVICE_IS_PAUSED])};
}

static void
check_not_replicated(const Subscription *subscription)
{
	const Datum *home =
		find_row("_home", "_home_pkey", F_UUID_EQ, UUIDPGetDatum(&subscription->id));

	if (home != NULL && !OidIsValid(DatumGetObjectId(home[HOME_DATABASE])))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" is held, because this database is a logical replica",
					   subscription->name),
				errhint("Read it in the original. To take over, see dbqueue.health."));
}

Subscription
subscription_read(const char *name)
{
	check_transaction(name);
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());

	Subscription subscription = read_definition(name);

	check_not_replicated(&subscription);

	/* A parallel restore may bring the service before its cursor. */
	if (!progress_read(&subscription.id, GetActiveSnapshot(), &subscription.cursor))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" has no cursor", name),
				errhint("If the database is being restored, wait. Otherwise create it again."));
	PopActiveSnapshot();
	return subscription;
}

/* Anyone who may create queues could make a sequence of that name, so the owner is checked. */
static Oid
find_sequence(const char *name, Oid owner)
{
	Oid relid = extension_relation(QUEUE_SCHEMA, psprintf("%s" CURSOR_SUFFIX, name));
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (row == NULL)
		return InvalidOid;

	Form_pg_class form = (Form_pg_class) GETSTRUCT(row);
	bool is_genuine = form->relkind == RELKIND_SEQUENCE && form->relowner == owner;

	ReleaseSysCache(row);
	return is_genuine ? relid : InvalidOid;
}

void
subscription_check_may_move(const Subscription *subscription, const Queue *queue)
{
	PreventCommandIfReadOnly("consume() or confirm()");
	PreventCommandIfParallelMode("consume() or confirm()");

	Oid sequence = find_sequence(subscription->name, queue->def->owner);

	if (!OidIsValid(sequence))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" lacks its sequence \"%s" CURSOR_SUFFIX "\"",
					   subscription->name, subscription->name),
				errhint("If it is being restored, wait. Otherwise see dbqueue.health."));
	if (pg_class_aclcheck(sequence, GetUserId(), ACL_USAGE) != ACLCHECK_OK)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for subscription \"%s\"", subscription->name),
			errhint("Its owner can run: GRANT USAGE ON SEQUENCE dbq.\"%s" CURSOR_SUFFIX "\" TO %s",
					subscription->name, quote_identifier(GetUserNameFromId(GetUserId(), false))));
}
