/*
 * Token groups for applications.
 *
 * A group is a sequence, dbq."NAME$tokens", and so has an owner, grants and a place in dumps. Its
 * start value is the number of tokens, and its current value the last fencing number.
 *
 * A token is a session lock on (group, pid), so it ends with its connection or with DISCARD ALL. A
 * list in shared memory says who may be holding one; whoever reads it first drops the entries whose
 * locks are gone. One heavyweight lock guards the list and the drawing of fencing numbers.
 */
#include "core/compat.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_sequence.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/extension.h"
#include "catalog/name.h"
#include "core/arguments.h"
#include "core/clock.h"
#include "core/idle_snapshot.h"
#include "core/role.h"
#include "core/shared.h"
#include "core/sql.h"

/* pg_advisory_lock() uses 1 and 2, so SQL cannot take these locks. */
#define TOKEN_LOCK_CLASS 0x0DBA

/* The longest name that a holder may give itself. */
#define MAX_INSTANCE_BYTES 255

/*
 * A waiter polls, since the release of a lock wakes only those who are queued for that very lock.
 */
#define LOOK_AGAIN_MS 50

/* A session that holds a token, or did until lately. */
typedef struct Holder
{
	dsa_pointer next;
	Oid database;
	Oid group;
	int pid;
	int64 fence;
	TimestampTz since;
	char instance[MAX_INSTANCE_BYTES + 1];
} Holder;

static Holder *
next_holder(const Holder *previous)
{
	return shared_address(previous == NULL ? shared_root()->token_holders : previous->next);
}

static LOCKTAG *
tag_of(LOCKTAG *tag, Oid database, Oid group, int pid)
{
	SET_LOCKTAG_ADVISORY(*tag, database, group, pid, TOKEN_LOCK_CLASS);
	return tag;
}

/* Does some session, this one included, hold that token's lock? It finds out by trying the lock. */
static bool
is_held(Oid database, Oid group, int pid)
{
	LOCKTAG tag;
	LockAcquireResult result =
		LockAcquire(tag_of(&tag, database, group, pid), ExclusiveLock, false, true);

	if (result != LOCKACQUIRE_NOT_AVAIL)
		(void) LockRelease(&tag, ExclusiveLock, false);
	return result != LOCKACQUIRE_OK;
}

/* Locks the list, and drops the entries whose tokens have been released. */
static void
lock_holders(void)
{
	dsa_pointer *link = &shared_root()->token_holders;
	LOCKTAG tag;

	(void) LockAcquire(tag_of(&tag, InvalidOid, InvalidOid, 0), ExclusiveLock, false, false);
	while (DsaPointerIsValid(*link))
	{
		dsa_pointer pointer = *link;
		Holder *holder = shared_address(pointer);

		if (is_held(holder->database, holder->group, holder->pid))
			link = &holder->next;
		else
		{
			*link = holder->next;
			dsa_free(shared_area(), pointer);
		}
	}
}

static void
unlock_holders(void)
{
	LOCKTAG tag;

	(void) LockRelease(tag_of(&tag, InvalidOid, InvalidOid, 0), ExclusiveLock, false);
}

static void
report_missing(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("token group \"%s\" does not exist", name),
			errhint("See dbqueue.token_groups, or call dbqueue.create_token_group()."));
}

static Oid
find_group(const char *name)
{
	Oid group = extension_relation(QUEUE_SCHEMA, psprintf("%s$tokens", name));

	if (!OidIsValid(group))
		report_missing(name);
	return group;
}

static int64
count_tokens(Oid group, const char *name)
{
	HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(group));

	if (row == NULL)
		report_missing(name);

	int64 tokens = ((Form_pg_sequence) GETSTRUCT(row))->seqstart;

	ReleaseSysCache(row);
	return tokens;
}

/*
 * Draws the next fencing number. It is at least the time in microseconds, so the numbers still grow
 * when the sequence goes back, in a failover or a restore.
 */
static int64
draw_fence(Oid group)
{
	static SqlStatement draw = {"SELECT setval($1, greatest(pg_sequence_last_value($1) + 1, $2))",
								{REGCLASSOID, INT8OID}};
	RoleSwitch saved = role_assume(BOOTSTRAP_SUPERUSERID);
	SqlResult result =
		sql_run(&draw, SQL_ARGUMENTS(SQL_VALUE(ObjectIdGetDatum(group)),
									 SQL_VALUE(Int64GetDatum(GetCurrentTimestamp()))));

	role_restore(saved);
	return DatumGetInt64(sql_value(&result, 0, 0).value);
}

/* The entry is made before the lock is taken, so that no token is ever held without one. */
static int64
grant_token(Oid group, const char *instance)
{
	int64 fence = draw_fence(group);
	dsa_pointer pointer = dsa_allocate(shared_area(), sizeof(Holder));
	Holder *holder = shared_address(pointer);
	LOCKTAG tag;

	*holder = (Holder){.next = shared_root()->token_holders,
					   .database = MyDatabaseId,
					   .group = group,
					   .pid = MyProcPid,
					   .fence = fence,
					   .since = GetCurrentTimestamp()};
	strlcpy(holder->instance, instance, sizeof(holder->instance));
	shared_root()->token_holders = pointer;
	(void) LockAcquire(tag_of(&tag, MyDatabaseId, group, MyProcPid), ExclusiveLock, true, false);
	return fence;
}

/*
 * Returns the fencing number, or 0 if no token is free. A failed try keeps no lock, so a waiter
 * blocks no DDL.
 */
static int64
try_acquire(const char *name, const char *instance)
{
	Oid group = find_group(name);
	int64 fence = 0;

	if (pg_class_aclcheck(group, GetUserId(), ACL_USAGE) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for token group \"%s\"", name),
				errhint("Its owner can run: GRANT USAGE ON SEQUENCE dbq.\"%s$tokens\" TO %s", name,
						quote_identifier(GetUserNameFromId(GetUserId(), false))));
	LockRelationOid(group, RowExclusiveLock);

	int64 free_tokens = count_tokens(group, name);

	lock_holders();
	for (Holder *holder = next_holder(NULL); holder != NULL; holder = next_holder(holder))
	{
		if (holder->database != MyDatabaseId || holder->group != group)
			continue;
		free_tokens--;
		if (holder->pid == MyProcPid)
			fence = holder->fence;
	}
	if (fence == 0 && free_tokens > 0)
		fence = grant_token(group, instance);
	unlock_holders();
	UnlockRelationOid(group, RowExclusiveLock);
	return fence;
}

/*
 * Sleeps a little, and watches the client's socket, since a client that has gone must not be given
 * the next token.
 */
static void
sleep_until(Moment deadline)
{
	bool has_client =
		MyProcPort != NULL && whereToSendOutput == DestRemote && WaitEventSetCanReportClosed();
	int happened = WaitLatchOrSocket(
		MyLatch,
		WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH | (has_client ? WL_SOCKET_CLOSED : 0),
		has_client ? port_socket(MyProcPort) : PGINVALID_SOCKET,
		alarm_timeout(alarm_at_moment(deadline), LOOK_AGAIN_MS), PG_WAIT_EXTENSION);

	ResetLatch(MyLatch);
	if (happened & WL_SOCKET_CLOSED)
		InterruptPending = ClientConnectionLost = true;
	CHECK_FOR_INTERRUPTS();
}

static char *
group_argument(FunctionCallInfo fcinfo)
{
	return address_local_name("token group", argument_required_text(fcinfo, 0, "token_group"));
}

PG_FUNCTION_INFO_V1(dbqueue_acquire_token);

/*
 * Takes (token_group, instance, wait), and returns the fencing number, or NULL if no token came
 * free.
 */
Datum
dbqueue_acquire_token(PG_FUNCTION_ARGS)
{
	char *name = group_argument(fcinfo);
	char *instance = argument_required_text(fcinfo, 1, "instance");
	Moment deadline = clock_now() + argument_wait(fcinfo, 2);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue token", ALLOCSET_SMALL_SIZES);
	int64 fence;

	PreventCommandIfReadOnly("acquire_token()");
	if (strlen(instance) > MAX_INSTANCE_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("instance name for token group \"%s\" is too long", name),
				errhint("Use at most %d bytes.", MAX_INSTANCE_BYTES));

	MemoryContext caller = MemoryContextSwitchTo(scratch);

	while ((fence = try_acquire(name, instance)) == 0 && clock_now() < deadline)
	{
		MemoryContextReset(scratch);
		(void) idle_snapshot_give_up(fcinfo);
		sleep_until(deadline);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	if (fence == 0)
		PG_RETURN_NULL();

	/* The caller may use the number without ever committing, so it must be on disk now. */
	XLogFlush(XactLastRecEnd);
	PG_RETURN_INT64(fence);
}

PG_FUNCTION_INFO_V1(dbqueue_release_token);

Datum
dbqueue_release_token(PG_FUNCTION_ARGS)
{
	Oid group = find_group(group_argument(fcinfo));
	LOCKTAG tag;

	/*
	 * is_held takes the lock for a moment. Under the list's lock, no other session can be doing
	 * that.
	 */
	lock_holders();
	if (is_held(MyDatabaseId, group, MyProcPid))
		(void) LockRelease(tag_of(&tag, MyDatabaseId, group, MyProcPid), ExclusiveLock, true);
	unlock_holders();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dbqueue_token_holders);

/* Returns rows of (sequence, instance, pid, fence, since). */
Datum
dbqueue_token_holders(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	lock_holders();
	for (Holder *holder = next_holder(NULL); holder != NULL; holder = next_holder(holder))
	{
		Datum values[] = {ObjectIdGetDatum(holder->group), CStringGetTextDatum(holder->instance),
						  Int32GetDatum(holder->pid), Int64GetDatum(holder->fence),
						  TimestampTzGetDatum(holder->since)};
		bool nulls[lengthof(values)] = {false};

		if (holder->database == MyDatabaseId)
			tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	unlock_holders();
	return (Datum) 0;
}
