/*
 * A certified publisher: listeners fetch messages, and confirm them.
 *
 * A message is sent first and marked as sent in a later step, so a crash can lose the mark. A
 * listener may confirm only what can have reached it: what this process has sent, or, if it has
 * ever been served before, anything that existed when this process first met it.
 */
#include "core/compat.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "json/json.h"
#include "core/settings.h"
#include "qtm/process.h"
#include "queue/log/source.h"
#include "service/publish/listeners.h"
#include "service/common/kinds.h"
#include "service/common/responder.h"

/* Lets the mark share a transaction with the confirmation, if that comes soon. */
#define MARK_DELAY_MS 10

/* The removal of a message sends no signal. */
#define BLOCKED_LOOK_MS 1000

/* What this process has sent to one listener. */
typedef struct Trace
{
	pg_uuid_t listener;
	int64 confirmable;
	int64 unmarked; /* or 0 */
	int64 sending;	/* in the step under way, or 0 */
} Trace;

/* The first message known not to fit in a reply. Finding that out again may take seconds. */
typedef struct Blockage
{
	int64 msg_no; /* 0 for none */
	int code;
	char error[STATUS_ERROR_BYTES];
} Blockage;

typedef struct Certified
{
	Responder responder;
	Filter filter;
	int64 time_limit_us; /* 0 for none */
	HTAB *traces;
	Blockage blockage;
} Certified;

typedef struct Turn
{
	Certified *publisher;
	Audience audience;
	Queue *source;
	bool must_be_durable;
} Turn;

static void
stop(Service *service)
{
	Certified *publisher = (Certified *) service;

	responder_stop(service);
	hash_destroy(publisher->traces);
	publisher->traces = NULL;
}

/* A paused publisher does not listen. Its listeners' sockets connect again by themselves. */
static void
start(Service *service, Jsonb *options)
{
	Certified *publisher = (Certified *) service;
	HASHCTL shape = {.keysize = sizeof(pg_uuid_t), .entrysize = sizeof(Trace)};

	if (publisher->traces == NULL)
		publisher->traces = hash_create("dbqueue listeners", 8, &shape, HASH_ELEM | HASH_BLOBS);
	publisher->filter = filter_from_options(options);
	publisher->time_limit_us = json_get_duration(options, "time_limit");
	if (service->is_paused)
		responder_stop(service);
	else
		responder_listen(&publisher->responder, json_get_text(options, "url"));
}

static Trace *
trace_of(Turn *turn, const Listener *listener)
{
	bool is_known;
	Trace *trace = hash_search(turn->publisher->traces, &listener->id, HASH_ENTER, &is_known);

	if (!is_known)
		*trace = (Trace){.listener = listener->id,
						 .confirmable = listener->stored.sent < 0
											? 0
											: numbering_watermark(turn->source).number - 1};
	return trace;
}

static Listener *
listener_of(Audience *audience, const Call *call)
{
	Listener *listener = audience_find(audience, NameStr(call->request.client));

	request_authenticate(&call->request, listener != NULL ? listener->secret_hash : NULL);
	Assert(listener != NULL);
	return listener;
}

static void
authenticate(Call *call, void *argument)
{
	(void) listener_of(argument, call);
}

static void
confirm(Call *call, void *argument)
{
	Turn *turn = argument;
	Listener *listener = listener_of(&turn->audience, call);
	int64 upto = call->request.upto;

	/* What the listener had in hand at a rewind must not carry it forward again. */
	if (upto > listener->place.passed && listener->place.sent != REWOUND)
	{
		if (upto > trace_of(turn, listener)->confirmable)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("message %lld has not been sent to listener \"%s\"", (long long) upto,
						   listener->name));
		listener->place.passed = upto;
		turn->must_be_durable = true;
	}
	call_answer_number(call, "confirmed", listener->place.passed);
}

/* NULL if the message was added. */
static const Blockage *
add_message(Certified *publisher, Call *call, TupleTableSlot *row)
{
	int64 number = source_row_number(row);
	Message message;

	if (number == publisher->blockage.msg_no)
		return &publisher->blockage;
	message_from_row(&message, call->queue->def, row);

	ErrorData *error = call_add_message(call, &message, NULL);

	if (error == NULL)
		return NULL;

	Blockage *blockage = palloc(sizeof(Blockage));
	char *text = psprintf("message %lld cannot be sent: %s", (long long) number, error->message);

	*blockage = (Blockage){.msg_no = number, .code = error->sqlerrcode};
	strlcpy(blockage->error, text,
			pg_mbcliplen(text, (int) strlen(text), STATUS_ERROR_BYTES - 1) + 1);
	if (publisher->blockage.msg_no == 0 || number < publisher->blockage.msg_no)
		publisher->blockage = *blockage;
	return blockage;
}

/* Returns the last number added, or 0. A message that cannot be sent ends the reply before it. */
static int64
add_messages(Turn *turn, Call *call, SourceScan *scan)
{
	TupleTableSlot *row = NULL;
	int64 last = 0;
	int rows_to_pass = audience_share_of_rows(list_length(turn->publisher->responder.calls));

	for (int count = 0; count < call->request.max_messages && call->answer.len < FULL_REPLY_BYTES &&
						rows_to_pass > 0 && (row = source_next(scan)) != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		if (!audience_is_to_get(&turn->audience, row))
		{
			rows_to_pass--;
			continue;
		}

		const Blockage *blockage = add_message(turn->publisher, call, row);

		if (blockage != NULL && count == 0)
			ereport(ERROR, errcode(blockage->code), errmsg_internal("%s", blockage->error));
		if (blockage != NULL)
			break;
		last = source_row_number(row);
		count++;
	}
	if (row != NULL)
		upkeep_note_backlog(call->queue->def->relid);
	call->is_searching = rows_to_pass == 0 || source_has_stopped(scan);
	return last;
}

static void
fetch(Call *call, void *argument)
{
	Turn *turn = argument;
	Listener *listener = listener_of(&turn->audience, call);
	Trace *trace = trace_of(turn, listener);
	int64 after = Min(Max(call->request.after, listener->place.passed), PG_INT64_MAX - 1);

	/* A parked call does not walk again over what the filter has left out. */
	SourceScan scan = source_begin_scan(call->queue, Max(after, call->watermark - 1));

	source_bound(&scan);

	int64 last = add_messages(turn, call, &scan);

	if (last == 0)
		call->watermark =
			call->is_searching ? cursor_bookmark(scan.cursor).number : scan.watermark.number;
	source_end_scan(&scan);
	if (last == 0)
		return;

	worker_secure_commits(scan.watermark.commit_lsn);
	call_answer_messages(call);
	trace->sending = Max(trace->sending, last);
	if (listener->place.sent < 0)
	{
		listener->place.sent = 0;
		turn->must_be_durable = true;
	}
	service_wake_in(turn->audience.service, MARK_DELAY_MS);
}

static void
try_calls(Turn *turn, Operation operation, CallHandler handle)
{
	int64 watermark = numbering_watermark(turn->source).number;
	ListCell *cell;

	foreach(cell, turn->publisher->responder.calls)
	{
		Call *call = lfirst(cell);

		if (call->request.operation == operation && call->watermark != watermark)
			responder_try(&turn->publisher->responder, call, handle, turn);
	}
}

static void
mark_as_sent(Turn *turn)
{
	for (int i = 0; i < turn->audience.count; i++)
	{
		Listener *listener = &turn->audience.listeners[i];
		Trace *trace = trace_of(turn, listener);

		if (listener->place.sent == REWOUND)
			trace->confirmable = trace->unmarked = 0;
		if (trace->unmarked != 0)
			listener->place.sent = Max(listener->place.sent, trace->unmarked);
	}
}

static bool
is_still_owed(Turn *turn, int64 msg_no)
{
	SourceScan scan = source_begin_scan(turn->source, Max(msg_no - 1, turn->audience.cursor));

	source_bound(&scan);

	TupleTableSlot *row = source_next(&scan);
	bool is_owed =
		row != NULL && source_row_number(row) == msg_no && audience_is_to_get(&turn->audience, row);

	source_end_scan(&scan);
	return is_owed;
}

/* The step itself succeeds, since listeners that are further back must still be served. */
static void
show_blockage(Turn *turn)
{
	Service *service = turn->audience.service;
	Blockage *blockage = &turn->publisher->blockage;

	if (blockage->msg_no != 0 && !is_still_owed(turn, blockage->msg_no))
		blockage->msg_no = 0;
	if (blockage->msg_no == 0)
		return;
	service->blocked_no = blockage->msg_no;
	service->obstacle = blockage->error;
	service_wake_in(service, BLOCKED_LOOK_MS);
}

static StepResult
step(Service *service)
{
	Certified *publisher = (Certified *) service;
	Turn turn = {.publisher = publisher};
	RoleSwitch saved;

	audience_read(&turn.audience, service, &publisher->filter);
	responder_begin(&publisher->responder, PROTOCOL_LISTENER, authenticate, &turn.audience);
	turn.source = service_open_queue(service, &saved);
	if (turn.source == NULL)
		return STEP_LOCKED;
	if (!turn.source->def->is_source)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("queue \"%s\" is not a source queue", turn.source->def->name));

	/* These last until the role is restored. */
	(void) settings_begin_portable();

	/* With nobody waiting, a new message matters only if it may have to be passed over. */
	if (publisher->responder.calls != NIL ||
		audience_may_pass_over(&turn.audience, publisher->time_limit_us))
		(void) service_wait_for(service, turn.source, WAIT_WATERMARK);
	else
		service_stop_waiting(service, WAIT_WATERMARK);

	mark_as_sent(&turn);
	try_calls(&turn, OP_CONFIRM, confirm);

	bool has_more = audience_move_on(&turn.audience, turn.source, publisher->time_limit_us);

	try_calls(&turn, OP_FETCH, fetch);
	show_blockage(&turn);
	queue_close(turn.source);
	role_restore(saved);

	audience_write(&turn.audience);
	if (!turn.must_be_durable)
		worker_commit_lazily();

	StepResult result = responder_end(&publisher->responder);

	return has_more ? STEP_MORE : result;
}

static void
finish(Service *service, const ErrorData *error)
{
	Certified *publisher = (Certified *) service;
	HASH_SEQ_STATUS each;
	Trace *trace;

	responder_finish(service, error);
	hash_seq_init(&each, publisher->traces);
	while ((trace = hash_seq_search(&each)) != NULL)
	{
		if (error == NULL)
		{
			trace->unmarked = trace->sending;
			trace->confirmable = Max(trace->confirmable, trace->sending);
		}
		trace->sending = 0;
	}
}

const ServiceKind certified_publisher_kind = {
	.name = "certified publisher",
	.size = sizeof(Certified),
	.start = start,
	.step = step,
	.finish = finish,
	.stop = stop,
};
