#include "core/compat.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/own_row.h"
#include "service/subscription/definition.h"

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

/* A plain DROP TABLE leaves the rows of a queue's services behind. */
static Subscription
read_definition(const char *name)
{
	const Datum *row =
		own_row_find("_service", "_service_name_key", F_TEXTEQ, CStringGetTextDatum(name));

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
		own_row_find("_home", "_home_pkey", F_UUID_EQ, UUIDPGetDatum(&subscription->id));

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
