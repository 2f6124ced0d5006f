#include "core/compat.h"

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/resowner.h"

#include "core/locks.h"
#include "core/subtransaction.h"
#include "queue/store/transaction.h"
#include "service/subscription/subscription.h"

#define SLICE_MS 1000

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

	/* A timeout that came together with the lock must be raised here, where it is caught. */
	CHECK_FOR_INTERRUPTS();
	AtEOXact_GUC(true, settings);
}

/*
 * A subtransaction leaves its lock to the transaction, but only the lock's resource owner can give
 * it back, and the caller's is that of its statement.
 */
static void
adopt_turn(uint32 key)
{
	ResourceOwner caller = CurrentResourceOwner;

	lock_acquire(LOCK_CONSUMER, key, ExclusiveLock);
	CurrentResourceOwner = CurTransactionResourceOwner;
	lock_release(LOCK_CONSUMER, key, ExclusiveLock);
	CurrentResourceOwner = caller;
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
	if (error == NULL)
		adopt_turn(wait.key);
	return error == NULL;
}

void
subscription_move(const Subscription *subscription, Queue *queue, Progress to)
{
	int64 newly_delivered = Max(to.delivered - subscription->cursor.delivered, 0);

	Assert(lock_is_held(LOCK_MOVER, key_of(subscription), ExclusiveLock));
	Assert(to.msg_no > subscription->cursor.msg_no);
	(void) progress_advance(&subscription->id, to.msg_no, newly_delivered);
	transaction_of(queue)->has_moved_cursor = true;
}
