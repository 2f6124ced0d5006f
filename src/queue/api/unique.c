/* dbqueue.enqueue_unique(). queue/job/unique.h explains what it does. */
#include "core/compat.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "core/arguments.h"
#include "queue/job/unique.h"
#include "queue/send/compose.h"

enum
{
	ARG_QUEUE,
	ARG_KEY,
	ARG_BODY,
	ARG_ON_CONFLICT,
	ARG_WITHIN,
	ARG_MAX_DELAY
};

static const HeaderArguments header_arguments = {.message_type = 6,
												 .subject = 7,
												 .id = 8,
												 .priority = 9,
												 .headers = 10,
												 .delay = 11,
												 .ttl = 12,
												 .run_at = 13,
												 .max_delay = ARG_MAX_DELAY};

static const char *const outcome_names[] = {
	[UNIQUE_ENQUEUED] = "enqueued", [UNIQUE_SKIPPED] = "skipped", [UNIQUE_REPLACED] = "replaced"};

static bool
asks_to_replace(FunctionCallInfo fcinfo)
{
	const char *action = argument_required_text(fcinfo, ARG_ON_CONFLICT, "on_conflict");
	bool replaces = strcmp(action, "replace") == 0;

	if (!replaces && strcmp(action, "skip") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid on_conflict"),
				errhint("Pass 'skip' or 'replace'."));
	if (replaces && !PG_ARGISNULL(ARG_WITHIN))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("within does not go with on_conflict => 'replace'"),
				errdetail("The message to replace may be long gone."),
				errhint("To debounce, pass a delay, and max_delay to bound it."));
	if (!replaces && !PG_ARGISNULL(ARG_MAX_DELAY))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_delay needs on_conflict => 'replace'"),
				errdetail("A call that is skipped does not delay the message."),
				errhint("Leave out max_delay, or replace the message."));
	return replaces;
}

static void
check_queue(Queue *queue, FunctionCallInfo fcinfo, bool replaces)
{
	if (queue->def->is_source && PG_ARGISNULL(ARG_WITHIN))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("a unique key in source queue \"%s\" needs within", queue->def->name),
				errdetail("Its services may have passed a message on that is still there."),
				errhint("Say for how long the key is unique, such as within => '1 h'."));
	if (replaces)
		queue_check_rights(queue->def->relid, QUEUE_REMOVE);
}

/* Worked out once for each statement. */
static TupleDesc
result_columns(FunctionCallInfo fcinfo)
{
	FmgrInfo *function = fcinfo->flinfo;

	if (function->fn_extra == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(function->fn_mcxt);
		TupleDesc columns;

		(void) get_call_result_type(fcinfo, NULL, &columns);
		function->fn_extra = BlessTupleDesc(columns);
		MemoryContextSwitchTo(caller);
	}
	return function->fn_extra;
}

PG_FUNCTION_INFO_V1(dbqueue_enqueue_unique);

Datum
dbqueue_enqueue_unique(PG_FUNCTION_ARGS)
{
	extension_require_execute("enqueue");

	UniqueCall call = {.key = DatumGetTextPP(argument_required(fcinfo, ARG_KEY, "unique_key")),
					   .replaces = asks_to_replace(fcinfo),
					   .window_end = DT_NOBEGIN,
					   .max_delay_us = -1};
	Queue *queue = queue_open(argument_required_text(fcinfo, ARG_QUEUE, "queue"), QUEUE_ENQUEUE);
	Message message;

	check_queue(queue, fcinfo, call.replaces);
	compose_header(&message, queue, fcinfo, &header_arguments);
	compose_body(&message, queue, fcinfo->args[ARG_BODY]);

	TimestampTz now = DatumGetTimestampTz(message.values[MSG_TIME]);

	if (!PG_ARGISNULL(ARG_WITHIN))
		call.window_end = argument_later_deadline(fcinfo, ARG_WITHIN, "within", now);
	if (!PG_ARGISNULL(ARG_MAX_DELAY))
		call.max_delay_us = argument_deadline(fcinfo, ARG_MAX_DELAY, "max_delay", now) - now;

	UniqueOutcome outcome = unique_enqueue(queue, &message, &call);

	queue_close(queue);
	return HeapTupleGetDatum(heap_form_tuple(
		result_columns(fcinfo),
		(Datum[]){message.values[MSG_ID], CStringGetTextDatum(outcome_names[outcome])},
		(bool[]){false, false}));
}
