#include "core/compat.h"

#include "access/heapam.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "core/settings.h"
#include "queue/store/scan.h"
#include "queue/store/range_audit.h"
#include "queue/store/transaction.h"

/* Walking fewer dead entries than this is cheaper than jumping over them. */
#define ENTRIES_WORTH_A_RANGE 8

/* A long walk teaches as it goes, so that it is not all lost to a burst of cuts. */
#define ENTRIES_BETWEEN_LESSONS 512

/* Dead entries between two own removals that a rollback may as well forget. */
#define ENTRIES_WITHIN_HELD 64

typedef enum RowStatus
{
	ROW_GONE,
	ROW_MINE,	/* removed by this transaction */
	ROW_HIDDEN, /* there, but not to this snapshot */
	ROW_CONTENDED,
	ROW_VISIBLE
} RowStatus;

static Cursor *
create_cursor(Queue *queue, Lane lane, Range range, Snapshot snapshot)
{
	Cursor *cursor = palloc(sizeof(Cursor));

	*cursor =
		(Cursor){.earliest = PG_INT64_MIN,
				 .latest = PG_INT64_MAX,
				 .budget = PG_INT64_MAX,
				 .hides_own_removals = !queue->def->is_source,
				 .next_time = PG_INT64_MAX,
				 .remembers = lane != LANE_ID && queue->ranges_apply && setting_skip_empty_ranges,
				 .memory = CurrentMemoryContext,
				 .queue = queue,
				 .lane = lane,
				 .snapshot = snapshot,
				 .rest = range,
				 .run.range = {range.from, range.from}};
	return cursor;
}

Cursor *
cursor_open(Queue *queue, Lane lane, Range range, Snapshot snapshot)
{
	return create_cursor(queue, lane, range, snapshot);
}

Cursor *
cursor_open_numbers(Queue *queue, int64 first, int64 end, Snapshot snapshot)
{
	return create_cursor(queue, LANE_NUMBER, (Range){{0, NO_TIME, first}, {0, NO_TIME, end}},
						 snapshot);
}

Cursor *
cursor_open_id(Queue *queue, int64 id, Snapshot snapshot)
{
	Cursor *cursor =
		create_cursor(queue, LANE_ID, (Range){POSITION_FIRST, POSITION_LAST}, snapshot);

	cursor->id = id;
	return cursor;
}

static void
hand_over_held(Cursor *cursor)
{
	EmptyRun *run = &cursor->run;

	if (position_before(run->held.from, run->held.to))
		tally_hold(cursor->queue, cursor->lane, run->held);
	run->held.to = run->held.from;
}

/* Publishes the run, up to `end` at most, and starts the next one at `next`. */
static void
end_run(Cursor *cursor, Position end, Position next)
{
	EmptyRun *run = &cursor->run;
	QueueState *state = cursor->queue->state;
	Range range = {run->range.from, end};

	if (run->entries > 0 && cursor->remembers && position_before(range.from, range.to))
	{
		/* The tally hears first: if that fails, nothing has been published. */
		hand_over_held(cursor);
		LWLockAcquire(&state->lock, LW_EXCLUSIVE);
		ranges_add(&state->empty[cursor->lane], range, cursor->generation,
				   run->entries < ENTRIES_WORTH_A_RANGE);
		LWLockRelease(&state->lock);
	}
	*run = (EmptyRun){.range = {next, next}};
}

static void
extend_run(Cursor *cursor, bool is_mine)
{
	EmptyRun *run = &cursor->run;

	/* Another version of this very row is there. */
	if (!cursor->remembers || position_before(cursor->position, run->range.from))
		return;

	run->entries++;
	run->range.to = position_after(cursor->position);
	run->since_held++;
	if (!is_mine)
		return;

	if (run->since_held > ENTRIES_WITHIN_HELD)
		hand_over_held(cursor);
	if (!position_before(run->held.from, run->held.to))
		run->held.from = cursor->position;
	run->held.to = run->range.to;
	run->since_held = 0;
}

static void
break_run(Cursor *cursor)
{
	end_run(cursor, cursor->position, position_after(cursor->position));
}

static void
begin_scan(Cursor *cursor, ScanKey keys, int count)
{
	if (cursor->scan == NULL)
	{
		cursor->scan = begin_index_scan(
			cursor->queue->table, queue_index(cursor->queue, cursor->lane), SnapshotAny, count);
		cursor->scan->xs_want_itup = cursor->lane != LANE_ID;

		/* Entries that the index hides still cost their pages, so they are worth learning. */
		if (cursor->remembers)
			cursor->scan->ignore_killed_tuples = false;
	}
	index_rescan(cursor->scan, keys, count, NULL, 0);
	cursor->is_scanning = true;
}

static void
scan_stretch(Cursor *cursor, Range stretch)
{
	ScanKeyData keys[2];

	lane_scan_keys(cursor->lane, stretch, keys);
	cursor->scan_end = stretch.to;
	begin_scan(cursor, keys, 2);
}

/* Starts an index scan of the next stretch that is not known to be empty. */
static bool
start_scan(Cursor *cursor)
{
	QueueState *state = cursor->queue->state;
	Range stretch = {cursor->rest.from, POSITION_LAST};

	if (!position_before(cursor->rest.from, cursor->rest.to))
		return false;
	if (cursor->lane == LANE_ID)
	{
		ScanKeyData key;

		ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(cursor->id));
		cursor->scan_end = POSITION_LAST;
		begin_scan(cursor, &key, 1);
		return true;
	}

	if (cursor->remembers)
	{
		LWLockAcquire(&state->lock, LW_SHARED);
		cursor->generation = state->empty[cursor->lane].generation;
		stretch = ranges_skip(&state->empty[cursor->lane], cursor->rest.from);
		LWLockRelease(&state->lock);
		range_audit(cursor->queue, cursor->lane, ((Range){cursor->rest.from, stretch.from}));
	}
	cursor->rest.from = stretch.from;
	cursor->run = (EmptyRun){.range = {stretch.from, stretch.from}};
	if (!position_before(stretch.from, cursor->rest.to))
		return false;

	cursor->scan_ends_at_range = position_before(stretch.to, cursor->rest.to);
	if (!cursor->scan_ends_at_range)
		stretch.to = cursor->rest.to;

	/* The index examines a whole page's entries at once, unless a bound stops it. */
	if (cursor->lane == LANE_NUMBER && cursor->expected > 0 && stretch.from.number > 0 &&
		stretch.to.number - stretch.from.number > cursor->expected)
	{
		stretch.to.number = stretch.from.number + cursor->expected;
		cursor->scan_ends_at_range = false;
		cursor->expected = 0;
	}
	scan_stretch(cursor, stretch);
	return true;
}

/*
 * A run stops at its last entry unless it reaches a known range. Were it to run on into keys that
 * are yet to be used, each new message would split it. The due lane's end is the exception: every
 * consumer looks there, and most queues have nothing in it.
 */
static void
finish_scan(Cursor *cursor)
{
	EmptyRun *run = &cursor->run;

	if (cursor->scan_ends_at_range || cursor->lane == LANE_DUE)
	{
		run->entries += cursor->scan_ends_at_range ? 1 : ENTRIES_WORTH_A_RANGE;
		run->range.to = cursor->scan_end;
	}
	end_run(cursor, run->range.to, cursor->scan_end);
	cursor->rest.from = cursor->scan_end;
	cursor->is_scanning = false;
}

static void
jump_to(Cursor *cursor, Position position)
{
	end_run(cursor, cursor->position, position);
	cursor->rest.from = position;
	cursor->is_scanning = false;
}

static RowStatus
judge_version(Cursor *cursor, bool *has_successor)
{
	BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) cursor->row;
	HeapTuple row = slot->base.tuple;
	TransactionId dead_after;
	RowStatus status = ROW_GONE;

	LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
	*has_successor = HeapTupleIsHotUpdated(row);

	HTSV_Result liveness = HeapTupleSatisfiesVacuumHorizon(row, slot->buffer, &dead_after);

	if (liveness == HEAPTUPLE_DELETE_IN_PROGRESS &&
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row->t_data)))
		status = ROW_MINE;
	else if (liveness != HEAPTUPLE_DEAD && liveness != HEAPTUPLE_RECENTLY_DEAD)
	{
		if (!HeapTupleSatisfiesVisibility(row, cursor->snapshot, slot->buffer))
			status = ROW_HIDDEN;
		else
			status = liveness == HEAPTUPLE_DELETE_IN_PROGRESS ? ROW_CONTENDED : ROW_VISIBLE;
	}
	LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	return status;
}

/* An entry stands for a chain of versions, of which at most one is there. */
static RowStatus
judge_entry(Cursor *cursor)
{
	RowStatus status = ROW_GONE;
	bool has_successor = true;

	if (cursor->row == NULL)
		cursor->row = queue_row_slot(cursor->queue);
	while (status <= ROW_MINE && has_successor && index_fetch_heap(cursor->scan, cursor->row))
	{
		RowStatus version = judge_version(cursor, &has_successor);

		status = Max(status, version);
	}
	if (status != ROW_GONE && cursor->lane == LANE_NUMBER && !cursor->queue->def->is_source &&
		!column_is_null(cursor->row, MSG_DUE))
		return ROW_GONE;
	return status;
}

static Position
read_position(const Cursor *cursor)
{
	bool isnull;

	if (cursor->lane == LANE_ID)
		return (Position){0, NO_TIME, 0};

	Datum key = index_getattr(cursor->scan->xs_itup, 1, cursor->scan->xs_itupdesc, &isnull);

	return cursor->lane == LANE_NUMBER ? (Position){0, NO_TIME, DatumGetInt64(key)}
									   : lane_key_position(key);
}

/*
 * A service must not pass over rows whose removal may yet be undone, so nobody hides their own
 * removals in a source queue.
 */
static void
pass_removed(Cursor *cursor, bool is_mine)
{
	if (is_mine && !cursor->hides_own_removals)
		break_run(cursor);
	else
		extend_run(cursor, is_mine);
}

/* REINDEX forms its keys in SQL, and they must be those that the engine forms. */
static inline bool
entry_matches_row(const Cursor *cursor)
{
	Position position;

	return lane_position(cursor->queue->def, cursor->lane, cursor->row, &position) &&
		   position_compare(position, cursor->position) == 0;
}

/* Deals with the entry under the scan, and says whether its row is the caller's next. */
static bool
examine_entry(Cursor *cursor)
{
	Position position = cursor->position;

	if (position.time < cursor->earliest)
	{
		jump_to(cursor, (Position){position.group, cursor->earliest, PG_INT64_MIN});
		return false;
	}

	RowStatus status = judge_entry(cursor);

	if (status <= ROW_MINE)
	{
		pass_removed(cursor, status == ROW_MINE);
		return false;
	}
	if (position.time > cursor->latest)
	{
		cursor->next_time = Min(cursor->next_time, position.time);
		jump_to(cursor, (Position){position.group + 1, cursor->earliest, PG_INT64_MIN});
		return false;
	}
	if (status == ROW_HIDDEN)
	{
		cursor->saw_uncommitted = true;
		break_run(cursor);
		return false;
	}
	Assert(cursor->lane == LANE_ID || entry_matches_row(cursor));
	cursor->is_contended = status == ROW_CONTENDED;
	return true;
}

static TupleTableSlot *
find_row(Cursor *cursor, int64 last_group)
{
	while (!cursor->has_row)
	{
		CHECK_FOR_INTERRUPTS();
		if (cursor->has_stopped || cursor->rest.from.group > last_group)
			return NULL;
		if (!cursor->is_scanning && !start_scan(cursor))
			return NULL;
		if (index_getnext_tid(cursor->scan, ForwardScanDirection) == NULL)
		{
			finish_scan(cursor);
			continue;
		}

		Position previous = cursor->position;

		cursor->budget--;
		cursor->position = read_position(cursor);
		if ((cursor->run.entries >= ENTRIES_BETWEEN_LESSONS || cursor->budget < 0) &&
			position_before(previous, cursor->position))
		{
			jump_to(cursor, cursor->position);
			cursor->has_stopped = cursor->budget < 0;
		}
		else
			cursor->has_row = examine_entry(cursor);
	}
	return cursor->position.group <= last_group ? cursor->row : NULL;
}

/* The caller may be in a context that it resets after each row. */
TupleTableSlot *
cursor_peek_up_to(Cursor *cursor, int64 last_group)
{
	MemoryContext caller = MemoryContextSwitchTo(cursor->memory);
	TupleTableSlot *row = find_row(cursor, last_group);

	MemoryContextSwitchTo(caller);
	return row;
}

void
cursor_advance(Cursor *cursor, bool removed)
{
	Assert(cursor->has_row);
	cursor->has_row = false;
	if (removed)
		pass_removed(cursor, true);
	else
		break_run(cursor);
}

void
cursor_skip_for_good(Cursor *cursor)
{
	Assert(cursor->has_row && !cursor->is_contended);
	cursor->has_row = false;
	extend_run(cursor, false);
}

Position
cursor_bookmark(const Cursor *cursor)
{
	return cursor->is_scanning ? cursor->position : cursor->rest.from;
}

void
cursor_resume(Cursor *cursor, Position bookmark)
{
	Assert(cursor->scan == NULL);
	if (position_before(cursor->rest.from, bookmark))
		cursor->rest.from = bookmark;
}

/*
 * The scan may stop before it has seen every entry with the last key. That key is then a row that
 * the caller has removed, whose other versions are dead or get a cut; or else it is left out.
 */
void
cursor_close(Cursor *cursor)
{
	EmptyRun *run = &cursor->run;
	bool ends_with_own = !cursor->has_row && run->since_held == 0;

	if (cursor->is_scanning)
		end_run(cursor, ends_with_own ? run->range.to : cursor->position, POSITION_LAST);
	if (cursor->row != NULL)
		ExecDropSingleTupleTableSlot(cursor->row);
	if (cursor->scan != NULL)
		index_endscan(cursor->scan);
	pfree(cursor);
}
