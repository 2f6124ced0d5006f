#include "core/compat.h"

#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/wait_event.h"

#include "queue/store/wait.h"

#define LONGEST_SLEEP_MS 3600000

/* The wall clock may be set forward, past the time that is waited for. */
#define WALL_CLOCK_CHECK_MS 1000

/* In the queue's list, the longest waiting first. */
struct Waiter
{
	dsa_pointer self;
	dsa_pointer next;
	QueueState *state; /* meaningful in the waiter's own process only */
	WaitKind kind;
	uint64 id_bit; /* for WAIT_FINISH */
	Latch *latch;
	pg_atomic_uint32 is_signalled;
	bool saw_nothing_left;
	int pid;
	pg_atomic_uint64 snapshot_since; /* the Moment of its first sleep with a snapshot, or 0 */
};

static Waiter *
add_waiter(Queue *queue, WaitKind kind, uint64 id_bit)
{
	QueueState *state = queue->state;
	dsa_pointer pointer = dsa_allocate(shared_area(), sizeof(Waiter));
	Waiter *waiter = shared_address(pointer);
	dsa_pointer *link = &state->waiters;

	*waiter = (Waiter){.self = pointer,
					   .state = state,
					   .kind = kind,
					   .id_bit = id_bit,
					   .latch = MyLatch,
					   .pid = MyProcPid};
	pg_atomic_init_u64(&waiter->snapshot_since, 0);
	pg_atomic_init_u32(&waiter->is_signalled, false);
	state_pin(state);

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	while (DsaPointerIsValid(*link))
		link = &((Waiter *) shared_address(*link))->next;
	*link = pointer;
	LWLockRelease(&state->lock);
	return waiter;
}

Waiter *
wait_register(Queue *queue, WaitKind kind)
{
	return add_waiter(queue, kind, 0);
}

Waiter *
wait_register_for_id(Queue *queue, int64 id)
{
	return add_waiter(queue, WAIT_FINISH, wait_bit_of_id(id));
}

void
wait_unregister(Waiter *waiter)
{
	QueueState *state = waiter->state;
	dsa_pointer *link = &state->waiters;

	Assert(waiter->latch == MyLatch);
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	while (*link != waiter->self)
		link = &((Waiter *) shared_address(*link))->next;
	*link = waiter->next;

	/*
	 * Wake the next consumer, since this one may have used up a signal for a message that it did
	 * not take, or may be the only one that knows when a message falls due.
	 */
	if (waiter->kind == WAIT_ANY_MESSAGE &&
		(!waiter->saw_nothing_left || pg_atomic_read_u32(&waiter->is_signalled)))
		wait_wake(state, (Wakeup){.consumers = 1});
	LWLockRelease(&state->lock);
	state_unpin(state);
	dsa_free(shared_area(), waiter->self);
}

void
wait_note_nothing_left(Waiter *waiter)
{
	waiter->saw_nothing_left = true;
}

void
wait_note_snapshot(Waiter *waiter, bool holds_snapshot)
{
	if (holds_snapshot && pg_atomic_read_u64(&waiter->snapshot_since) == 0)
		pg_atomic_write_u64(&waiter->snapshot_since, clock_now());
}

static void
add_snapshot_holders(QueueState *state, void *argument)
{
	List **holders = argument;

	for (Waiter *waiter = shared_address(state->waiters); waiter != NULL;
		 waiter = shared_address(waiter->next))
	{
		SnapshotHolder holder = {state->key.relid, waiter->pid,
								 (Moment) pg_atomic_read_u64(&waiter->snapshot_since)};

		if (holder.since != 0)
			*holders = lappend(*holders, memcpy(palloc(sizeof(holder)), &holder, sizeof(holder)));
	}
}

List *
wait_snapshot_holders(void)
{
	List *holders = NIL;

	state_visit_all(add_snapshot_holders, &holders);
	return holders;
}

bool
wait_is_for(const Waiter *waiter, const Queue *queue)
{
	return waiter->state == queue->state;
}

bool
wait_take_signal(Waiter *waiter)
{
	return pg_atomic_exchange_u32(&waiter->is_signalled, false);
}

static bool
is_concerned(const Waiter *waiter, const Wakeup *wakeup, int64 consumers_woken)
{
	switch (waiter->kind)
	{
		case WAIT_ANY_MESSAGE:
			return consumers_woken < wakeup->consumers;
		case WAIT_SOME_MESSAGE:
			return wakeup->consumers > 0;
		case WAIT_WATERMARK:
			return wakeup->readers;
		case WAIT_STAGED_ROWS:
			return wakeup->stagers;
		case WAIT_CURSOR:
			return wakeup->followers;
		case WAIT_ROOM:
			return wakeup->senders;
		case WAIT_FINISH:
			return (wakeup->finished & waiter->id_bit) != 0;
	}
	pg_unreachable();
}

void
wait_wake(QueueState *state, Wakeup wakeup)
{
	int64 consumers_woken = 0;

	Assert(LWLockHeldByMeInMode(&state->lock, LW_EXCLUSIVE));
	Assert(!LWLockHeldByMe(&shared_root()->lock));
	for (Waiter *waiter = shared_address(state->waiters); waiter != NULL;
		 waiter = shared_address(waiter->next))
	{
		if (!is_concerned(waiter, &wakeup, consumers_woken) ||
			pg_atomic_exchange_u32(&waiter->is_signalled, true))
			continue;
		if (waiter->kind == WAIT_ANY_MESSAGE)
			consumers_woken++;
		SetLatch(waiter->latch);
	}
}

/* Returns when the latch is set or the time is up, and handles interrupts. */
static void
sleep_watching_client(long timeout_ms)
{
	bool has_client =
		MyProcPort != NULL && whereToSendOutput == DestRemote && WaitEventSetCanReportClosed();
	int events =
		WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH | (has_client ? WL_SOCKET_CLOSED : 0);
	int happened =
		WaitLatchOrSocket(MyLatch, events, has_client ? port_socket(MyProcPort) : PGINVALID_SOCKET,
						  timeout_ms, PG_WAIT_EXTENSION);

	ResetLatch(MyLatch);
	if (happened & WL_SOCKET_CLOSED)
		InterruptPending = ClientConnectionLost = true;
	CHECK_FOR_INTERRUPTS();
}

void
wait_check_client(void)
{
	/*
	 * One event is reported at a time. So a latch that is set would hide the socket, and so would
	 * the signal that has set it, which the first look takes away.
	 */
	ResetLatch(MyLatch);
	sleep_watching_client(0);
	sleep_watching_client(0);
}

void
wait_sleep(Waiter *waiter, Alarm until)
{
	long longest_ms = until.time == DT_NOEND ? LONGEST_SLEEP_MS : WALL_CLOCK_CHECK_MS;

	do
		sleep_watching_client(
			pg_atomic_read_u32(&waiter->is_signalled) ? 0 : alarm_timeout(until, longest_ms));
	while (!alarm_is_due(until) && !pg_atomic_read_u32(&waiter->is_signalled));
}
