/* Counting leases and marks; see places.h. */
#include "core/compat.h"

#include "lib/qunique.h"
#include "utils/snapmgr.h"

#include "queue/lane/sections.h"
#include "queue/limit/places.h"
#include "queue/store/row.h"
#include "queue/store/scan.h"

void
places_add(Places *places, int64 number, TimestampTz until, RowStatus status)
{
	places->own_settled += status == ROW_MINE && until != MARK_DUE;

	/* A transaction deletes its own mark at once, and keeps the place all the same. */
	if (status == ROW_GONE || (status == ROW_MINE && until != MARK_DUE))
		return;

	places->count++;
	places->first_end = Min(places->first_end, until);
	if (status != ROW_HIDDEN && status != ROW_CONTENDED)
		return;

	places->saw_open = true;
	if (places->changing_count == places->changing_allocated)
	{
		places->changing_allocated = Max(8, places->changing_allocated * 2);

		Size bytes = sizeof(int64) * places->changing_allocated;

		places->changing =
			places->changing == NULL ? palloc(bytes) : repalloc(places->changing, bytes);
	}
	places->changing[places->changing_count++] = number;
}

static int
compare_numbers(const void *a, const void *b)
{
	int64 first = *(const int64 *) a;
	int64 second = *(const int64 *) b;

	return (first > second) - (first < second);
}

void
places_finish(Places *places)
{
	int versions = places->changing_count;

	if (versions == 0)
		return;
	qsort(places->changing, versions, sizeof(int64), compare_numbers);
	places->count -=
		versions - (int) qunique(places->changing, versions, sizeof(int64), compare_numbers);
	pfree(places->changing);
	places->changing = NULL;
	places->changing_count = places->changing_allocated = 0;
}

Places
places_of_queue(Queue *queue, TimestampTz now)
{
	Range running = {{LEASED_LANE_GROUP, now + 1, PG_INT64_MIN}, LANE_KEY_LAST};
	LaneScan *scan = scan_open(queue, LANE_LEASED, running, GetActiveSnapshot());
	Places places = NO_PLACES;

	scan->shows_all = true;
	while (scan_peek(scan) != NULL)
	{
		/* Nobody works on a message that is set aside, and the others are meant to go on. */
		if (scan->key.time != SET_ASIDE_UNTIL)
			places_add(&places, scan->key.number, scan->key.time, scan->status);
		scan_advance(scan, false);
	}
	scan_close(scan);
	places_finish(&places);
	return places;
}
