#include "core/compat.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "catalog/extension.h"
#include "core/locks.h"
#include "core/role.h"
#include "core/sql.h"
#include "core/subtransaction.h"
#include "queue/store/transaction.h"
#include "service/subscription/subscription.h"

#define CURSOR_SUFFIX "$cursor"
#define SLICE_MS 1000

/* The columns of dbqueue._read_subscription(). */
enum
{
	COLUMN_ID,
	COLUMN_KIND,
	COLUMN_QUEUE,
	COLUMN_OPTIONS,
	COLUMN_IS_PAUSED,
	COLUMN_IS_REPLICATED,
	COLUMN_PASSED,
	COLUMN_DELIVERED
};

static SqlResult
run_as_extension(SqlStatement *statement, const NullableDatum *arguments)
{
	RoleSwitch saved = role_assume(extension_owner());
	SqlResult result = sql_run(statement, arguments);

	role_restore(saved);
	return result;
}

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

static void
check_usable(const char *name, const SqlResult *found)
{
	if (found->count == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("subscription \"%s\" does not exist", name),
				errhint("See dbqueue.services, or call dbqueue.create_subscription()."));
	if (strcmp(sql_text(found, 0, COLUMN_KIND), "subscription") != 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("service \"%s\" is not a subscription", name),
				errhint("Make one with dbqueue.create_subscription()."));
	if (DatumGetBool(sql_value(found, 0, COLUMN_IS_REPLICATED).value))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("subscription \"%s\" is held, because this database is a logical replica", name),
			errhint("Read it in the original. To take over, see dbqueue.health."));

	/* A parallel restore may bring the service before its cursor. */
	if (sql_value(found, 0, COLUMN_PASSED).isnull)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" has no cursor", name),
				errhint("If the database is being restored, wait. Otherwise create it again."));
}

Subscription
subscription_read(const char *name)
{
	static SqlStatement read = {"SELECT * FROM dbqueue._read_subscription($1)", {TEXTOID}};

	check_transaction(name);

	SqlResult found = run_as_extension(&read, SQL_ARGUMENTS(SQL_VALUE(CStringGetTextDatum(name))));

	check_usable(name, &found);
	return (Subscription){.name = name,
						  .id = *DatumGetUUIDP(sql_value(&found, 0, COLUMN_ID).value),
						  .queue = DatumGetObjectId(sql_value(&found, 0, COLUMN_QUEUE).value),
						  .options = DatumGetJsonbP(sql_value(&found, 0, COLUMN_OPTIONS).value),
						  .is_paused = DatumGetBool(sql_value(&found, 0, COLUMN_IS_PAUSED).value),
						  .cursor = {DatumGetInt64(sql_value(&found, 0, COLUMN_PASSED).value),
									 DatumGetInt64(sql_value(&found, 0, COLUMN_DELIVERED).value)}};
}

/* Whoever may create queues could make a sequence of that name, so its owner must be the queue's.
 */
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
	PreventCommandIfReadOnly("UPDATE");
	PreventCommandIfParallelMode("UPDATE");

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

static uint32
key_of(const Subscription *subscription)
{
	return lock_key_of_service(&subscription->id);
}

void
subscription_give_up_turn(const Subscription *subscription)
{
	lock_release(LOCK_CONSUMER, key_of(subscription), ExclusiveLock);
}

void
subscription_let_go(const Subscription *subscription)
{
	lock_release(LOCK_MOVER, key_of(subscription), ExclusiveLock);
	lock_release(LOCK_CURSOR, key_of(subscription), ShareLock);
	subscription_give_up_turn(subscription);
}

bool
subscription_hold(Subscription *subscription, bool has_turn)
{
	if (!has_turn && !lock_try(LOCK_CONSUMER, key_of(subscription), ExclusiveLock))
		return false;
	if (!lock_try(LOCK_CURSOR, key_of(subscription), ShareLock))
	{
		subscription_give_up_turn(subscription);
		return false;
	}
	lock_acquire(LOCK_MOVER, key_of(subscription), ExclusiveLock);

	Subscription held = subscription_read(subscription->name);

	if (memcmp(&held.id, &subscription->id, sizeof(pg_uuid_t)) != 0)
	{
		subscription_let_go(subscription);
		return false;
	}
	*subscription = held;
	return true;
}

typedef struct LockWait
{
	uint32 key;
	long timeout_ms; /* 0 for the caller's own lock_timeout */
} LockWait;

static void
wait_for_locks(void *argument)
{
	const LockWait *wait = argument;
	int settings = NewGUCNestLevel();

	if (wait->timeout_ms > 0)
		(void) set_config_option("lock_timeout", psprintf("%ld", wait->timeout_ms), PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	lock_acquire(LOCK_CURSOR, wait->key, ShareLock);
	lock_release(LOCK_CURSOR, wait->key, ShareLock);
	lock_acquire(LOCK_CONSUMER, wait->key, ExclusiveLock);
	AtEOXact_GUC(true, settings);
}

/* PostgreSQL's own queue of waiters makes consumers take turns, and only an error can leave it. */
bool
subscription_await_turn(const Subscription *subscription, Moment deadline)
{
	LockWait wait = {key_of(subscription), 0};

	if (deadline == MOMENT_NEVER)
	{
		wait_for_locks(&wait);
		return true;
	}
	wait.timeout_ms = Max(alarm_timeout(alarm_at_moment(deadline), SLICE_MS), 1);

	ErrorData *error = subtransaction_try(wait_for_locks, &wait);

	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	return error == NULL;
}

void
subscription_move(const Subscription *subscription, Queue *queue, Progress to)
{
	static SqlStatement advance = {"SELECT dbqueue._advance($1, $2, $3)",
								   {UUIDOID, INT8OID, INT8OID}};
	int64 newly_delivered = Max(to.delivered - subscription->cursor.delivered, 0);

	Assert(lock_is_held(LOCK_MOVER, key_of(subscription), ExclusiveLock));
	Assert(to.msg_no > subscription->cursor.msg_no);
	(void) run_as_extension(&advance, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&subscription->id)),
													SQL_VALUE(Int64GetDatum(to.msg_no)),
													SQL_VALUE(Int64GetDatum(newly_delivered))));
	transaction_of(queue)->has_moved_cursor = true;
}
