#include "core/compat.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "utils/wait_event.h"

#include "queue/store/wait.h"
#include "service/subscription/durable.h"

#define LONGEST_PAUSE_MS 64

static bool
standbys_have(XLogRecPtr upto)
{
	if (max_wal_senders == 0 || SyncRepStandbyNames == NULL || SyncRepStandbyNames[0] == '\0')
		return true;
	LWLockAcquire(SyncRepLock, LW_SHARED);
	XLogRecPtr confirmed = WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH];

	LWLockRelease(SyncRepLock);
	return confirmed >= upto;
}

bool
durable_await(XLogRecPtr upto, Moment deadline)
{
	/* A queue's state knows nothing of the commits that came before the server's start. */
	static XLogRecPtr earlier_commits;

	if (XLogRecPtrIsInvalid(earlier_commits))
		earlier_commits = GetFlushRecPtr(NULL);
	upto = Max(upto, earlier_commits);
	XLogFlush(upto);

	for (long pause_ms = 1; !standbys_have(upto); pause_ms = Min(pause_ms * 2, LONGEST_PAUSE_MS))
	{
		if (clock_now() >= deadline)
			return false;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, pause_ms,
						 WAIT_EVENT_SYNC_REP);
		wait_check_client();
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}
