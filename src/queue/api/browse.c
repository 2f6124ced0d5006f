#include "core/compat.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "admin/forward.h"
#include "core/arguments.h"
#include "queue/api/browse.h"
#include "queue/api/output.h"
#include "queue/search/subject_search.h"
#include "queue/history/history.h"
#include "queue/store/row.h"
#include "queue/take/message_state.h"
#include "queue/take/selector.h"

typedef void (*Show)(Output *output, const Queue *queue, TupleTableSlot *row);

/* Narrows the numbers to scan to those between the first and the last message with the id. */
static void
narrow_to_id(Queue *queue, int64 id, int64 *first, int64 *last)
{
	ScanKeyData key;
	TupleTableSlot *row = queue_row_slot(queue);
	IndexScanDesc scan =
		begin_index_scan(queue->table, queue_index(queue, LANE_ID), GetActiveSnapshot(), 1);
	int64 lowest = PG_INT64_MAX;
	int64 highest = PG_INT64_MIN;
	bool isnull;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id));
	index_rescan(scan, &key, 1, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, row))
	{
		int64 number = DatumGetInt64(slot_getattr(row, MSG_NO + 1, &isnull));

		CHECK_FOR_INTERRUPTS();
		if (number >= *first)
			lowest = Min(lowest, number);
		highest = Max(highest, number);
	}
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	*first = lowest;
	*last = highest;
}

static Datum
browse(FunctionCallInfo fcinfo, Queue *queue, int32 wanted, const Selector *selector, int64 first,
	   Show show)
{
	TupleTableSlot *row = queue_row_slot(queue);
	int64 last = PG_INT64_MAX;
	Output output;

	output_begin(&output, fcinfo);
	PushActiveSnapshot(GetTransactionSnapshot());
	if (selector->has_id && OidIsValid(queue->def->lanes[LANE_ID]))
		narrow_to_id(queue, selector->id, &first, &last);

	IndexScanDesc scan = queue_scan_numbers(queue, GetActiveSnapshot(), first, last);
	SubjectSearch search = {.queue = queue, .subject = selector->subject};

	while (wanted > 0 && subject_search_next(&search, scan, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (selector_matches(selector, row))
		{
			show(&output, queue, row);
			wanted--;
		}
		else
			subject_search_advance(&search, row, last);
	}
	subject_search_end(&search);
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	PopActiveSnapshot();
	queue_close(queue);
	return (Datum) 0;
}

/* From the argument `at` on: (max_messages, after, subject, id, message_type) */
static Datum
browse_selected(FunctionCallInfo fcinfo, int at, Queue *queue, Show show)
{
	Selector selector = selector_from_arguments(fcinfo, at + 2, true);
	int64 first =
		PG_ARGISNULL(at + 1) ? PG_INT64_MIN : Min(PG_GETARG_INT64(at + 1), PG_INT64_MAX - 1) + 1;

	return browse(fcinfo, queue, argument_count(fcinfo, at, "max_messages"), &selector, first,
				  show);
}

PG_FUNCTION_INFO_V1(dbqueue_browse);

Datum
dbqueue_browse(PG_FUNCTION_ARGS)
{
	if (forward_is_needed(fcinfo))
		return forward_call(fcinfo);
	return browse_selected(fcinfo, 1,
						   queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_BROWSE),
						   output_packed);
}

Datum
browse_rows(FunctionCallInfo fcinfo, Oid relid)
{
	return browse_selected(fcinfo, 0, queue_open_table(relid, QUEUE_BROWSE), output_row);
}

static void
show_state(Output *output, const Queue *queue, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(output->scratch);
	MessageReport report = message_state_report(queue->def, row, GetCurrentTimestamp());
	Datum values[] = {row->tts_values[MSG_NO], row->tts_values[MSG_ID],
					  CStringGetTextDatum(report.state), PointerGetDatum(report.holder),
					  PointerGetDatum(report.error)};
	bool nulls[] = {false, false, false, report.holder == NULL, report.error == NULL};

	tuplestore_putvalues(output->result->setResult, output->result->setDesc, values, nulls);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(output->scratch);
}

PG_FUNCTION_INFO_V1(dbqueue_inspect);

Datum
dbqueue_inspect(PG_FUNCTION_ARGS)
{
	if (forward_is_needed(fcinfo))
		return forward_call(fcinfo);

	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_BROWSE);

	return browse(fcinfo, queue, argument_count(fcinfo, 1, "max_messages"), &(Selector){0},
				  PG_INT64_MIN, show_state);
}

PG_FUNCTION_INFO_V1(dbqueue_inspect_from);

/* Like inspect, but only for the first message whose number is at least the given one. */
Datum
dbqueue_inspect_from(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_BROWSE);

	return browse(fcinfo, queue, 1, &(Selector){0},
				  DatumGetInt64(argument_required(fcinfo, 1, "first")), show_state);
}

PG_FUNCTION_INFO_V1(dbqueue_discard);

/* Waits for a transaction that has the row, and then looks for its next version. */
Datum
dbqueue_discard(PG_FUNCTION_ARGS)
{
	if (forward_is_needed(fcinfo))
		return forward_call(fcinfo);

	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_REMOVE);
	int64 number = DatumGetInt64(argument_required(fcinfo, 1, "msg_no"));
	TupleTableSlot *row = queue_row_slot(queue);
	bool is_there;
	bool is_removed;

	/* Otherwise a row that the calling statement has deleted would be found again and again. */
	CommandCounterIncrement();
	do
	{
		CHECK_FOR_INTERRUPTS();
		PushActiveSnapshot(GetTransactionSnapshot());
		is_there = row_find(queue, number, row);
		is_removed = is_there && row_remove(queue, row, true);
		if (is_removed)
			history_record(queue, row, (Ending){.outcome = OUTCOME_CANCELLED});
		PopActiveSnapshot();
		if (is_there && !is_removed)
			row_require_fresh_snapshots(queue);
	} while (is_there && !is_removed);

	ExecDropSingleTupleTableSlot(row);
	CommandCounterIncrement();
	queue_close(queue);
	PG_RETURN_BOOL(is_removed);
}
