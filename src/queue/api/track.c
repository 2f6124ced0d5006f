/*
 * dbqueue.track(), which tells what has become of the messages with one id.
 *
 * One snapshot reads the history and the queue, so each message is told once. A caller that waits
 * is woken by the commits that write history for its id (queue/store/wait.h). It sleeps without a
 * lock, as a consumer does.
 */
#include "core/compat.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "storage/ipc.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/arguments.h"
#include "core/idle_snapshot.h"
#include "queue/api/output.h"
#include "queue/history/history_scan.h"
#include "queue/job/edit.h"
#include "queue/send/own_messages.h"
#include "queue/store/row.h"
#include "queue/store/wait.h"
#include "queue/table/row_status.h"
#include "queue/take/message_state.h"

/* The end of a prepared transaction sends no signal. */
#define LOOK_AGAIN_MS 100

typedef enum TrackColumn
{
	TRACK_NO,
	TRACK_STATE,
	TRACK_ATTEMPTS,
	TRACK_DUE,
	TRACK_LAST_ERROR,
	TRACK_RESULT,
	TRACK_FINISHED_AT,
	TRACK_COLUMNS
} TrackColumn;

typedef struct Tracker
{
	FunctionCallInfo call;
	const char *address;
	int64 id;
	Output output;
	Waiter *waiter;

	/* What the last look has found. */
	int64 finished;
	int64 unfinished;
	bool has_own;		 /* nobody else can finish it before this transaction ends */
	bool expects_change; /* an open transaction has a hand in one of them */
} Tracker;

static void
show_finished(Tracker *tracker, const Queue *queue)
{
	static const int sources[TRACK_COLUMNS] = {[TRACK_NO] = MSG_NO,
											   [TRACK_STATE] = HISTORY_OUTCOME,
											   [TRACK_ATTEMPTS] = MSG_ATTEMPTS,
											   [TRACK_DUE] = MSG_DUE,
											   [TRACK_LAST_ERROR] = HISTORY_LAST_ERROR,
											   [TRACK_RESULT] = HISTORY_RESULT,
											   [TRACK_FINISHED_AT] = HISTORY_FINISHED_AT};
	HistoryScan scan = history_scan_begin(queue, &tracker->id, DT_NOEND);
	TupleTableSlot *row;
	Datum values[TRACK_COLUMNS];
	bool nulls[TRACK_COLUMNS];

	while ((row = history_scan_next(&scan, ForwardScanDirection)) != NULL)
	{
		for (int i = 0; i < TRACK_COLUMNS; i++)
		{
			values[i] = row->tts_values[sources[i]];
			nulls[i] = row->tts_isnull[sources[i]] || i == TRACK_DUE;
		}
		output_values(&tracker->output, values, nulls, TRACK_COLUMNS);
		tracker->finished++;
	}
	history_scan_end(&scan);
}

/* A message that is still in the spool has no number. */
static void
show_unfinished(Tracker *tracker, TupleTableSlot *row, MessageReport report)
{
	Datum values[TRACK_COLUMNS] = {[TRACK_NO] = row->tts_values[MSG_NO],
								   [TRACK_STATE] = CStringGetTextDatum(report.state),
								   [TRACK_ATTEMPTS] = row->tts_values[MSG_ATTEMPTS],
								   [TRACK_DUE] = row->tts_values[MSG_DUE],
								   [TRACK_LAST_ERROR] = PointerGetDatum(report.error)};
	bool nulls[TRACK_COLUMNS] = {[TRACK_NO] = DatumGetInt64(row->tts_values[MSG_NO]) == 0,
								 [TRACK_DUE] = row->tts_isnull[MSG_DUE],
								 [TRACK_LAST_ERROR] = report.error == NULL,
								 [TRACK_RESULT] = true,
								 [TRACK_FINISHED_AT] = true};

	output_values(&tracker->output, values, nulls, TRACK_COLUMNS);
	tracker->unfinished++;
}

static void
show_stored(Tracker *tracker, Queue *queue)
{
	IdScan scan = id_scan_begin(queue, tracker->id, PG_INT64_MIN, ForwardScanDirection);
	TupleTableSlot *row;

	while ((row = id_scan_next(&scan)) != NULL)
	{
		MessageReport report = message_state_report(queue->def, row, GetCurrentTimestamp());

		show_unfinished(tracker, row, report);
		tracker->has_own |= row_is_own(row);
		tracker->expects_change |= report.is_changing;
	}
	id_scan_end(&scan);
}

static void
show_spooled(Tracker *tracker, Queue *queue)
{
	OwnMessages own;

	for (own_messages_begin(&own, queue, tracker->id); own_messages_next(&own);)
	{
		MessageState state = message_state(queue->def, own.row, GetCurrentTimestamp());

		show_unfinished(tracker, own.row, (MessageReport){.state = message_state_name(state)});
		tracker->has_own = true;
	}
	own_messages_end(&own);
}

/* Puts what it finds in place of the last look's rows. */
static void
look(Tracker *tracker, Queue *queue)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue track", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	tuplestore_clear(tracker->output.result->setResult);
	tracker->finished = tracker->unfinished = 0;
	tracker->has_own = tracker->expects_change = false;

	PushActiveSnapshot(GetTransactionSnapshot());
	if (history_is_kept(queue))
		show_finished(tracker, queue);
	show_stored(tracker, queue);
	show_spooled(tracker, queue);
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

static Queue *
open_queue(const Tracker *tracker, bool waits)
{
	Queue *queue = queue_open(tracker->address, QUEUE_BROWSE);

	if (queue->def->is_source)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("queue \"%s\" is a source queue", queue->def->name),
				errhint("Track the message in the target queue that it is transferred to."));
	if (waits && !history_is_kept(queue))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot wait for a message of queue \"%s\", which keeps no history",
					   queue->def->name),
				errhint("Give the queue the option history, such as '1 h'."));
	return queue;
}

static void
check_may_wait(const Tracker *tracker, const Queue *queue)
{
	if (tracker->has_own)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot wait for this transaction's own message in queue \"%s\"",
					   queue->def->name),
				errdetail("No consumer can take it before the commit."),
				errhint("Commit first, and then wait."));
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot wait for queue \"%s\" at this isolation level", queue->def->name),
				errdetail("The transaction's snapshot could never see the message finish."),
				errhint("Wait in a READ COMMITTED transaction."));
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot wait for queue \"%s\" on a standby", queue->def->name),
				errhint("Wait on the primary."));
}

static void
stop_waiting(int code, Datum argument)
{
	Tracker *tracker = (Tracker *) DatumGetPointer(argument);

	if (tracker->waiter != NULL)
		wait_unregister(tracker->waiter);
	tracker->waiter = NULL;
}

/* An id that is unknown may still be on its way. One that was there, and is gone, was purged. */
static void
wait_until_finished(Tracker *tracker, Moment deadline)
{
	bool was_there = false;

	for (;;)
	{
		Queue *queue = open_queue(tracker, true);

		if (tracker->waiter != NULL && !wait_is_for(tracker->waiter, queue))
			stop_waiting(0, PointerGetDatum(tracker));
		if (tracker->waiter == NULL)
			tracker->waiter = wait_register_for_id(queue, tracker->id);
		(void) wait_take_signal(tracker->waiter);

		look(tracker, queue);
		was_there |= tracker->finished + tracker->unfinished > 0;
		if ((was_there && tracker->unfinished == 0) || clock_now() >= deadline)
		{
			queue_close(queue);
			return;
		}
		check_may_wait(tracker, queue);
		queue_release(queue);

		Moment soon = tracker->expects_change ? clock_in(LOOK_AGAIN_MS) : MOMENT_NEVER;

		wait_note_snapshot(tracker->waiter, !idle_snapshot_give_up(tracker->call));
		wait_sleep(tracker->waiter, alarm_at_moment(Min(deadline, soon)));
	}
}

PG_FUNCTION_INFO_V1(dbqueue_track);

/* (queue, id, wait) */
Datum
dbqueue_track(PG_FUNCTION_ARGS)
{
	Tracker *tracker = palloc(sizeof(Tracker));
	int64 wait_us = argument_wait(fcinfo, 2);

	*tracker = (Tracker){.call = fcinfo,
						 .address = argument_required_text(fcinfo, 0, "queue"),
						 .id = DatumGetInt64(argument_required(fcinfo, 1, "id"))};
	output_begin(&tracker->output, fcinfo);
	CommandCounterIncrement();
	if (wait_us == 0)
	{
		Queue *queue = open_queue(tracker, false);

		look(tracker, queue);
		queue_close(queue);
		return (Datum) 0;
	}

	PG_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(tracker));
	{
		wait_until_finished(tracker, clock_now() + wait_us);
	}
	PG_END_ENSURE_ERROR_CLEANUP(stop_waiting, PointerGetDatum(tracker));
	stop_waiting(0, PointerGetDatum(tracker));
	return (Datum) 0;
}
