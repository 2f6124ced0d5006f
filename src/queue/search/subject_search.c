#include "core/compat.h"

#include "access/genam.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "queue/search/subject_search.h"
#include "queue/lane/lane.h"

/* Reading this many index entries costs about as much as fetching a row or two. */
#define ENTRIES_FOR_A_ROW 8

static void
open_entries(SubjectSearch *search)
{
	Queue *queue = search->queue;
	int64 group = lane_subject_group(search->subject);
	Range subject = {{group, PG_INT64_MIN, PG_INT64_MIN},
					 {group + (INT64CONST(1) << RANK_BITS), PG_INT64_MIN, PG_INT64_MIN}};
	ScanKeyData keys[2];

	search->entries =
		begin_index_scan(queue->table, queue_index(queue, LANE_SUBJECT), GetActiveSnapshot(), 2);
	search->entries->xs_want_itup = true;
	lane_scan_keys(LANE_SUBJECT, subject, keys);
	index_rescan(search->entries, keys, 2, NULL, 0);
	search->numbers = tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false, work_mem,
											NULL, TUPLESORT_NONE);
}

static int64
number_of_entry(IndexScanDesc entries)
{
	bool isnull;
	Datum stored = index_getattr(entries->xs_itup, 1, entries->xs_itupdesc, &isnull);

	return lane_key_from_datum(stored).number;
}

void
subject_search_advance(SubjectSearch *search, TupleTableSlot *row, int64 last)
{
	bool isnull;

	if (search->is_sorted || search->subject == NULL ||
		!OidIsValid(search->queue->def->lanes[LANE_SUBJECT]))
		return;
	if (search->entries == NULL)
		open_entries(search);
	search->passed = DatumGetInt64(slot_getattr(row, MSG_NO + 1, &isnull));

	for (int i = 0; i < ENTRIES_FOR_A_ROW; i++)
	{
		if (index_getnext_tid(search->entries, ForwardScanDirection) == NULL)
		{
			tuplesort_performsort(search->numbers);
			search->is_sorted = true;
			return;
		}

		int64 number = number_of_entry(search->entries);

		if (number > search->passed && number <= last)
			tuplesort_putdatum(search->numbers, Int64GetDatum(number), false);
	}
}

bool
subject_search_next(SubjectSearch *search, IndexScanDesc walk, TupleTableSlot *row)
{
	Datum number;
	bool isnull;

	if (!search->is_sorted)
		return index_getnext_slot(walk, ForwardScanDirection, row);

	/* A number comes once for each version of its row, and the snapshot may see none of them. */
	while (next_sorted_datum(search->numbers, &number, &isnull))
	{
		CHECK_FOR_INTERRUPTS();
		if (DatumGetInt64(number) <= search->passed)
			continue;
		search->passed = DatumGetInt64(number);
		queue_rescan_numbers(walk, search->passed, search->passed);
		if (index_getnext_slot(walk, ForwardScanDirection, row))
			return true;
	}
	return false;
}

void
subject_search_end(SubjectSearch *search)
{
	if (search->entries == NULL)
		return;
	index_endscan(search->entries);
	tuplesort_end(search->numbers);
}
