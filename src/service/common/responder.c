/* Receiving requests, trying them, and replying after the commit; see responder.h. */
#include "core/compat.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/json.h"
#include "utils/memutils.h"

#include "core/subtransaction.h"
#include "message/frame.h"
#include "service/common/responder.h"

#define MAX_PARKED 1024

/* These two bound a step. */
#define REQUESTS_PER_STEP 256
#define ANSWER_BYTES_PER_STEP ((Size) 8 * 1024 * 1024)
#define MAX_ERROR_BYTES 512

/* These three carry arguments into a function that is run under an error handler. */
typedef struct Attempt
{
	PendingRequest *pending;
	RequestCallback handle;
	void *argument;
	Oid queue; /* to open for the callback, unless it is InvalidOid */
} Attempt;

typedef struct Arrival
{
	PendingRequest *pending;
	Protocol protocol;
	StringInfo bytes;
} Arrival;

typedef struct Addition
{
	StringInfo answer;
	Message *message;
	const char *receipt;
} Addition;

/*
 * Catches the error of a value that is bad or too long, without a subtransaction. That is safe only
 * for work that holds nothing but memory.
 */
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
reset_answer(PendingRequest *pending)
{
	resetStringInfo(&pending->answer);
	pending->is_answered = false;
}

/*
 * Replaces the answer with an error. It may run outside a transaction, where no encoding can be
 * converted, so in a database that is not UTF-8 it keeps only ASCII.
 */
static void
answer_error(PendingRequest *pending, int code, const char *message)
{
	char *text = pnstrdup(message, pg_mbcliplen(message, (int) strlen(message), MAX_ERROR_BYTES));

	for (char *at = text; GetDatabaseEncoding() != PG_UTF8 && *at != '\0'; at++)
	{
		if (IS_HIGHBIT_SET(*at))
			*at = '?';
	}
	reset_answer(pending);
	appendStringInfo(&pending->answer,
					 "{\"error\":{\"code\":\"%s\",\"message\":", unpack_sql_state(code));
	escape_json(&pending->answer, text);
	appendStringInfoString(&pending->answer, "}}");
	pending->is_answered = true;
}

void
responder_answer_number(PendingRequest *pending, const char *key, int64 number)
{
	appendStringInfo(&pending->answer, "{\"%s\":%lld}", key, (long long) number);
	pending->is_answered = true;
}

static void
add_message(void *argument)
{
	Addition *addition = argument;

	appendStringInfoString(addition->answer, addition->answer->len == 0 ? "{\"messages\":[" : ",");
	frame_append_message(addition->answer, addition->message, addition->receipt);
}

ErrorData *
responder_add_message(PendingRequest *pending, Message *message, const char *receipt)
{
	int length = pending->answer.len;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue message", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ErrorData *error = try_conversion(add_message, &(Addition){&pending->answer, message, receipt});

	MemoryContextSwitchTo(caller);
	if (error == NULL)
	{
		MemoryContextDelete(scratch);
		return NULL;
	}

	/*
	 * The request may stay parked, and must not keep up to a gigabyte of failed output meanwhile.
	 */
	pending->answer.data = repalloc(pending->answer.data, length + 1);
	pending->answer.data[length] = '\0';
	pending->answer.len = length;
	pending->answer.maxlen = length + 1;
	return error;
}

void
responder_answer_messages(PendingRequest *pending)
{
	appendStringInfoString(&pending->answer, pending->answer.len == 0 ? "{\"messages\":[]}" : "]}");
	pending->is_answered = true;
}

/*
 * Sends the reply if there is an answer, and frees the request. The caller takes it off the list.
 */
static void
end_request(Responder *responder, PendingRequest *pending)
{
	if (pending->is_answered)
		rep_reply(responder->socket, pending->exchange, pending->answer.data, pending->answer.len);
	else if (pending->exchange != NULL)
		rep_abandon(pending->exchange);
	MemoryContextDelete(pending->memory);
}

void
responder_stop(Service *service)
{
	Responder *responder = (Responder *) service;
	ListCell *cell;

	if (responder->socket == NULL)
		return;
	foreach(cell, responder->requests)
	{
		reset_answer(lfirst(cell));
		end_request(responder, lfirst(cell));
	}
	list_free(responder->requests);
	responder->requests = NIL;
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
	PendingRequest *pending = attempt->pending;

	pending->queue =
		OidIsValid(attempt->queue) ? queue_open_table(attempt->queue, QUEUE_REMOVE) : NULL;
	attempt->handle(pending, attempt->argument);
	if (pending->queue != NULL)
		queue_close(pending->queue);
}

/* Runs the work in a subtransaction, and makes its error the request's answer. */
static void
attempt_request(PendingRequest *pending, void (*work)(void *), void *argument)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue attempt", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ErrorData *error = subtransaction_try(work, argument);

	if (error != NULL)
		answer_error(pending, error->sqlerrcode, error->message);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static void
parse_arrival(void *argument)
{
	Arrival *arrival = argument;
	PendingRequest *pending = arrival->pending;

	request_parse(&pending->request, arrival->protocol, arrival->bytes, pending->memory);
	pending->deadline = clock_in(pending->request.wait_ms);
}

/*
 * Receives and parses one request, or returns false if none has come. The request is listed before
 * it has an exchange, so that no error can leave an exchange that nobody ends.
 */
static bool
receive_request(Responder *responder, Protocol protocol, StringInfo bytes)
{
	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "dbqueue call", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	PendingRequest *pending = palloc0(sizeof(PendingRequest));

	pending->is_new = true;
	pending->memory = memory;
	initStringInfo(&pending->answer);
	MemoryContextSwitchTo(TopMemoryContext);
	responder->requests = lappend(responder->requests, pending);
	MemoryContextSwitchTo(caller);

	pending->exchange = rep_receive(responder->socket, bytes, &pending->connection);
	if (pending->exchange == NULL)
		return false;
	attempt_request(pending, parse_arrival, &(Arrival){pending, protocol, bytes});
	return true;
}

/*
 * Parked requests are authenticated again after each change to the catalog, which may withdraw a
 * secret.
 */
void
responder_begin(Responder *responder, Protocol protocol, RequestCallback authenticate,
				void *argument)
{
	StringInfo bytes = makeStringInfo();
	int room =
		Min(REQUESTS_PER_STEP, MAX_PARKED + REQUESTS_PER_STEP - list_length(responder->requests));
	ListCell *cell;

	rep_clear_signal(responder->socket);
	while (room > 0 && receive_request(responder, protocol, bytes))
		room--;
	responder->has_more = room <= 0;
	responder->answer_bytes = 0;

	foreach(cell, responder->requests)
	{
		PendingRequest *pending = lfirst(cell);
		bool wants_messages =
			pending->request.operation == OP_FETCH || pending->request.operation == OP_TAKE;
		bool is_void =
			pending->exchange == NULL ||
			(wants_messages && !rep_is_connected(responder->socket, pending->connection));

		if (!is_void && !pending->is_answered && pending->revision != responder->service.revision)
		{
			pending->revision = responder->service.revision;
			pending->watermark = 0;
			attempt_request(pending, run_attempt,
							&(Attempt){pending, authenticate, argument, InvalidOid});
			if (!pending->is_answered)
				rep_trust(responder->socket, pending->connection);
		}
		if (is_void || pending->is_answered)
		{
			responder->requests = foreach_delete_current(responder->requests, cell);
			end_request(responder, pending);
		}
	}
}

void
responder_try(Responder *responder, PendingRequest *pending, RequestCallback handle, void *argument)
{
	if (pending->is_answered || responder->answer_bytes >= ANSWER_BYTES_PER_STEP)
		return;
	attempt_request(pending, run_attempt,
					&(Attempt){pending, handle, argument, responder->service.queue});
	responder->answer_bytes += pending->answer.len;
}

StepResult
responder_end(Responder *responder)
{
	Moment now = clock_now();
	int parked = 0;
	ListCell *cell;

	if (responder->answer_bytes >= ANSWER_BYTES_PER_STEP)
		return STEP_MORE;

	foreach(cell, responder->requests)
	{
		PendingRequest *pending = lfirst(cell);

		pending->is_new = false;
		if (pending->is_answered)
			continue;
		if (pending->is_searching)
			responder->has_more = true;
		else if (pending->deadline <= now)
			responder_answer_messages(pending);
		else if (++parked > MAX_PARKED)
			answer_error(pending, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
						 "more than " CppAsString2(MAX_PARKED) " requests are waiting");
		else
			service_wake_by(&responder->service, alarm_at_moment(pending->deadline));
	}
	return responder->has_more ? STEP_MORE : STEP_IDLE;
}

void
responder_finish(Service *service, const ErrorData *error)
{
	Responder *responder = (Responder *) service;
	ListCell *cell;

	foreach(cell, responder->requests)
	{
		PendingRequest *pending = lfirst(cell);

		if (error != NULL && pending->exchange != NULL)
			answer_error(pending, error->sqlerrcode, error->message);
		if (pending->is_answered || pending->exchange == NULL)
		{
			responder->requests = foreach_delete_current(responder->requests, cell);
			end_request(responder, pending);
		}
	}
}
