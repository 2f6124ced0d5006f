/* Reading the key lane; see key_scan.h. */
#include "core/compat.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "miscadmin.h"

#include "queue/limit/key_scan.h"

/* Stepping over this many entries is cheaper than a new descent. */
#define STEPS_BEFORE_A_JUMP 24

void
key_scan_open(KeyScan *scan, Queue *queue)
{
	*scan = (KeyScan){.queue = queue,
					  .index_scan = begin_index_scan(queue->table, queue_index(queue, LANE_BY_KEY),
													 SnapshotAny, 2),
					  .row = queue_row_slot(queue)};
	scan->index_scan->xs_want_itup = true;
}

void
key_scan_close(KeyScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->row);
	index_endscan(scan->index_scan);
}

static bool
step(KeyScan *scan)
{
	IndexScanDesc index_scan = scan->index_scan;
	bool isnull;

	CHECK_FOR_INTERRUPTS();
	scan->has_entry = index_getnext_tid(index_scan, ForwardScanDirection) != NULL;
	if (scan->has_entry)
		scan->key = lane_key_from_datum(
			index_getattr(index_scan->xs_itup, 1, index_scan->xs_itupdesc, &isnull));
	return scan->has_entry;
}

/* The index keeps pointers to the bounds, which must last until the next descent. */
static void
descend(KeyScan *scan, Range range)
{
	ScanKeyData bounds[2];

	lane_scan_keys_in(scan->bounds, range, bounds);
	index_rescan(scan->index_scan, bounds, 2, NULL, 0);
	scan->is_started = true;
	scan->until = range.to;
}

static LaneKey
end_of_key(KeyHash key)
{
	return (LaneKey){key + 1, PG_INT64_MIN, PG_INT64_MIN};
}

bool
key_scan_next(KeyScan *scan)
{
	bool ends_at_window =
		scan->until.time == section_time(SECTION_READY, 0) && scan->until.number > 0;

	if (step(scan) || !ends_at_window)
		return scan->has_entry;
	descend(scan, (Range){scan->until, end_of_key(scan->until.group)});
	return step(scan);
}

static LaneKey
end_of_descent(const KeyScan *scan, LaneKey from)
{
	if (scan->window == 0)
		return end_of_key(from.group);
	if (section_of(from) < SECTION_READY)
		return (LaneKey){from.group, section_time(section_of(from) + 1, 0), PG_INT64_MIN};
	return from.number > 0 && from.number < PG_INT64_MAX - scan->window
			   ? (LaneKey){from.group, from.time, from.number + scan->window}
			   : end_of_key(from.group);
}

/* True if the present descent has the answer, within a few steps. */
static bool
step_to(KeyScan *scan, LaneKey from)
{
	if (!scan->is_started || !lane_key_before(from, scan->until))
		return false;
	for (int steps = 0; scan->has_entry && lane_key_before(scan->key, from); steps++)
	{
		if (steps == STEPS_BEFORE_A_JUMP)
		{
			/* Behind an old snapshot every key is long, so later seeks keep to their section. */
			if (scan->window == 0)
				scan->window = PG_INT64_MAX;
			return false;
		}
		(void) key_scan_next(scan);
	}
	return true;
}

bool
key_scan_seek(KeyScan *scan, LaneKey from)
{
	if (step_to(scan, from))
		return scan->has_entry;
	descend(scan, (Range){from, end_of_descent(scan, from)});
	return key_scan_next(scan);
}

RowStatus
key_scan_status(KeyScan *scan, Snapshot snapshot)
{
	return row_status_of_entry(scan->index_scan, scan->row, snapshot);
}

KeyHash
key_scan_next_key(KeyScan *scan, KeyHash from)
{
	LaneKey first = {from, PG_INT64_MIN, PG_INT64_MIN};

	key_scan_show_dead(scan, false);
	if (!step_to(scan, first))
	{
		descend(scan, (Range){first, LANE_KEY_LAST});
		(void) step(scan);
	}
	return scan->has_entry ? scan->key.group : KEY_HASH_END;
}

KeyHash
key_scan_first_key(KeyScan *scan, KeyHash from)
{
	key_scan_restart(scan);

	KeyHash key = key_scan_next_key(scan, from);

	key_scan_restart(scan);
	return key;
}
