/*
 * How a queue's attempts are going, for dbqueue.queue_activity and dbqueue.health: which messages
 * have failed, and which lease is the oldest.
 *
 * Such messages are all in the due lane. If that is too long, they are counted in the table, as
 * census.c does.
 */
#include "core/compat.h"

#include <math.h>

#include "access/heapam.h"
#include "funcapi.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "queue/survey/census.h"
#include "queue/store/row.h"
#include "queue/store/scan.h"
#include "queue/table/pages.h"
#include "queue/take/message_state.h"
#include "queue/take/receipt.h"

/* The earliest message of some sort. It is read again afterwards, when no page is locked. */
typedef struct Earliest
{
	TimestampTz time; /* DT_NOEND if there is none */
	int64 number;
} Earliest;

typedef struct Activity
{
	Queue *queue;
	TimestampTz now;
	TupleTableSlot *row;
	int64 retrying;	  /* they have failed, and wait for their next attempt */
	int64 failing;	  /* those, and the ones that are having it */
	Earliest failure; /* by when it was sent */
	Earliest lease;	  /* by when it was leased */
	bool is_estimated;
} Activity;

static void
consider(Earliest *earliest, TimestampTz time, int64 number)
{
	if (time < earliest->time || (time == earliest->time && number < earliest->number))
		*earliest = (Earliest){time, number};
}

static void
count_row(Activity *activity, TupleTableSlot *row)
{
	if (column_is_null(row, MSG_DUE))
		return;

	Delivery delivery = row_delivery(activity->queue->def, row);
	MessageState state = message_state(activity->queue->def, row, activity->now);
	int64 number = DatumGetInt64(row->tts_values[MSG_NO]);
	TimestampTz sent = DatumGetTimestampTz(row->tts_values[MSG_TIME]);
	bool is_leased = state == MESSAGE_LEASED;

	/* One that is set aside has a row of its own in dbqueue.health. */
	if (state == MESSAGE_EXPIRED || state == MESSAGE_SPENT ||
		(is_leased && delivery.holder == NULL))
		return;
	if (is_leased)
		consider(&activity->lease, receipt_lease_start(delivery.lease, sent, activity->now),
				 number);

	/* A running lease is an attempt that has not failed yet. */
	if (delivery.attempts > (is_leased ? 1 : 0))
	{
		activity->retrying += !is_leased;
		activity->failing++;
		consider(&activity->failure, sent, number);
	}
}

/* Says whether it reached the end. */
static bool
count_in_lane(Activity *activity)
{
	LaneScan *scan = scan_open(activity->queue, LANE_DUE, (Range){LANE_KEY_FIRST, LANE_KEY_LAST},
							   GetActiveSnapshot());
	TupleTableSlot *row;

	scan->budget = CENSUS_LANE_BUDGET;
	while ((row = scan_peek(scan)) != NULL)
	{
		count_row(activity, row);
		scan_advance(scan, false);
	}

	bool is_complete = !scan->has_stopped;

	scan_close(scan);
	return is_complete;
}

static void
count_if_visible(HeapTuple row, Buffer buffer, void *argument)
{
	Activity *activity = argument;

	if (!HeapTupleSatisfiesVisibility(row, GetActiveSnapshot(), buffer))
		return;
	count_row(activity, ExecStoreHeapTuple(row, activity->row, false));
	ExecClearTuple(activity->row);
}

/* A sample may find less than the lane has already shown. */
static void
count_in_table(Activity *activity)
{
	Queue *queue = activity->queue;
	BlockNumber pages = RelationGetNumberOfBlocks(queue->table);
	BlockNumber wanted = census_pages_to_read(pages);
	double scale = wanted == pages ? 1 : (double) pages / wanted;
	Activity lane = *activity;

	activity->retrying = activity->failing = 0;
	activity->row = MakeSingleTupleTableSlot(queue->def->columns, &TTSOpsHeapTuple);
	pages_visit(queue->table, pages, wanted, count_if_visible, activity);
	ExecDropSingleTupleTableSlot(activity->row);
	activity->retrying = Max(lane.retrying, llround((double) activity->retrying * scale));
	activity->failing = Max(lane.failing, llround((double) activity->failing * scale));
	activity->is_estimated = wanted < pages;
}

/* The columns of the result, as in sql/queue/activity.sql. */
typedef enum Column
{
	RETRYING,
	FAILING,
	FAILING_NO,
	FAILING_SINCE,
	FAILING_ATTEMPTS,
	FAILING_ERROR,
	LEASE_NO,
	LEASED_AT,
	HOLDER,
	FAILED,
	DEAD_LETTERED,
	ROLLED_BACK,
	ROLLBACKS_IN_A_ROW,
	ROLLED_BACK_AT,
	ESTIMATED
} Column;

typedef struct Figures
{
	Datum values[ESTIMATED + 1];
	bool nulls[ESTIMATED + 1];
} Figures;

static void
put(Figures *figures, Column column, Datum value)
{
	figures->values[column] = value;
	figures->nulls[column] = false;
}

static void
put_text(Figures *figures, Column column, const text *value)
{
	if (value != NULL)
		put(figures, column, PointerGetDatum(DatumGetTextPCopy(PointerGetDatum(value))));
}

/* An error may quote the message, so only a reader of the queue sees it. */
static void
put_earliest(Figures *figures, const Activity *activity)
{
	Queue *queue = activity->queue;
	TupleTableSlot *row = queue_row_slot(queue);

	if (activity->failure.time != DT_NOEND && row_find(queue, activity->failure.number, row))
	{
		put(figures, FAILING_NO, Int64GetDatum(activity->failure.number));
		put(figures, FAILING_SINCE, TimestampTzGetDatum(activity->failure.time));
		put(figures, FAILING_ATTEMPTS, Int32GetDatum(row_delivery(queue->def, row).attempts));
		if (queue_may_be_read(queue))
			put_text(figures, FAILING_ERROR, row_last_error(queue->def, row, activity->now));
	}
	if (activity->lease.time != DT_NOEND && row_find(queue, activity->lease.number, row))
	{
		put(figures, LEASE_NO, Int64GetDatum(activity->lease.number));
		put(figures, LEASED_AT, TimestampTzGetDatum(activity->lease.time));
		put_text(figures, HOLDER, row_delivery(queue->def, row).holder);
	}
	ExecDropSingleTupleTableSlot(row);
}

static void
put_counters(Figures *figures, QueueState *state)
{
	LWLockAcquire(&state->lock, LW_SHARED);
	put(figures, FAILED, Int64GetDatum(state->counters.failed));
	put(figures, DEAD_LETTERED, Int64GetDatum(state->counters.dead_lettered));
	put(figures, ROLLED_BACK, Int64GetDatum(state->rollbacks.messages));
	if (state->rollbacks.messages > 0 && state->rollbacks.dequeued == state->counters.dequeued)
	{
		put(figures, ROLLBACKS_IN_A_ROW, Int64GetDatum(state->rollbacks.in_a_row));
		put(figures, ROLLED_BACK_AT, TimestampTzGetDatum(state->rollbacks.last_at));
	}
	LWLockRelease(&state->lock);
}

PG_FUNCTION_INFO_V1(dbqueue_survey_activity);

/* (queue) -> dbqueue._activity, or NULL if the queue is locked or not usable */
Datum
dbqueue_survey_activity(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open_if_usable(PG_GETARG_OID(0), QUEUE_OBSERVE);
	Figures figures = {0};
	TupleDesc columns;

	if (queue == NULL)
		PG_RETURN_NULL();
	PushActiveSnapshot(GetLatestSnapshot());

	Activity activity = {.queue = queue,
						 .now = GetCurrentTimestamp(),
						 .failure.time = DT_NOEND,
						 .lease.time = DT_NOEND};

	if (!queue->def->is_source && !count_in_lane(&activity))
		count_in_table(&activity);
	memset(figures.nulls, true, sizeof(figures.nulls));
	put(&figures, RETRYING, Int64GetDatum(activity.retrying));
	put(&figures, FAILING, Int64GetDatum(activity.failing));
	put(&figures, ESTIMATED, BoolGetDatum(activity.is_estimated));
	put_earliest(&figures, &activity);
	put_counters(&figures, queue->state);
	PopActiveSnapshot();
	queue_release(queue);

	(void) get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(columns), figures.values, figures.nulls));
}
