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

bool
key_scan_next(KeyScan *scan)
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
static bool
descend(KeyScan *scan, Range range)
{
	ScanKeyData bounds[2];

	lane_scan_keys_in(scan->bounds, range, bounds);
	index_rescan(scan->index_scan, bounds, 2, NULL, 0);
	scan->is_started = true;
	return key_scan_next(scan);
}

bool
key_scan_seek(KeyScan *scan, LaneKey from)
{
	for (int steps = 0; scan->is_started && steps <= STEPS_BEFORE_A_JUMP; steps++)
	{
		if (!scan->has_entry || !lane_key_before(scan->key, from))
			return scan->has_entry;
		(void) key_scan_next(scan);
	}
	return descend(scan, (Range){from, {from.group + 1, PG_INT64_MIN, PG_INT64_MIN}});
}

RowStatus
key_scan_status(KeyScan *scan, Snapshot snapshot)
{
	return row_status_of_entry(scan->index_scan, scan->row, snapshot);
}

KeyHash
key_scan_first_key(KeyScan *scan, KeyHash from)
{
	bool is_found = descend(scan, (Range){{from, PG_INT64_MIN, PG_INT64_MIN}, LANE_KEY_LAST});

	key_scan_restart(scan);
	return is_found ? scan->key.group : KEY_HASH_END;
}
