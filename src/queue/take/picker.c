#include "core/compat.h"

#include "access/xact.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/store/passed.h"
#include "queue/take/picker.h"

/* Numbers that a scan covers beyond those wanted, for the rows that other consumers hold. */
#define SPARE_NUMBERS 8

/*
 * Processes read the clock at slightly different times, so only a larger difference means that it
 * has been set back.
 */
#define CLOCK_STEP_US USECS_PER_SEC

/* After the clock has been set back, a range may cover a row that has not lapsed any more. */
static void
revive_lapsed_rows(QueueState *state)
{
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state_forget_ranges(state);
	LWLockRelease(&state->lock);
}

static void
open_scans(Picker *picker, int64 expected)
{
	Queue *queue = picker->queue;
	Range all = {LANE_KEY_FIRST, LANE_KEY_LAST};

	if (picker->selector->subject != NULL)
	{
		int64 group = lane_subject_group(picker->selector->subject);
		Range subject = {{group, PG_INT64_MIN, PG_INT64_MIN},
						 {group + (INT64CONST(1) << RANK_BITS), PG_INT64_MIN, PG_INT64_MIN}};

		picker->ready = scan_open(queue, LANE_SUBJECT, subject, picker->snapshot);
		picker->ready->latest = NO_TIME;
		picker->due = scan_open(queue, LANE_SUBJECT, subject, picker->snapshot);
		picker->due->earliest = NO_TIME + 1;
	}
	else
	{
		picker->ready = queue->def->by_priority
							? scan_open(queue, LANE_PRIORITY, all, picker->snapshot)
							: scan_open_numbers(queue, 0, PG_INT64_MAX, picker->snapshot);
		picker->ready->expected = expected + SPARE_NUMBERS;
		picker->due = scan_open(queue, LANE_DUE, all, picker->snapshot);
	}
	picker->due->latest = picker->now;
}

void
picker_open(Picker *picker, Queue *queue, const Selector *selector, int64 expected)
{
	Assert(!queue->def->is_source);
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	*picker = (Picker){.queue = queue,
					   .selector = selector,
					   .now = GetCurrentTimestamp(),
					   .snapshot = GetActiveSnapshot(),
					   .next_due = DT_NOEND};

	if (unlikely(picker->now + CLOCK_STEP_US < queue->state->skipped_as_of))
		revive_lapsed_rows(queue->state);
	if (selector->has_id)
		picker->ready = scan_open_id(queue, selector->id, picker->snapshot);
	else
		open_scans(picker, expected);
}

/* A look by id passes only the messages that share it, and cannot be resumed. */
void
picker_bound(Picker *picker, int64 budget, ResumeKeys *resume)
{
	if (picker->due == NULL)
	{
		resume->is_set = false;
		return;
	}
	picker->resume = resume;
	picker->ready->budget = picker->due->budget = budget;
	if (!resume->is_set)
		return;
	scan_resume(picker->ready, resume->ready);
	scan_resume(picker->due, resume->due);

	/*
	 * A message may have appeared before the resume keys, and its signal has been used up. So the
	 * caller must look again from the start.
	 */
	picker->saw_uncommitted = true;
}

/* Once either scan has run out of budget, it is not known which row comes next. */
static bool
has_stopped(const Picker *picker)
{
	return picker->resume != NULL && (picker->ready->has_stopped || picker->due->has_stopped);
}

/* The scan whose next row goes first, or NULL if both are at their end. */
static LaneScan *
first_in_order(Picker *picker)
{
	const QueueDef *def = picker->queue->def;
	LaneScan *ready = picker->ready;
	LaneScan *due = picker->due;

	if (scan_peek(ready) == NULL)
		return due != NULL && scan_peek(due) != NULL ? due : NULL;
	if (due == NULL)
		return ready;

	/* The number lane has no rank, and a FIFO queue only one. */
	if (scan_peek_up_to(due, def->by_priority ? ready->key.group : PG_INT64_MAX) == NULL)
		return ready;
	if (def->by_priority && due->key.group < ready->key.group)
		return due;
	return due->key.number < ready->key.number ? due : ready;
}

static bool
is_due(Picker *picker, TupleTableSlot *row)
{
	bool isnull;

	if (column_is_null(row, MSG_DUE))
		return true;

	TimestampTz due = DatumGetTimestampTz(slot_getattr(row, MSG_DUE + 1, &isnull));

	if (due <= picker->now)
		return true;
	picker->next_due = Min(picker->next_due, due);
	return false;
}

TupleTableSlot *
picker_next(Picker *picker)
{
	Assert(picker->snapshot == GetActiveSnapshot());
	while ((picker->current = first_in_order(picker)) != NULL && !has_stopped(picker))
	{
		TupleTableSlot *row = picker->current->row;

		if (!selector_matches(picker->selector, row) || !is_due(picker, row))
			picker_pass(picker, false);
		else if (picker->current->is_contended)
		{
			passed_note(picker->queue, row);
			picker_pass(picker, true);
		}
		else
			return row;
	}
	return NULL;
}

void
picker_taken(Picker *picker)
{
	scan_advance(picker->current, true);
}

void
picker_pass(Picker *picker, bool look_again)
{
	picker->saw_uncommitted |= look_again;
	scan_advance(picker->current, false);
}

/*
 * The sweep lane does not lead to a spent row that is not marked yet. Such a row must stay
 * uncovered, so that the keeper finds it in the due lane.
 */
void
picker_pass_lapsed(Picker *picker)
{
	QueueState *state = picker->queue->state;

	if (!lane_has_lapsed(picker->queue->def, picker->current->row, picker->now))
	{
		picker_pass(picker, false);
		return;
	}
	if (state->skipped_as_of < picker->now)
	{
		LWLockAcquire(&state->lock, LW_EXCLUSIVE);
		state->skipped_as_of = Max(state->skipped_as_of, picker->now);
		LWLockRelease(&state->lock);
	}
	scan_skip_for_good(picker->current);
}

void
picker_close(Picker *picker)
{
	if (picker->resume != NULL)
		*picker->resume = (ResumeKeys){has_stopped(picker), scan_resume_key(picker->ready),
									   scan_resume_key(picker->due)};
	picker->saw_uncommitted |= picker->ready->saw_uncommitted;
	scan_close(picker->ready);
	if (picker->due != NULL)
	{
		picker->saw_uncommitted |= picker->due->saw_uncommitted;
		picker->next_due = Min(picker->next_due, picker->due->next_time);
		scan_close(picker->due);
	}
	PopActiveSnapshot();
	CommandCounterIncrement();
}
