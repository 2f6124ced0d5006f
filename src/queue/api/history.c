/* dbqueue.history(). */
#include "core/compat.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "admin/forward.h"
#include "core/arguments.h"
#include "queue/api/output.h"
#include "queue/history/history_scan.h"
#include "queue/take/selector.h"

static const char *
outcome_argument(FunctionCallInfo fcinfo, int position)
{
	static const char *const outcomes[] = {OUTCOME_DONE, OUTCOME_DEAD, OUTCOME_EXPIRED,
										   OUTCOME_CANCELLED};

	if (PG_ARGISNULL(position))
		return NULL;

	const char *given = text_to_cstring(PG_GETARG_TEXT_PP(position));

	for (size_t i = 0; i < lengthof(outcomes); i++)
	{
		if (strcmp(given, outcomes[i]) == 0)
			return outcomes[i];
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid outcome"),
			errhint("Pass 'done', 'dead', 'expired' or 'cancelled'."));
}

static bool
has_outcome(TupleTableSlot *row, const char *outcome)
{
	if (outcome == NULL || row->tts_isnull[HISTORY_OUTCOME])
		return outcome == NULL;

	char *actual = TextDatumGetCString(row->tts_values[HISTORY_OUTCOME]);
	bool matches = strcmp(actual, outcome) == 0;

	pfree(actual);
	return matches;
}

PG_FUNCTION_INFO_V1(dbqueue_history);

/* (queue, max_messages, before, id, subject, outcome) */
Datum
dbqueue_history(PG_FUNCTION_ARGS)
{
	if (forward_is_needed(fcinfo))
		return forward_call(fcinfo);

	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_BROWSE);
	int32 wanted = argument_count(fcinfo, 1, "max_messages");
	int64 id = PG_ARGISNULL(3) ? 0 : PG_GETARG_INT64(3);
	Selector selector = {.subject = argument_optional_text(fcinfo, 4)};
	const char *outcome = outcome_argument(fcinfo, 5);
	TupleTableSlot *row;
	Output output;

	output_begin(&output, fcinfo);
	if (!history_is_kept(queue))
	{
		ereport(NOTICE, errmsg("queue \"%s\" keeps no history", queue->def->name),
				errhint("Give a target queue the option history, such as '1 day'."));
		queue_close(queue);
		return (Datum) 0;
	}

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());

	HistoryScan scan = history_scan_begin(queue, PG_ARGISNULL(3) ? NULL : &id,
										  PG_ARGISNULL(2) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(2));

	while (wanted > 0 && (row = history_scan_next(&scan, BackwardScanDirection)) != NULL)
	{
		if (!selector_matches(&selector, row) || !has_outcome(row, outcome))
			continue;
		output_values(&output, row->tts_values, row->tts_isnull, HISTORY_COLUMNS);
		wanted--;
	}
	history_scan_end(&scan);
	PopActiveSnapshot();
	queue_close(queue);
	return (Datum) 0;
}
