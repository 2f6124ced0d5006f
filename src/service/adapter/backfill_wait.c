#include "core/compat.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "service/adapter/backfill_progress.h"
#include "service/adapter/backfill_wait.h"

#define LONGEST_PAUSE_MS 250
#define REPORT_WAIT_AFTER_MS 1000

#define WAITING_FOR_LOCK "a lock"
#define WAITING_FOR_ROOM "room in the queue"

static bool
has_waited_too_long(const Backfill *backfill)
{
	return LockTimeout > 0 && clock_has_run(backfill->advanced_at, LockTimeout);
}

/* Returns whether the wait is long enough to be shown. */
static bool
report_wait(Backfill *backfill, const char *reason)
{
	if (!clock_has_run(backfill->advanced_at, REPORT_WAIT_AFTER_MS))
		return false;
	if (backfill->reported_wait == NULL || strcmp(backfill->reported_wait, reason) != 0)
	{
		backfill_record_progress(backfill, reason);
		ereport(NOTICE,
				errmsg("backfill of capture \"%s\" is waiting for %s", backfill->name, reason));
	}
	return true;
}

/* Sleeps for as long as it has waited so far, within bounds. */
static void
pause_backfill(const Backfill *backfill)
{
	long waited_ms = (long) ((clock_now() - backfill->advanced_at) / 1000);

	InvalidateCatalogSnapshot();
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 Min(LONGEST_PAUSE_MS, Max(1, waited_ms)), PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
}

void
backfill_wait_for_room(Backfill *backfill)
{
	if (has_waited_too_long(backfill))
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("queue \"%s\" has no room for the backfill of capture \"%s\"",
					   backfill->queue, backfill->name),
				errdetail("A backfill leaves a tenth of the capacity for live writes, and has "
						  "waited for as long as lock_timeout allows."),
				errhint("Start the queue's consumers, or raise its capacity."));
	(void) report_wait(backfill, WAITING_FOR_ROOM);
	pause_backfill(backfill);
}

void
backfill_wait_for_lock(Backfill *backfill)
{
	TransactionId holder = backfill->batch.holder;

	if (has_waited_too_long(backfill))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("backfill of capture \"%s\" has waited for a lock for as long as "
					   "lock_timeout allows",
					   backfill->name));
	if (!OidIsValid(backfill->locked_table) && holder != backfill->last_holder)
		backfill->holders++;
	backfill->last_holder = holder;

	bool is_reported = report_wait(backfill, WAITING_FOR_LOCK);

	if (is_reported && OidIsValid(backfill->locked_table))
	{
		LockRelationOid(backfill->locked_table, backfill->wanted_mode);
		UnlockRelationOid(backfill->locked_table, backfill->wanted_mode);
	}
	else if (is_reported && TransactionIdIsValid(holder))
		XactLockTableWait(holder, NULL, NULL, XLTW_None);
	else
		pause_backfill(backfill);
}
