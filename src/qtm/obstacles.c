/*
 * What dbqueue.health asks the engine: which messages wait for an administrator, which waiting
 * consumers hold a snapshot and so hold up VACUUM, and which processes are stuck in a step.
 */
#include "core/compat.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "core/roster.h"
#include "qtm/status.h"
#include "queue/store/holdings.h"
#include "queue/store/row.h"
#include "queue/store/scan.h"
#include "queue/store/wait.h"
#include "queue/take/sweep.h"

#define SET_ASIDE_SHOWN 10
#define ENTRIES_TO_LOOK_AT 4096

/*
 * Adds a row to the result. An error may quote the message, so it is shown only to those who may
 * read the queue.
 */
static void
show_message(ReturnSetInfo *result, const Queue *queue, int64 number, const char *error)
{
	Datum values[] = {Int64GetDatum(number), BoolGetDatum(error == NULL),
					  CStringGetTextDatum(error != NULL ? error : "")};
	bool nulls[] = {number == 0, false, error == NULL || !status_may_read(queue->def->relid)};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/*
 * Shows the error that stops the queue's sweep. If its message has been deleted by hand, which
 * tells the keeper nothing, it has the sweep start over instead, since another message may fail
 * too.
 */
static void
show_unswept(ReturnSetInfo *result, Queue *queue)
{
	QueueState *state = queue->state;

	LWLockAcquire(&state->lock, LW_SHARED);
	SweepProgress progress = state->sweep;
	LWLockRelease(&state->lock);
	if (progress.error[0] == '\0')
		return;

	TupleTableSlot *row = queue_row_slot(queue);
	bool is_current = progress.failed_no == 0 || row_find(queue, progress.failed_no, row);

	ExecDropSingleTupleTableSlot(row);
	if (is_current)
	{
		show_message(result, queue, progress.failed_no, progress.error);
		return;
	}
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state_restart_sweep(state);
	LWLockRelease(&state->lock);
	roster_request_keeper(ALARM_NOW);
}

/* Shows the first few messages that are set aside, on a lease that never runs out. */
static void
show_set_aside(ReturnSetInfo *result, Queue *queue)
{
	LaneScan *scan =
		scan_open(queue, LANE_DUE, (Range){LANE_KEY_FIRST, LANE_KEY_LAST}, GetActiveSnapshot());
	TupleTableSlot *row;

	scan->earliest = scan->latest = SET_ASIDE_UNTIL;
	scan->budget = ENTRIES_TO_LOOK_AT;
	for (int shown = 0; shown < SET_ASIDE_SHOWN && (row = scan_peek(scan)) != NULL; shown++)
	{
		if (row_delivery(queue->def, row).lease != 0)
			show_message(result, queue, scan->key.number, NULL);
		scan_advance(scan, false);
	}
	scan_close(scan);
}

PG_FUNCTION_INFO_V1(dbqueue_find_stuck_messages);

/* Takes a queue, and returns rows of (msg_no, is_set_aside, error). */
Datum
dbqueue_find_stuck_messages(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open_if_usable(PG_GETARG_OID(0), QUEUE_OBSERVE);

	InitMaterializedSRF(fcinfo, 0);
	if (queue == NULL)
		return (Datum) 0;
	if (!queue->def->is_source)
	{
		PushActiveSnapshot(GetLatestSnapshot());
		show_unswept((ReturnSetInfo *) fcinfo->resultinfo, queue);
		show_set_aside((ReturnSetInfo *) fcinfo->resultinfo, queue);
		PopActiveSnapshot();
	}
	queue_release(queue);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(dbqueue_snapshot_waiters);

/* Returns rows of (queue, pid, seconds). */
Datum
dbqueue_snapshot_waiters(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *holders = wait_snapshot_holders();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, holders)
	{
		const SnapshotHolder *holder = lfirst(cell);
		Datum values[] = {ObjectIdGetDatum(holder->queue), Int32GetDatum(holder->pid),
						  Int64GetDatum((clock_now() - holder->since) / USECS_PER_SEC)};
		bool nulls[] = {false, false, false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

static void
copy_trim_error(QueueState *state, void *error)
{
	strlcpy(error, state->trim.error, SWEEP_ERROR_BYTES);
}

PG_FUNCTION_INFO_V1(dbqueue_trim_error);

/* Why the keeper cannot trim a queue's history or unique keys, or NULL. */
Datum
dbqueue_trim_error(PG_FUNCTION_ARGS)
{
	char error[SWEEP_ERROR_BYTES] = "";

	state_visit(PG_GETARG_OID(0), copy_trim_error, error);
	if (error[0] == '\0')
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(error));
}

static bool
has_holding(List *holdings, int pid)
{
	ListCell *cell;

	foreach(cell, holdings)
	{
		if (((Holding *) lfirst(cell))->pid == pid)
			return true;
	}
	return false;
}

PG_FUNCTION_INFO_V1(dbqueue_running_steps);

/*
 * Returns rows of (qtm, pid, seconds). A handler's call is left out, since it shows as a
 * transaction that holds a message.
 */
Datum
dbqueue_running_steps(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *holdings = holdings_list(InvalidOid);

	InitMaterializedSRF(fcinfo, 0);
	roster_lock(LW_SHARED);
	foreach_process(process)
	{
		Moment since = (Moment) pg_atomic_read_u64(&process->busy_since);

		if (process->key.database != MyDatabaseId || since == 0 ||
			(process->key.kind == PROCESS_COMPANION && has_holding(holdings, process->pid)))
			continue;

		Datum values[] = {CStringGetTextDatum(NameStr(process->key.qtm)),
						  Int32GetDatum(process->pid),
						  Int64GetDatum((clock_now() - since) / USECS_PER_SEC)};

		tuplestore_putvalues(result->setResult, result->setDesc, values, (bool[3]){false});
	}
	roster_unlock();
	return (Datum) 0;
}
