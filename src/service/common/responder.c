#include "core/compat.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/json.h"
#include "utils/memutils.h"

#include "core/subtransaction.h"
#include "message/frame.h"
#include "service/common/responder.h"

#define MAX_PARKED 1024
#define REQUESTS_PER_STEP 256
#define ANSWER_BYTES_PER_STEP ((Size) 8 * 1024 * 1024)
#define MAX_ERROR_BYTES 512

typedef struct Attempt
{
	Call *call;
	CallHandler handle;
	void *argument;
	Oid queue; /* to open, if valid */
} Attempt;

typedef struct Arrival
{
	Call *call;
	Protocol protocol;
	StringInfo bytes;
} Arrival;

typedef struct Addition
{
	StringInfo answer;
	Message *message;
	const char *receipt;
} Addition;

/* For a conversion, which holds nothing but memory when a value is bad or too long. */
static ErrorData *
try_conversion(void (*work)(void *), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		work(argument);
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());

		if (category != ERRCODE_DATA_EXCEPTION && category != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return error;
}

static void
reset_answer(Call *call)
{
	resetStringInfo(&call->answer);
	call->is_answered = false;
}

/* It may run outside a transaction, where no encoding can be converted. */
static void
answer_error(Call *call, int code, const char *message)
{
	char *text = pnstrdup(message, pg_mbcliplen(message, (int) strlen(message), MAX_ERROR_BYTES));

	for (char *at = text; GetDatabaseEncoding() != PG_UTF8 && *at != '\0'; at++)
	{
		if (IS_HIGHBIT_SET(*at))
			*at = '?';
	}
	reset_answer(call);
	appendStringInfo(&call->answer,
					 "{\"error\":{\"code\":\"%s\",\"message\":", unpack_sql_state(code));
	escape_json(&call->answer, text);
	appendStringInfoString(&call->answer, "}}");
	call->is_answered = true;
}

void
call_answer_number(Call *call, const char *key, int64 number)
{
	appendStringInfo(&call->answer, "{\"%s\":%lld}", key, (long long) number);
	call->is_answered = true;
}

static void
add_message(void *argument)
{
	Addition *addition = argument;

	appendStringInfoString(addition->answer, addition->answer->len == 0 ? "{\"messages\":[" : ",");
	frame_append_message(addition->answer, addition->message, addition->receipt);
}

ErrorData *
call_add_message(Call *call, Message *message, const char *receipt)
{
	int length = call->answer.len;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue message", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ErrorData *error = try_conversion(add_message, &(Addition){&call->answer, message, receipt});

	MemoryContextSwitchTo(caller);
	if (error == NULL)
	{
		MemoryContextDelete(scratch);
		return NULL;
	}

	/* The call may stay parked, and must not keep a gigabyte meanwhile. */
	call->answer.data = repalloc(call->answer.data, length + 1);
	call->answer.data[length] = '\0';
	call->answer.len = length;
	call->answer.maxlen = length + 1;
	return error;
}

void
call_answer_messages(Call *call)
{
	appendStringInfoString(&call->answer, call->answer.len == 0 ? "{\"messages\":[]}" : "]}");
	call->is_answered = true;
}

static void
end_call(Responder *responder, Call *call)
{
	if (call->is_answered)
		rep_reply(responder->socket, call->exchange, call->answer.data, call->answer.len);
	else if (call->exchange != NULL)
		rep_abandon(call->exchange);
	MemoryContextDelete(call->memory);
}

void
responder_stop(Service *service)
{
	Responder *responder = (Responder *) service;
	ListCell *cell;

	if (responder->socket == NULL)
		return;
	foreach(cell, responder->calls)
	{
		reset_answer(lfirst(cell));
		end_call(responder, lfirst(cell));
	}
	list_free(responder->calls);
	responder->calls = NIL;
	service_wait_for_socket(service, PGINVALID_SOCKET, 0);
	rep_close(responder->socket);
	responder->socket = NULL;
}

void
responder_listen(Responder *responder, const char *url)
{
	if (responder->socket != NULL && strcmp(rep_url(responder->socket), url) == 0)
		return;
	responder_stop(&responder->service);
	responder->socket = rep_open(url);
	service_wait_for_socket(&responder->service, rep_signal(responder->socket), WL_SOCKET_READABLE);
}

static void
run_attempt(void *argument)
{
	Attempt *attempt = argument;
	Call *call = attempt->call;

	call->queue =
		OidIsValid(attempt->queue) ? queue_open_table(attempt->queue, QUEUE_REMOVE) : NULL;
	attempt->handle(call, attempt->argument);
	if (call->queue != NULL)
		queue_close(call->queue);
}

static void
attempt_call(Call *call, void (*work)(void *), void *argument)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue attempt", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ErrorData *error = subtransaction_try(work, argument);

	if (error != NULL)
		answer_error(call, error->sqlerrcode, error->message);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static void
parse_arrival(void *argument)
{
	Arrival *arrival = argument;
	Call *call = arrival->call;

	request_parse(&call->request, arrival->protocol, arrival->bytes, call->memory);
	call->deadline = clock_in(call->request.wait_ms);
}

/* The call is listed before it has an exchange, so that no error can strand one. */
static bool
receive_call(Responder *responder, Protocol protocol, StringInfo bytes)
{
	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "dbqueue call", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Call *call = palloc0(sizeof(Call));

	call->is_new = true;
	call->memory = memory;
	initStringInfo(&call->answer);
	MemoryContextSwitchTo(TopMemoryContext);
	responder->calls = lappend(responder->calls, call);
	MemoryContextSwitchTo(caller);

	call->exchange = rep_receive(responder->socket, bytes, &call->connection);
	if (call->exchange == NULL)
		return false;
	attempt_call(call, parse_arrival, &(Arrival){call, protocol, bytes});
	return true;
}

/* Parked calls are checked again after each change to the catalog, which may withdraw a secret. */
void
responder_begin(Responder *responder, Protocol protocol, CallHandler authenticate, void *argument)
{
	StringInfo bytes = makeStringInfo();
	int room =
		Min(REQUESTS_PER_STEP, MAX_PARKED + REQUESTS_PER_STEP - list_length(responder->calls));
	ListCell *cell;

	rep_clear_signal(responder->socket);
	while (room > 0 && receive_call(responder, protocol, bytes))
		room--;
	responder->has_more = room <= 0;
	responder->answer_bytes = 0;

	foreach(cell, responder->calls)
	{
		Call *call = lfirst(cell);
		bool wants_messages =
			call->request.operation == OP_FETCH || call->request.operation == OP_TAKE;
		bool is_void = call->exchange == NULL ||
					   (wants_messages && !rep_is_connected(responder->socket, call->connection));

		if (!is_void && !call->is_answered && call->revision != responder->service.revision)
		{
			call->revision = responder->service.revision;
			call->watermark = 0;
			attempt_call(call, run_attempt, &(Attempt){call, authenticate, argument, InvalidOid});
			if (!call->is_answered)
				rep_trust(responder->socket, call->connection);
		}
		if (is_void || call->is_answered)
		{
			responder->calls = foreach_delete_current(responder->calls, cell);
			end_call(responder, call);
		}
	}
}

void
responder_try(Responder *responder, Call *call, CallHandler handle, void *argument)
{
	if (call->is_answered || responder->answer_bytes >= ANSWER_BYTES_PER_STEP)
		return;
	attempt_call(call, run_attempt, &(Attempt){call, handle, argument, responder->service.queue});
	responder->answer_bytes += call->answer.len;
}

StepResult
responder_end(Responder *responder)
{
	Moment now = clock_now();
	int parked = 0;
	ListCell *cell;

	if (responder->answer_bytes >= ANSWER_BYTES_PER_STEP)
		return STEP_MORE;

	foreach(cell, responder->calls)
	{
		Call *call = lfirst(cell);

		call->is_new = false;
		if (call->is_answered)
			continue;
		if (call->is_searching)
			responder->has_more = true;
		else if (call->deadline <= now)
			call_answer_messages(call);
		else if (++parked > MAX_PARKED)
			answer_error(call, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
						 "more than " CppAsString2(MAX_PARKED) " requests are waiting");
		else
			service_wake_by(&responder->service, alarm_at_moment(call->deadline));
	}
	return responder->has_more ? STEP_MORE : STEP_IDLE;
}

void
responder_finish(Service *service, const ErrorData *error)
{
	Responder *responder = (Responder *) service;
	ListCell *cell;

	foreach(cell, responder->calls)
	{
		Call *call = lfirst(cell);

		if (error != NULL && call->exchange != NULL)
			answer_error(call, error->sqlerrcode, error->message);
		if (call->is_answered || call->exchange == NULL)
		{
			responder->calls = foreach_delete_current(responder->calls, cell);
			end_call(responder, call);
		}
	}
}
