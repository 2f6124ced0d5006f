#include "core/compat.h"

#include "access/heapam.h"
#include "access/relscan.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/lane/lane.h"
#include "queue/store/range_audit.h"

#ifdef USE_ASSERT_CHECKING

#define JUMPS_PER_AUDIT 256
#define ENTRIES_PER_AUDIT 64
/* A rollback is visible a moment before its backend takes its ranges back. */
#define PATIENCE_MS 10000

static bool
is_committed_and_untaken(TupleTableSlot *row)
{
	BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) row;
	TransactionId dead_after;

	LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
	HTSV_Result liveness =
		HeapTupleSatisfiesVacuumHorizon(slot->base.tuple, slot->buffer, &dead_after);
	LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	return liveness == HEAPTUPLE_LIVE;
}

static bool
is_skipped(Queue *queue, Lane lane, LaneKey key)
{
	LWLockAcquire(&queue->state->lock, LW_SHARED);
	Range unknown = ranges_skip(&queue->state->empty[lane], key);
	LWLockRelease(&queue->state->lock);
	return lane_key_before(key, unknown.from);
}

static void
audit_row(Queue *queue, Lane lane, TupleTableSlot *row)
{
	LaneKey key;

	if (!is_committed_and_untaken(row) || !lane_key_of_row(queue->def, lane, row, &key))
		return;
	if (lane != LANE_SWEEP && !queue->def->is_source &&
		lane_has_lapsed(queue->def, row, Max(queue->state->skipped_as_of, GetCurrentTimestamp())))
		return;
	for (int waited = 0; is_skipped(queue, lane, key) && is_committed_and_untaken(row); waited++)
	{
		bool empty_range_hides_a_message = waited == PATIENCE_MS;

		Assert(!empty_range_hides_a_message);
		pg_usleep(1000);
		CHECK_FOR_INTERRUPTS();
	}
}

void
range_audit(Queue *queue, Lane lane, Range skipped)
{
	/* A mere reader's lock does not keep out a restore, whose rows make no cuts. */
	if (!lane_key_before(skipped.from, skipped.to) || queue->lock_mode != RowExclusiveLock ||
		pg_prng_uint64_range(&pg_global_prng_state, 1, JUMPS_PER_AUDIT) != 1)
		return;

	ScanDirection direction =
		pg_prng_bool(&pg_global_prng_state) ? ForwardScanDirection : BackwardScanDirection;
	IndexScanDesc scan = begin_index_scan(queue->table, queue_index(queue, lane), SnapshotAny, 2);
	TupleTableSlot *row = queue_row_slot(queue);
	ScanKeyData keys[2];

	lane_scan_keys(lane, skipped, keys);
	scan->ignore_killed_tuples = false;
	index_rescan(scan, keys, 2, NULL, 0);
	for (int i = 0; i < ENTRIES_PER_AUDIT && index_getnext_tid(scan, direction) != NULL; i++)
	{
		bool has_version = index_fetch_heap(scan, row);

		for (; has_version; has_version = scan->xs_heap_continue && index_fetch_heap(scan, row))
			audit_row(queue, lane, row);
	}
	ExecDropSingleTupleTableSlot(row);
	index_endscan(scan);
}

#endif
