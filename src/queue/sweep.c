#include "core/compat.h"

#include "access/xact.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/cursor.h"
#include "queue/retire.h"
#include "queue/row.h"
#include "queue/sweep.h"

#define ROWS_PER_SWEEP 1000
#define RETRY_US USECS_PER_SEC

/* Nothing reports the GRANT or the repair that makes a dead-letter queue usable again. */
#define RETRY_NOWHERE_US (30 * USECS_PER_SEC)

/* Sweeps lag a little, so that messages expiring one after another share a transaction. */
#define PAUSE_US (USECS_PER_SEC / 10)

static void
set_sweep_time(QueueState *state, TimestampTz at, bool only_earlier)
{
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->sweep_at = only_earlier ? Min(state->sweep_at, at) : at;
	LWLockRelease(&state->lock);
}

/* A last lease that no longer is one, because max_attempts has been raised since. */
static bool
reprieve(Queue *queue, Writer *writer, TupleTableSlot *row)
{
	Delivery delivery = row_delivery(queue->def, row);

	delivery.lease = -delivery.lease;
	return delivery.lease > 0 && row_change(queue, writer, row, &delivery, false);
}

TimestampTz
sweep_queue(Queue *queue)
{
	Assert(!queue->def->is_source);

	/* From here on every commit reports its own deadlines, so the snapshot need not have them. */
	set_sweep_time(queue->state, DT_NOEND, false);
	PushActiveSnapshot(GetTransactionSnapshot());

	TimestampTz now = GetCurrentTimestamp();
	Cursor *cursor =
		cursor_open(queue, LANE_SWEEP, (Range){POSITION_FIRST, POSITION_LAST}, GetActiveSnapshot());
	Writer *writer = writer_begin(queue, WRITE_NEW_VERSIONS);
	TupleTableSlot *row;
	int swept = 0;
	int left = 0;
	int64 retry_us = RETRY_NOWHERE_US;

	cursor->latest = now;
	while (swept < ROWS_PER_SWEEP && left < ROWS_PER_SWEEP && (row = cursor_peek(cursor)) != NULL)
	{
		Retirement outcome = retire_if_due(queue, row, now);
		bool is_done =
			outcome == RETIRE_DONE || (outcome == RETIRE_NOT_DUE && reprieve(queue, writer, row));

		swept += is_done;
		left += !is_done;
		if (!is_done && outcome != RETIRE_NOWHERE)
			retry_us = RETRY_US;
		cursor_advance(cursor, is_done);
	}

	TimestampTz next =
		cursor->next_time == DT_NOEND ? DT_NOEND : Max(cursor->next_time, now + PAUSE_US);

	if (left > 0)
		next = Min(next, now + retry_us);
	if (cursor->saw_uncommitted)
		next = Min(next, now + RETRY_US);
	if (swept == ROWS_PER_SWEEP)
		next = now;
	cursor_close(cursor);
	(void) writer_finish(writer);
	PopActiveSnapshot();
	CommandCounterIncrement();
	set_sweep_time(queue->state, next, true);
	return next;
}
