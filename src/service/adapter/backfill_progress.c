#include "core/compat.h"

#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "catalog/extension.h"
#include "core/sql.h"
#include "service/adapter/backfill_progress.h"

#define RECORD_EVERY_MS 100
#define NOTICE_EVERY_MS 5000

/* With the capture's trigger, this names the lock by which dbqueue.backfills knows that it runs. */
#define RUNNING_LOCK 0x0DB9

void
backfill_next_transaction(void)
{
	SPI_commit();
	SetConfigOption("transaction_isolation", "read committed", PGC_USERSET, PGC_S_SESSION);
}

/* Runs one of the functions in sql/adapter/backfills.sql. */
static SqlResult
keep_books(SqlStatement *statement, const Backfill *backfill, const char *waiting_for)
{
	return sql_run_as(
		extension_owner(), statement,
		SQL_ARGUMENTS(
			SQL_VALUE(CStringGetTextDatum(backfill->name)),
			SQL_VALUE(ObjectIdGetDatum(backfill->table)), SQL_VALUE(Int64GetDatum(backfill->read)),
			SQL_VALUE(Int64GetDatum(backfill->sent)),
			waiting_for == NULL ? SQL_NULL : SQL_VALUE(CStringGetTextDatum(waiting_for))));
}

/* A session's lock of this sort outlasts commits, but PostgreSQL releases it at any abort. */
static LOCKTAG
running_lock(const Backfill *backfill)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, TriggerRelationId, backfill->trigger, RUNNING_LOCK);
	return tag;
}

List *
backfill_begin(Backfill *backfill)
{
	static SqlStatement begin = {"SELECT dbqueue._begin_backfill($1, $2)", {TEXTOID, REGCLASSOID}};
	LOCKTAG running = running_lock(backfill);

	if (LockAcquire(&running, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("capture \"%s\" is already being backfilled", backfill->name),
				errhint("See dbqueue.backfills."));

	SqlResult begun = keep_books(&begin, backfill, NULL);

	backfill->estimated_rows = DatumGetInt64(sql_value(&begun, 0, 0).value);
	backfill->advanced_at = backfill->noticed_at = clock_now();
	if (get_rel_relkind(backfill->table) != RELKIND_PARTITIONED_TABLE)
		return list_make1_oid(backfill->table);
	return find_all_inheritors(backfill->table, NoLock, NULL);
}

void
backfill_record_progress(Backfill *backfill, const char *waiting_for)
{
	static SqlStatement note = {"SELECT dbqueue._note_backfill($1, $2, $3, $4, $5)",
								{TEXTOID, REGCLASSOID, INT8OID, INT8OID, TEXTOID}};

	(void) keep_books(&note, backfill, waiting_for);
	backfill_next_transaction();
	backfill->recorded_at = clock_now();
	backfill->reported_wait = waiting_for;
}

void
backfill_advance(Backfill *backfill)
{
	if (backfill->place != NULL)
		pfree(backfill->place);
	backfill->place = backfill->batch.last;
	backfill->read += backfill->batch.read;
	backfill->sent += backfill->batch.sent;
	backfill->advanced_at = clock_now();
	backfill->holders = 0;

	if (backfill->reported_wait != NULL || clock_has_run(backfill->recorded_at, RECORD_EVERY_MS))
		backfill_record_progress(backfill, NULL);
	if (clock_has_run(backfill->noticed_at, NOTICE_EVERY_MS))
	{
		char *of_all = backfill->estimated_rows < backfill->read
						   ? ""
						   : psprintf(" of about %lld", (long long) backfill->estimated_rows);

		ereport(NOTICE, errmsg("backfill of capture \"%s\" has read %lld%s rows, and sent %lld",
							   backfill->name, (long long) backfill->read, of_all,
							   (long long) backfill->sent));
		backfill->noticed_at = clock_now();
	}
}

void
backfill_finish(const Backfill *backfill)
{
	static SqlStatement finish = {"SELECT dbqueue._finish_backfill($1, $2, $3, $4)",
								  {TEXTOID, REGCLASSOID, INT8OID, INT8OID}};
	LOCKTAG running = running_lock(backfill);

	(void) keep_books(&finish, backfill, NULL);
	SPI_commit();
	(void) LockRelease(&running, ExclusiveLock, true);
	ereport(NOTICE, errmsg("backfill of capture \"%s\" is done: %lld read, %lld sent",
						   backfill->name, (long long) backfill->read, (long long) backfill->sent));
}
