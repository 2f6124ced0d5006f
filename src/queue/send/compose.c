#include "core/compat.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"

#include "catalog/name.h"
#include "core/arguments.h"
#include "core/settings.h"
#include "message/field.h"
#include "message/session_headers.h"
#include "queue/send/compose.h"

static char *
choose_type(const QueueDef *queue, text *given)
{
	if (given == NULL && list_length(queue->message_types) > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("queue \"%s\" takes several message types", queue->name),
				errhint("Say which one with the argument message_type."));
	if (given == NULL)
		return linitial(queue->message_types);

	char *name = name_fold("message type", text_to_cstring(given));

	/* If the type does not exist, say so, and not that the queue does not take it. */
	if (!queue_def_accepts(queue, name))
		(void) message_type_lookup(name);
	return name;
}

static void
set_time(Message *message, MessageColumn column, TimestampTz time)
{
	message_set(message, column, TimestampTzGetDatum(time), false);
}

static bool
is_given(FunctionCallInfo fcinfo, int position)
{
	return position != 0 && !PG_ARGISNULL(position);
}

static void
set_argument(Message *message, MessageColumn column, FunctionCallInfo fcinfo, int position)
{
	if (is_given(fcinfo, position))
		message_set(message, column, PG_GETARG_DATUM(position), false);
}

void
compose_begin(Message *message, const Queue *queue, text *type)
{
	memset(message->nulls, true, sizeof(message->nulls));
	message->type = NULL;
	message_set(message, MSG_TYPE, CStringGetTextDatum(choose_type(queue->def, type)), false);
	message_check_accepted(message, queue->def);
	message_set(message, MSG_SENDER,
				CStringGetTextDatum(GetUserNameFromId(GetSessionUserId(), false)), false);
	message_set(message, MSG_PRIORITY, Int32GetDatum(0), false);
	set_time(message, MSG_TIME, GetCurrentTimestamp());
	message_set(message, MSG_ATTEMPTS, Int32GetDatum(0), false);
}

static TimestampTz
due_time(FunctionCallInfo fcinfo, const HeaderArguments *at, TimestampTz now)
{
	if (!is_given(fcinfo, at->run_at))
		return is_given(fcinfo, at->delay) ? argument_deadline(fcinfo, at->delay, "delay", now)
										   : now;
	if (is_given(fcinfo, at->delay))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("delay and run_at cannot both be given"),
				errhint("Pass a length of time as delay, or a time as run_at."));
	return argument_time(fcinfo, at->run_at, "run_at");
}

/*
 * It is easy to think that ttl counts from when the message is due, and such a message would never
 * be seen. The functions that lack run_at were released without this check, so they only warn. They
 * do so once for each statement, which may enqueue millions.
 */
static void
report_early_expiry(int level, bool has_run_at)
{
	static TimestampTz warned_statement;

	if (level == WARNING)
	{
		if (warned_statement == GetCurrentStatementStartTimestamp())
			return;
		warned_statement = GetCurrentStatementStartTimestamp();
	}
	ereport(level, errcode(level == ERROR ? ERRCODE_INVALID_PARAMETER_VALUE : ERRCODE_WARNING),
			errmsg("ttl %s end after %s", level == ERROR ? "must" : "does not",
				   has_run_at ? "run_at" : "delay"),
			errdetail("The message %s expire before it is due.", level == ERROR ? "would" : "will"),
			errhint("A ttl counts from the call, so add %s to it.",
					has_run_at ? "the time until run_at" : "the delay"));
}

static void
set_times(Message *message, FunctionCallInfo fcinfo, const HeaderArguments *at)
{
	TimestampTz now = DatumGetTimestampTz(message->values[MSG_TIME]);
	TimestampTz due = due_time(fcinfo, at, now);

	if (due > now)
		set_time(message, MSG_DUE, due);
	if (!is_given(fcinfo, at->ttl))
		return;

	TimestampTz expires = argument_later_deadline(fcinfo, at->ttl, "ttl", now);

	/* With max_delay, the message may be due earlier than this call asks. */
	if (expires <= due && !is_given(fcinfo, at->max_delay))
		report_early_expiry(at->run_at != 0 ? ERROR : WARNING, is_given(fcinfo, at->run_at));
	set_time(message, MSG_EXPIRES, expires);
}

void
compose_header(Message *message, const Queue *queue, FunctionCallInfo fcinfo,
			   const HeaderArguments *at)
{
	compose_begin(message, queue,
				  is_given(fcinfo, at->message_type) ? PG_GETARG_TEXT_PP(at->message_type) : NULL);
	set_argument(message, MSG_SUBJECT, fcinfo, at->subject);
	set_argument(message, MSG_ID, fcinfo, at->id);
	set_argument(message, MSG_PRIORITY, fcinfo, at->priority);
	set_times(message, fcinfo, at);

	set_argument(message, MSG_HEADERS, fcinfo, at->headers);
	if (is_given(fcinfo, at->headers) && !JB_ROOT_IS_OBJECT(PG_GETARG_JSONB_P(at->headers)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("headers must be a JSON object"),
				errhint("Pass something like '{\"traceparent\": \"...\"}'."));
	(void) session_headers_merge(message);
}

void
compose_check_size(const Queue *queue, const Message *message)
{
	Size size = message_size(message);

	if (size > (Size) setting_max_message_size)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("message for queue \"%s\" is too large", queue->def->name),
				errdetail("It has %zu bytes, and the limit is %d.", size, setting_max_message_size),
				errhint("Send a reference to the data, or raise dbqueue.max_message_size."));
}

void
compose_body(Message *message, const Queue *queue, NullableDatum body)
{
	if (body.isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("body of a message for queue \"%s\" must not be null", queue->def->name),
				errhint("For a JSON null, pass 'null'::jsonb."));
	message_set(message, MSG_BODY, body.value, false);
	message->type = NULL;
	compose_check_size(queue, message);
	fields_from_body(message);
	if (message->type != NULL)
		fields_check_readable(message, queue->def);
	if (!queue->def->is_visible)
		message_pin_values(message);
}
