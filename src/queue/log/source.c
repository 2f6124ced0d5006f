#include "core/compat.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "core/locks.h"
#include "queue/log/source.h"
#include "queue/store/transaction.h"
#include "queue/store/writer.h"

#define TRIM_ROWS 10000

/* Removing a value that is stored out of line means removing each of its chunks. */
#define TRIM_TOASTED_ROWS 100

#define STAGED_ROWS 2000

#define ENTRIES_PER_SCAN 40000

static SourceScan
scan_numbers(Queue *queue, int64 first, int64 end)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());

	return (SourceScan){.snapshot = snapshot,
						.lane = scan_open_numbers(queue, first, end, snapshot)};
}

SourceScan
source_begin_scan(Queue *queue, int64 after)
{
	Assert(queue->ranges_apply);

	/* The snapshot must be taken after the watermark is read, or it could miss a row below it. */
	Watermark watermark = numbering_watermark(queue->state);
	SourceScan scan = scan_numbers(queue, Max(after, 0) + 1, watermark.number);

	scan.watermark = watermark;
	return scan;
}

void
source_bound(SourceScan *scan)
{
	if (scan->lane->remembers)
		scan->lane->budget = ENTRIES_PER_SCAN;
}

/* A row that someone is deleting is returned like any other, since they may roll back. */
TupleTableSlot *
source_next(SourceScan *scan)
{
	if (scan->lane->has_row)
		scan_advance(scan->lane, false);
	return scan_peek(scan->lane);
}

void
source_end_scan(SourceScan *scan)
{
	scan_close(scan->lane);
	UnregisterSnapshot(scan->snapshot);
}

static HeapTuple
stored_row(TupleTableSlot *row)
{
	return ExecFetchSlotHeapTuple(row, false, NULL);
}

SourceWork
source_trim(Queue *queue, int64 last)
{
	Assert(queue->def->is_source && lock_is_held(LOCK_RETENTION, queue->def->relid, ExclusiveLock));

	SourceScan scan = scan_numbers(queue, 1, last + 1);
	SourceWork work = SOURCE_DONE;
	int removed = 0;
	int toasted = 0;
	int locked = 0;
	TupleTableSlot *row;

	source_bound(&scan);
	while (locked < TRIM_ROWS && (row = source_next(&scan)) != NULL)
	{
		TM_FailureData failure;
		bool is_toasted = HeapTupleHasExternal(stored_row(row));

		if (removed == TRIM_ROWS || toasted == TRIM_TOASTED_ROWS)
		{
			work = SOURCE_MORE;
			break;
		}
		if (scan.lane->is_contended ||
			table_tuple_delete(queue->table, &row->tts_tid, GetCurrentCommandId(true),
							   scan.snapshot, InvalidSnapshot, false, &failure, false) != TM_Ok)
		{
			work = SOURCE_PENDING;
			locked++;
			continue;
		}
		transaction_note_removal(queue);
		removed++;
		toasted += is_toasted;
	}
	if (source_has_stopped(&scan))
		work = SOURCE_MORE;
	if (removed > 0)
		transaction_of(queue)->counters.dequeued += removed;
	source_end_scan(&scan);
	return work;
}

static void
renumber(Writer *writer, TupleTableSlot *row, int64 number)
{
	HeapTuple numbered = ExecCopySlotHeapTuple(row);

	/* msg_no is the first column, and never null. */
	memcpy(GETSTRUCT(numbered), &number, sizeof(int64));
	writer_update(writer, &row->tts_tid, numbered);
}

void
source_stage_own(Queue *queue, int64 first)
{
	SourceScan scan = scan_numbers(queue, first, PG_INT64_MAX);
	Writer *writer = writer_begin(queue, WRITE_NEW_VERSIONS);
	TupleTableSlot *row;

	while ((row = source_next(&scan)) != NULL)
	{
		if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(stored_row(row)->t_data)))
			renumber(writer, row, STAGED_NUMBER(source_row_number(row)));
	}
	(void) writer_finish(writer);
	source_end_scan(&scan);
}

/*
 * Counts the staged rows to number in this step. It stops only between transactions, so that the
 * messages of each get consecutive numbers.
 */
static int64
count_staged(SourceScan *scan, SourceWork *work)
{
	TransactionId previous = InvalidTransactionId;
	int64 count = 0;
	TupleTableSlot *row;

	while ((row = source_next(scan)) != NULL)
	{
		TransactionId stager = HeapTupleHeaderGetRawXmin(stored_row(row)->t_data);

		if (scan->lane->is_contended)
		{
			*work = SOURCE_PENDING;
			return 0;
		}
		if (count >= STAGED_ROWS && stager != previous)
		{
			*work = SOURCE_MORE;
			return count;
		}
		previous = stager;
		count++;
	}
	*work = scan->lane->saw_uncommitted ? SOURCE_PENDING : SOURCE_DONE;
	return count;
}

SourceWork
source_number_staged(Queue *queue)
{
	SourceScan scan = scan_numbers(queue, PG_INT64_MIN, 0);
	SourceWork work;
	int64 count = count_staged(&scan, &work);

	if (count > 0)
	{
		Writer *writer = writer_begin(queue, WRITE_NEW_VERSIONS);
		int64 number = numbering_reserve(queue->state, count, &transaction_of(queue)->open_run);
		TupleTableSlot *row;

		scan_close(scan.lane);
		scan.lane = scan_open_numbers(queue, PG_INT64_MIN, 0, scan.snapshot);
		for (; count > 0 && (row = source_next(&scan)) != NULL; count--, number++)
			renumber(writer, row, number);
		(void) writer_finish(writer);
	}
	source_end_scan(&scan);
	return work;
}
