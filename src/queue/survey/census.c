/*
 * The figures of dbqueue.queues: how many messages are in each state.
 *
 * A short queue is counted along its lanes, where empty ranges make its dead rows free. If a lane
 * is too long for that, the count comes from the table: from all of it, or from an evenly spread
 * sample if it is large.
 */
#include "core/compat.h"

#include <math.h>

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/arguments.h"
#include "queue/survey/census.h"
#include "queue/history/history.h"
#include "queue/store/scan.h"
#include "queue/table/pages.h"
#include "queue/take/message_state.h"

/* Spent messages are counted with the expired ones, so there is one figure for all that lapsed. */
#define LAPSED MESSAGE_EXPIRED
#define COUNTED_STATES (LAPSED + 1)

/*
 * Each part of a queue is counted along a lane of its own, so one may be known exactly while
 * another is not.
 */
typedef enum Part
{
	UNDATED, /* without a msg_due */
	DATED,	 /* with one */
	TO_SWEEP /* lapsed; empty ranges may cover these in all but the sweep lane */
} Part;

#define PARTS (TO_SWEEP + 1)

typedef struct Census
{
	Queue *queue;
	Snapshot snapshot;
	TupleTableSlot *row;
	TimestampTz now;
	int64 first_number; /* count from here; staged messages count too, as they will come later */
	int64 counts[PARTS][COUNTED_STATES];
	TimestampTz oldest; /* when the oldest ready message became available */
	bool is_estimated;
	bool needs_sweeping; /* some message has an expiry, or is on its last lease */
} Census;

static TimestampTz
column_time(TupleTableSlot *row, MessageColumn column, TimestampTz otherwise)
{
	bool isnull;
	Datum value = slot_getattr(row, (int) column + 1, &isnull);

	return isnull ? otherwise : DatumGetTimestampTz(value);
}

/* In a source queue every message counts as ready. Its delay and expiry apply only at a target. */
static void
count_row(Census *census, TupleTableSlot *row)
{
	bool is_source = census->queue->def->is_source;
	bool isnull;
	int64 number = DatumGetInt64(slot_getattr(row, MSG_NO + 1, &isnull));
	LaneKey key;

	if (number >= 0 && number < census->first_number)
		return;

	TimestampTz due = is_source ? NO_TIME : column_time(row, MSG_DUE, NO_TIME);
	MessageState state =
		is_source ? MESSAGE_READY : message_state_as_marked(census->queue->def, row, census->now);
	TimestampTz sent = column_time(row, MSG_TIME, census->now);

	if (state == MESSAGE_SPENT)
		state = LAPSED;
	census->counts[state == LAPSED ? TO_SWEEP : due == NO_TIME ? UNDATED : DATED][state]++;
	if (!is_source && lane_key_of_row(census->queue->def, LANE_SWEEP, row, &key))
		census->needs_sweeping = true;
	if (state == MESSAGE_READY)
		census->oldest = Min(census->oldest, Max(sent, due));
}

/* Says whether it reached the end. */
static bool
count_along(Census *census, LaneScan *scan)
{
	TupleTableSlot *row;

	scan->budget = CENSUS_LANE_BUDGET;
	while ((row = scan_peek(scan)) != NULL)
	{
		count_row(census, row);
		scan_advance(scan, false);
	}

	bool is_complete = !scan->has_stopped;

	scan_close(scan);
	return is_complete;
}

static bool
count_lane(Census *census, Lane lane)
{
	Queue *queue = census->queue;
	Snapshot snapshot = census->snapshot;
	Range whole = {LANE_KEY_FIRST, LANE_KEY_LAST};

	if (lane != LANE_NUMBER)
		return count_along(census, scan_open(queue, lane, whole, snapshot));

	bool has_all_staged = !queue->def->is_source || census->first_number < 0 ||
						  count_along(census, scan_open_numbers(queue, PG_INT64_MIN, 0, snapshot));

	return count_along(census,
					   scan_open_numbers(queue, census->first_number, PG_INT64_MAX, snapshot)) &&
		   has_all_staged;
}

/* Replaces what the other lanes have found of lapsed messages, which may be only some of them. */
static bool
count_lapsed(Census *census)
{
	Range past = {LANE_KEY_FIRST, {0, census->now + 1, PG_INT64_MIN}};
	LaneScan *scan = scan_open(census->queue, LANE_SWEEP, past, census->snapshot);

	/* If a range hid them, the keeper would pass them, and a rollback would not call it back. */
	scan->hides_own_removals = false;
	census->counts[TO_SWEEP][LAPSED] = 0;
	return count_along(census, scan);
}

static void
count_if_visible(HeapTuple row, Buffer buffer, void *argument)
{
	Census *census = argument;

	if (!HeapTupleSatisfiesVisibility(row, census->snapshot, buffer))
		return;
	count_row(census, ExecStoreHeapTuple(row, census->row, false));
	ExecClearTuple(census->row);
}

/*
 * Counts the incomplete parts in the table. A sample may find fewer messages than the lane has
 * already shown, so the higher figure is kept.
 */
static void
complete_from_table(Census *census, const bool is_complete[PARTS])
{
	BlockNumber pages = RelationGetNumberOfBlocks(census->queue->table);
	BlockNumber wanted = census_pages_to_read(pages);
	double scale = wanted == pages ? 1 : (double) pages / wanted;
	Census table = *census;

	memset(table.counts, 0, sizeof(table.counts));
	table.row = MakeSingleTupleTableSlot(census->queue->def->columns, &TTSOpsHeapTuple);
	pages_visit(census->queue->table, pages, wanted, count_if_visible, &table);
	ExecDropSingleTupleTableSlot(table.row);

	for (Part part = 0; part < PARTS; part++)
	{
		for (MessageState state = 0; !is_complete[part] && state < COUNTED_STATES; state++)
		{
			int64 found = llround((double) table.counts[part][state] * scale);

			census->counts[part][state] = Max(census->counts[part][state], found);
		}
	}
	census->oldest = table.oldest;
	census->needs_sweeping = table.needs_sweeping;
	census->is_estimated = wanted < pages;
}

static Census
take_census(Queue *queue, int64 first_number)
{
	Census census = {.queue = queue,
					 .snapshot = RegisterSnapshot(GetLatestSnapshot()),
					 .first_number = first_number,
					 .oldest = PG_INT64_MAX};
	bool is_complete[PARTS];

	census.now = GetCurrentTimestamp();
	is_complete[UNDATED] =
		count_lane(&census, queue->def->by_priority ? LANE_PRIORITY : LANE_NUMBER);
	is_complete[DATED] = queue->def->is_source || count_lane(&census, LANE_DUE);
	is_complete[TO_SWEEP] = queue->def->is_source || count_lapsed(&census);
	if (!is_complete[UNDATED] || !is_complete[DATED] || !is_complete[TO_SWEEP])
		complete_from_table(&census, is_complete);
	UnregisterSnapshot(census.snapshot);
	return census;
}

static Datum
total_of(const Census *census, MessageState state)
{
	return Int64GetDatum(census->counts[UNDATED][state] + census->counts[DATED][state] +
						 census->counts[TO_SWEEP][state]);
}

PG_FUNCTION_INFO_V1(dbqueue_take_census);

/* (queue, first number) -> dbqueue._figures, or NULL if the queue is locked */
Datum
dbqueue_take_census(PG_FUNCTION_ARGS)
{
	Oid relid = DatumGetObjectId(argument_required(fcinfo, 0, "queue"));
	Queue *queue = queue_open_unless_locked(relid, QUEUE_OBSERVE);
	TupleDesc columns;

	if (queue == NULL)
		PG_RETURN_NULL();

	/* This raises the same error as for a defect of the queue's own table. */
	if (history_is_kept(queue))
	{
		(void) history_lock(queue, AccessShareLock);
		UnlockRelationOid(queue->def->history_table, AccessShareLock);
	}

	Census census = take_census(queue, PG_ARGISNULL(1) ? PG_INT64_MIN : PG_GETARG_INT64(1));

	LWLockAcquire(&queue->state->lock, LW_SHARED);
	QueueCounters counters = queue->state->counters;

	LWLockRelease(&queue->state->lock);

	Datum values[] = {TimestampTzGetDatum(census.oldest),
					  PointerGetDatum(NULL),
					  total_of(&census, MESSAGE_READY),
					  total_of(&census, MESSAGE_DELAYED),
					  total_of(&census, MESSAGE_LEASED),
					  total_of(&census, LAPSED),
					  Int64GetDatum(counters.enqueued),
					  Int64GetDatum(counters.dequeued),
					  Int64GetDatum(counters.expired),
					  DirectFunctionCall1(pg_total_relation_size, ObjectIdGetDatum(relid)),
					  BoolGetDatum(census.is_estimated),
					  BoolGetDatum(census.needs_sweeping)};
	bool nulls[lengthof(values)] = {census.oldest == PG_INT64_MAX, true};

	queue_release(queue);
	(void) get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

PG_FUNCTION_INFO_V1(dbqueue_has_messages);

/*
 * Does the table have a row? This ignores the caller's snapshot and the table's policies, and works
 * even if the queue is not usable.
 */
Datum
dbqueue_has_messages(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);

	if (!relation_ownercheck(relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));

	Relation table = table_open(relid, AccessShareLock);

	if (table->rd_rel->relkind != RELKIND_RELATION || !RelationIsPermanent(table))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not an ordinary, logged table", RelationGetRelationName(table)),
				errhint("If it is a queue that was altered by hand, undo that."));

	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(table, NULL);
	bool found = table_scan_getnextslot(scan, ForwardScanDirection, row);

	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, NoLock);
	PG_RETURN_BOOL(found);
}
