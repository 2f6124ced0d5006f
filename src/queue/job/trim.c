#include "core/compat.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "queue/history/history.h"
#include "queue/job/trim.h"
#include "queue/job/unique.h"
#include "queue/store/row.h"
#include "queue/table/heap_row.h"

#define ROWS_PER_STEP 5000

/* A row with values out of line counts as this many. */
#define COSTLY_ROW 20

#define RETRY_US USECS_PER_SEC
#define RETRY_LEFT_US (10 * USECS_PER_SEC)
#define RETRY_FAILED_US (30 * USECS_PER_SEC)

typedef struct Pass Pass;

/* A step's pass over one table. */
struct Pass
{
	Relation table;
	int time_column;
	int64 due_after; /* a row is due this long after the time in that column */
	bool (*remove)(Pass *pass, TupleTableSlot *row);
	UniqueKeys *keys;

	TimestampTz now;
	TimestampTz from;	  /* the due time at which it starts */
	TrimProgress *result; /* both passes lower its times */
};

static void
leave_behind(Pass *pass, TimestampTz due)
{
	TrimProgress *result = pass->result;

	result->left_from = Min(result->left_from, due);
	result->left_until = Min(result->left_until, pass->now + RETRY_LEFT_US);
}

/* `bounds` lead up to the time column, and have room for it. */
static void
run_pass(Pass *pass, Oid index_id, ScanKeyData *bounds, int count)
{
	Relation index = index_open(index_id, RowExclusiveLock);
	TupleTableSlot *row = table_slot_create(pass->table, NULL);
	TrimProgress *result = pass->result;
	int rows_left = ROWS_PER_STEP;
	SnapshotData dirty;
	bool isnull;

	InitDirtySnapshot(dirty);
	ScanKeyInit(
		&bounds[count], (AttrNumber) (count + 1), BTGreaterEqualStrategyNumber, F_TIMESTAMP_GE,
		TimestampTzGetDatum(pass->from == DT_NOBEGIN ? DT_NOBEGIN : pass->from - pass->due_after));

	IndexScanDesc scan = begin_index_scan(pass->table, index, &dirty, count + 1);

	index_rescan(scan, bounds, count + 1, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, row))
	{
		TimestampTz time = DatumGetTimestampTz(slot_getattr(row, pass->time_column + 1, &isnull));
		TimestampTz due = Min(Max(time, MIN_TIMESTAMP), END_TIMESTAMP) + pass->due_after;

		CHECK_FOR_INTERRUPTS();
		if (due > pass->now || rows_left <= 0)
		{
			result->from = Min(result->from, due);
			result->next = Min(result->next, due > pass->now ? due + TRIM_LAG_US : pass->now);
			break;
		}
		if (TransactionIdIsValid(dirty.xmin) || !pass->remove(pass, row))
			leave_behind(pass, due);
		else
			rows_left -= row_is_large(row) ? COSTLY_ROW : 1;
	}
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	index_close(index, NoLock);
}

static bool
remove_history(Pass *pass, TupleTableSlot *row)
{
	return heap_row_delete(pass->table, row->tts_tid, false) == TM_Ok;
}

static void
trim_history(Queue *queue, Pass pass)
{
	Oid by_time = history_lock(queue, RowExclusiveLock)->by_time;
	ScanKeyData bounds[1];

	pass.table = table_open(queue->def->history_table, NoLock);
	pass.time_column = HISTORY_FINISHED_AT;
	pass.due_after = queue->def->history_us;
	pass.remove = remove_history;
	run_pass(&pass, by_time, bounds, 0);
	table_close(pass.table, NoLock);
}

static bool
check_key(Pass *pass, TupleTableSlot *row)
{
	UniqueKey key = unique_key_from_row(row);

	return unique_check_key(pass->keys, &key, pass->now);
}

static void
trim_keys(Queue *queue, Pass pass)
{
	UniqueKeys keys = unique_keys_open(queue);
	ScanKeyData bounds[2];

	pass.keys = &keys;
	pass.table = keys.side->table;
	pass.time_column = KEY_CHECK_AT;
	pass.remove = check_key;
	ScanKeyInit(&bounds[0], 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(queue->def->relid));
	run_pass(&pass, unique_keys_by_time(), bounds, 1);
	unique_keys_close(&keys);
}

/*
 * Takes over the time that commits have reported. The step reads the tables after this, so each row
 * is either seen by the step or reported anew by its commit.
 */
static TrimProgress
begin_step(QueueState *state, TimestampTz now)
{
	TrimProgress *progress = &state->trim;

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	progress->from = Min(progress->from, state->trim_at);
	state->trim_at = DT_NOEND;
	if (progress->left_until <= now)
	{
		progress->from = Min(progress->from, progress->left_from);
		progress->left_from = progress->left_until = DT_NOEND;
	}

	/* If the keeper dies during the step, this has it done again soon. */
	progress->next = now + RETRY_US;

	TrimProgress copy = *progress;

	LWLockRelease(&state->lock);
	return copy;
}

TrimProgress
trim_step(Queue *queue)
{
	TimestampTz now = GetCurrentTimestamp();
	TrimProgress progress = begin_step(queue->state, now);
	Pass pass = {.now = now, .from = Min(progress.from, now), .result = &progress};

	progress.from = progress.next = DT_NOEND;
	progress.error[0] = '\0';
	if (history_is_kept(queue))
		trim_history(queue, pass);
	if (extension_is_updated())
		trim_keys(queue, pass);
	return progress;
}

static void
store_progress(QueueState *state, void *progress)
{
	state->trim = *(TrimProgress *) progress;
}

void
trim_note_success(Oid relid, TrimProgress *progress)
{
	state_visit(relid, store_progress, progress);
}

static void
postpone(QueueState *state, void *until)
{
	TrimProgress *progress = &state->trim;

	progress->from = Min(Min(progress->from, progress->left_from), state->trim_at);
	state->trim_at = progress->left_from = progress->left_until = DT_NOEND;
	progress->next = *(TimestampTz *) until;
}

void
trim_postpone(Oid relid, TimestampTz until)
{
	state_visit(relid, postpone, &until);
}

static void
store_failure(QueueState *state, void *argument)
{
	const ErrorData *error = argument;
	bool is_locked = error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
	int length = (int) strlen(error->message);

	if (!is_locked)
		strlcpy(state->trim.error, error->message,
				pg_mbcliplen(error->message, length, SWEEP_ERROR_BYTES - 1) + 1);
	postpone(state,
			 &(TimestampTz){GetCurrentTimestamp() + (is_locked ? RETRY_US : RETRY_FAILED_US)});
}

void
trim_note_failure(Oid relid, ErrorData *error)
{
	state_visit(relid, store_failure, error);
}

/* The queues that are due, and when the first of the others will be. */
typedef struct Agenda
{
	TimestampTz now;
	List *due;
	TimestampTz next;
} Agenda;

static void
add_to_agenda(QueueState *state, void *argument)
{
	Agenda *agenda = argument;
	TimestampTz at = Min(state_trim_time(state), Min(state->trim.next, state->trim.left_until));

	if (at <= agenda->now)
		agenda->due = lappend_oid(agenda->due, state->key.relid);
	else
		agenda->next = Min(agenda->next, at);
}

List *
trim_due_queues(TimestampTz *next)
{
	Agenda agenda = {.now = GetCurrentTimestamp(), .next = DT_NOEND};

	state_visit_all(add_to_agenda, &agenda);
	*next = agenda.next;
	return agenda.due;
}
