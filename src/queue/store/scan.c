#include "core/compat.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "core/settings.h"
#include "queue/store/range_audit.h"
#include "queue/store/scan.h"
#include "queue/store/transaction.h"

/* Walking fewer dead entries than this is cheaper than jumping over them. */
#define ENTRIES_WORTH_A_RANGE 8

/* A long run is added in pieces, so that a burst of cuts cannot void all of it. */
#define ENTRIES_PER_RUN 512

/*
 * Two of the caller's removals with up to this many dead entries between them are held as one
 * range. A rollback then erases a little more than it must.
 */
#define ENTRIES_WITHIN_HELD 64

static LaneScan *
create_scan(Queue *queue, Lane lane, Range range, Snapshot snapshot)
{
	LaneScan *scan = palloc(sizeof(LaneScan));

	*scan =
		(LaneScan){.earliest = PG_INT64_MIN,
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
	return scan;
}

LaneScan *
scan_open(Queue *queue, Lane lane, Range range, Snapshot snapshot)
{
	return create_scan(queue, lane, range, snapshot);
}

LaneScan *
scan_open_numbers(Queue *queue, int64 first, int64 end, Snapshot snapshot)
{
	return create_scan(queue, LANE_NUMBER, (Range){{0, NO_TIME, first}, {0, NO_TIME, end}},
					   snapshot);
}

LaneScan *
scan_open_id(Queue *queue, int64 id, Snapshot snapshot)
{
	LaneScan *scan = create_scan(queue, LANE_ID, (Range){LANE_KEY_FIRST, LANE_KEY_LAST}, snapshot);

	scan->id = id;
	return scan;
}

/* Records the held part of the run in the transaction's state, for a rollback to erase. */
static void
hand_over_held(LaneScan *scan)
{
	EmptyRun *run = &scan->run;

	if (lane_key_before(run->held.from, run->held.to))
		transaction_hold(scan->queue, scan->lane, run->held);
	run->held.to = run->held.from;
}

/* Adds the run to the lane's empty ranges, as far as `end`, and starts the next run at `next`. */
static void
end_run(LaneScan *scan, LaneKey end, LaneKey next)
{
	EmptyRun *run = &scan->run;
	QueueState *state = scan->queue->state;
	Range range = {run->range.from, end};

	if (run->entries > 0 && scan->remembers && lane_key_before(range.from, range.to))
	{
		/* This comes first, so that an error here leaves no range that a rollback would miss. */
		hand_over_held(scan);
		LWLockAcquire(&state->lock, LW_EXCLUSIVE);
		ranges_add(&state->empty[scan->lane], range, scan->generation,
				   run->entries < ENTRIES_WORTH_A_RANGE);
		LWLockRelease(&state->lock);
	}
	*run = (EmptyRun){.range = {next, next}};
}

/* Adds the current entry to the run. `is_mine` says that this transaction has removed its row. */
static void
extend_run(LaneScan *scan, bool is_mine)
{
	EmptyRun *run = &scan->run;

	/* A key before the run was just passed as a live row; this entry is an old version of it. */
	if (!scan->remembers || lane_key_before(scan->key, run->range.from))
		return;

	run->entries++;
	run->range.to = lane_key_after(scan->key);
	run->since_held++;
	if (!is_mine)
		return;

	if (run->since_held > ENTRIES_WITHIN_HELD)
		hand_over_held(scan);
	if (!lane_key_before(run->held.from, run->held.to))
		run->held.from = scan->key;
	run->held.to = run->range.to;
	run->since_held = 0;
}

/* Ends the run before the current entry, whose row is there. */
static void
break_run(LaneScan *scan)
{
	end_run(scan, scan->key, lane_key_after(scan->key));
}

static void
rescan_index(LaneScan *scan, ScanKey keys, int count)
{
	if (scan->index_scan == NULL)
	{
		scan->index_scan = begin_index_scan(
			scan->queue->table, queue_index(scan->queue, scan->lane), SnapshotAny, count);
		scan->index_scan->xs_want_itup = scan->lane != LANE_ID;

		/* Entries that are marked dead still fill pages, so a range should cover them too. */
		if (scan->remembers)
			scan->index_scan->ignore_killed_tuples = false;
	}
	index_rescan(scan->index_scan, keys, count, NULL, 0);
	scan->is_in_stretch = true;
}

static void
open_stretch(LaneScan *scan, Range stretch)
{
	ScanKeyData keys[2];

	lane_scan_keys(scan->lane, stretch, keys);
	scan->stretch_end = stretch.to;
	rescan_index(scan, keys, 2);
}

/* Starts an index scan of the next stretch that is not known to be empty. */
static bool
start_stretch(LaneScan *scan)
{
	QueueState *state = scan->queue->state;
	Range stretch = {scan->rest.from, LANE_KEY_LAST};

	if (!lane_key_before(scan->rest.from, scan->rest.to))
		return false;
	if (scan->lane == LANE_ID)
	{
		ScanKeyData key;

		ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(scan->id));
		scan->stretch_end = LANE_KEY_LAST;
		rescan_index(scan, &key, 1);
		return true;
	}

	if (scan->remembers)
	{
		LWLockAcquire(&state->lock, LW_SHARED);
		scan->generation = state->empty[scan->lane].generation;
		stretch = ranges_skip(&state->empty[scan->lane], scan->rest.from);
		LWLockRelease(&state->lock);
		range_audit(scan->queue, scan->lane, ((Range){scan->rest.from, stretch.from}));
	}
	scan->rest.from = stretch.from;
	scan->run = (EmptyRun){.range = {stretch.from, stretch.from}};
	if (!lane_key_before(stretch.from, scan->rest.to))
		return false;

	scan->stretch_ends_at_range = lane_key_before(stretch.to, scan->rest.to);
	if (!scan->stretch_ends_at_range)
		stretch.to = scan->rest.to;

	/*
	 * nbtree examines all of a page's entries at once unless a bound stops it. So a caller that
	 * wants only a few rows gets a short first stretch.
	 */
	if (scan->lane == LANE_NUMBER && scan->expected > 0 && stretch.from.number > 0 &&
		stretch.to.number - stretch.from.number > scan->expected)
	{
		stretch.to.number = stretch.from.number + scan->expected;
		scan->stretch_ends_at_range = false;
		scan->expected = 0;
	}
	open_stretch(scan, stretch);
	return true;
}

/*
 * The last run of a stretch ends at its last entry, unless a known range follows, which it then
 * joins. If it ran on over keys that are yet to be used, each new message would have to split it.
 * The due lane is the exception: every consumer looks there, and in most queues it is empty.
 */
static void
finish_stretch(LaneScan *scan)
{
	EmptyRun *run = &scan->run;

	if (scan->stretch_ends_at_range || scan->lane == LANE_DUE)
	{
		run->entries += scan->stretch_ends_at_range ? 1 : ENTRIES_WORTH_A_RANGE;
		run->range.to = scan->stretch_end;
	}
	end_run(scan, run->range.to, scan->stretch_end);
	scan->rest.from = scan->stretch_end;
	scan->is_in_stretch = false;
}

/* Ends the stretch before the current entry. The next stretch starts at `key`. */
static void
jump_to(LaneScan *scan, LaneKey key)
{
	end_run(scan, scan->key, key);
	scan->rest.from = key;
	scan->is_in_stretch = false;
}

/* In a target queue, the number lane's entries for rows with a msg_due count as gone. */
static RowStatus
judge_entry(LaneScan *scan)
{
	if (scan->row == NULL)
		scan->row = queue_row_slot(scan->queue);

	RowStatus status = row_status_of_entry(scan->index_scan, scan->row, scan->snapshot);

	if (status != ROW_GONE && scan->lane == LANE_NUMBER && !scan->queue->def->is_source &&
		!column_is_null(scan->row, MSG_DUE))
		return ROW_GONE;
	return status;
}

static LaneKey
read_key(const LaneScan *scan)
{
	bool isnull;

	if (scan->lane == LANE_ID)
		return (LaneKey){0, NO_TIME, 0};

	Datum stored =
		index_getattr(scan->index_scan->xs_itup, 1, scan->index_scan->xs_itupdesc, &isnull);

	return scan->lane == LANE_NUMBER ? (LaneKey){0, NO_TIME, DatumGetInt64(stored)}
									 : lane_key_from_datum(stored);
}

/*
 * A range is erased only a moment after a rollback. A service's cursor could pass the rows for good
 * in that moment, so nobody hides their own removals in a source queue.
 */
static void
pass_removed(LaneScan *scan, bool is_mine)
{
	if (is_mine && !scan->hides_own_removals)
		break_run(scan);
	else
		extend_run(scan, is_mine);
}

/* For assertions. REINDEX forms keys in SQL, and they must be those that the engine forms. */
static inline bool
entry_matches_row(const LaneScan *scan)
{
	LaneKey key;

	return lane_key_of_row(scan->queue->def, scan->lane, scan->row, &key) &&
		   lane_key_compare(key, scan->key) == 0;
}

/* The rest of the group is not due either. */
static void
leave_for_later(LaneScan *scan)
{
	scan->next_time = Min(scan->next_time, scan->key.time);
	jump_to(scan, (LaneKey){scan->key.group + 1, scan->earliest, PG_INT64_MIN});
}

/* Deals with the entry under the scan, and says whether its row is the caller's next. */
static bool
examine_entry(LaneScan *scan, LaneKey previous)
{
	LaneKey key = scan->key;

	if (key.time < scan->earliest)
	{
		jump_to(scan, (LaneKey){key.group, scan->earliest, PG_INT64_MIN});
		return false;
	}

	/* An edited message leaves many versions under one key, which no range can cover. */
	if (key.time > scan->latest && lane_key_compare(previous, key) == 0)
	{
		leave_for_later(scan);
		return false;
	}

	RowStatus status = scan->status = judge_entry(scan);

	if (scan->shows_all && status != ROW_GONE)
		return true;
	if (status <= ROW_MINE)
	{
		pass_removed(scan, status == ROW_MINE);
		return false;
	}
	if (key.time > scan->latest)
	{
		leave_for_later(scan);
		return false;
	}
	if (status == ROW_HIDDEN || status == ROW_NEWER)
	{
		scan->saw_uncommitted = true;
		break_run(scan);
		return false;
	}
	Assert(scan->lane == LANE_ID || entry_matches_row(scan));
	scan->is_contended = status == ROW_CONTENDED;
	return true;
}

static TupleTableSlot *
find_row(LaneScan *scan, int64 last_group)
{
	while (!scan->has_row)
	{
		CHECK_FOR_INTERRUPTS();
		if (scan->has_stopped || scan->rest.from.group > last_group)
			return NULL;
		if (!scan->is_in_stretch && !start_stretch(scan))
			return NULL;
		if (index_getnext_tid(scan->index_scan, ForwardScanDirection) == NULL)
		{
			finish_stretch(scan);
			continue;
		}

		LaneKey previous = scan->key;

		scan->budget--;
		scan->key = read_key(scan);

		/* Several entries can share a key, so the scan pauses only where the key changes. */
		if ((scan->run.entries >= ENTRIES_PER_RUN || scan->budget < 0) &&
			lane_key_before(previous, scan->key))
		{
			jump_to(scan, scan->key);
			scan->has_stopped = scan->budget < 0;
		}
		else
			scan->has_row = examine_entry(scan, previous);
	}
	return scan->key.group <= last_group ? scan->row : NULL;
}

/* Works in the scan's own memory context, since the caller may reset its own after each row. */
TupleTableSlot *
scan_peek_up_to(LaneScan *scan, int64 last_group)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->memory);
	TupleTableSlot *row = find_row(scan, last_group);

	MemoryContextSwitchTo(caller);
	return row;
}

void
scan_advance(LaneScan *scan, bool removed)
{
	Assert(scan->has_row);
	scan->has_row = false;
	if (removed)
		pass_removed(scan, true);
	else
		break_run(scan);
}

void
scan_skip_for_good(LaneScan *scan)
{
	Assert(scan->has_row && !scan->is_contended);
	scan->has_row = false;
	extend_run(scan, false);
}

LaneKey
scan_resume_key(const LaneScan *scan)
{
	return scan->is_in_stretch ? scan->key : scan->rest.from;
}

void
scan_resume(LaneScan *scan, LaneKey resume_key)
{
	Assert(scan->index_scan == NULL);
	if (lane_key_before(scan->rest.from, resume_key))
		scan->rest.from = resume_key;
}

/*
 * Adds the last run. The scan may not have seen every entry with its last key, and one of those
 * could be a live version of the row, so that key is left out. It is kept only if the caller has
 * just removed the row: then each other version is dead, or is a new one that gets a cut.
 */
void
scan_close(LaneScan *scan)
{
	EmptyRun *run = &scan->run;
	bool ends_with_own = !scan->has_row && run->since_held == 0;

	if (scan->is_in_stretch)
		end_run(scan, ends_with_own ? run->range.to : scan->key, LANE_KEY_LAST);
	if (scan->row != NULL)
		ExecDropSingleTupleTableSlot(scan->row);
	if (scan->index_scan != NULL)
		index_endscan(scan->index_scan);
	pfree(scan);
}
