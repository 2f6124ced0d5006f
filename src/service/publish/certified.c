/*
 * A certified publisher: listeners fetch messages and confirm them, and the source keeps each
 * message until every listener is past it. listeners.h has their places, and
 * service/common/responder.h the handling of requests.
 *
 * A listener may confirm only what can have reached it. But a reply leaves after its step's commit,
 * so its messages are marked as sent only in a later step, and a crash can lose that mark. So the
 * limit is kept in memory: it is what this process has sent to the listener. For a listener that
 * has ever been served before, it starts at all that existed when this process first met it.
 *
 * Two things must survive a crash: a confirmation, and the fact that a listener has been served at
 * all. A step that records neither commits lazily.
 */
#include "core/compat.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "core/settings.h"
#include "json/json.h"
#include "message/message_row.h"
#include "qtm/process.h"
#include "queue/log/source.h"
#include "service/common/responder.h"
#include "service/common/upkeep.h"
#include "service/publish/listeners.h"

/* The mark waits this long, so that it can share a transaction with a prompt confirmation. */
#define MARK_DELAY_MS 10

/* How often to check that a blocking message still exists, since its removal sends no signal. */
#define BLOCKED_LOOK_MS 1000

/* What this process has sent to one listener. */
typedef struct Trace
{
	pg_uuid_t listener;
	int64 confirmable;		 /* the highest number that the listener may confirm */
	int64 unmarked;			 /* the last number sent, if that is not marked yet; or 0 */
	int64 sending;			 /* the last number in the answers of the step under way, or 0 */
	ConnectionId connection; /* of its latest request, or 0 */
} Trace;

/*
 * The first message that is known not to fit in a reply. It is remembered, since finding that out
 * again may take seconds.
 */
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
	HTAB *traces;		 /* of Trace, by listener */
	Blockage blockage;
} Certified;

/* The state of one step. */
typedef struct Turn
{
	Certified *publisher;
	Listeners listeners;
	Queue *source;
	bool must_be_durable;
} Turn;

static void
stop_listening(Service *service)
{
	responder_stop(service);
	status_show_listeners(&service->status, NULL, 0);
}

static void
stop(Service *service)
{
	Certified *publisher = (Certified *) service;

	stop_listening(service);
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
		stop_listening(service);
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
											: numbering_watermark(turn->source->state).number - 1};
	return trace;
}

/* Returns the listener that sent the request, or raises an error if the name or secret is wrong. */
static Listener *
listener_of(Listeners *listeners, const PendingRequest *pending)
{
	Listener *listener = listeners_find(listeners, NameStr(pending->request.client));

	request_authenticate(&pending->request, listener != NULL ? listener->secret_hash : NULL);
	Assert(listener != NULL);
	return listener;
}

static void
authenticate(PendingRequest *pending, void *argument)
{
	(void) listener_of(argument, pending);
}

/* A RequestCallback for "confirm". */
static void
confirm(PendingRequest *pending, void *argument)
{
	Turn *turn = argument;
	Listener *listener = listener_of(&turn->listeners, pending);
	int64 upto = pending->request.upto;

	trace_of(turn, listener)->connection = pending->connection;

	/* After a rewind, a late confirmation of earlier messages must not move it forward again. */
	if (upto > listener->place.passed && listener->place.sent != REWOUND)
	{
		if (upto > trace_of(turn, listener)->confirmable)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("message %lld has not been sent to listener \"%s\"", (long long) upto,
						   listener->name));
		listener->place.passed = upto;
		turn->must_be_durable = true;
	}
	responder_answer_number(pending, "confirmed", listener->place.passed);
}

/* Adds the row's message to the answer and returns NULL, or returns why it cannot be sent. */
static const Blockage *
add_message(Certified *publisher, PendingRequest *pending, TupleTableSlot *row)
{
	int64 number = source_row_number(row);
	Message message;

	if (number == publisher->blockage.msg_no)
		return &publisher->blockage;
	message_from_row(&message, pending->queue->def, row);

	ErrorData *error = responder_add_message(pending, &message, NULL);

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

/*
 * Fills the answer, and returns the last number added, or 0. A message that cannot be sent ends the
 * answer before it, or is the answer's error if it comes first.
 */
static int64
add_messages(Turn *turn, PendingRequest *pending, SourceScan *scan)
{
	TupleTableSlot *row = NULL;
	int64 last = 0;
	int rows_to_pass = listeners_share_of_rows(list_length(turn->publisher->responder.requests));

	for (int count = 0; count < pending->request.max_messages &&
						pending->answer.len < FULL_REPLY_BYTES && rows_to_pass > 0 &&
						(row = source_next(scan)) != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		if (!listeners_are_to_get(&turn->listeners, row))
		{
			rows_to_pass--;
			continue;
		}

		const Blockage *blockage = add_message(turn->publisher, pending, row);

		if (blockage != NULL && count == 0)
			ereport(ERROR, errcode(blockage->code), errmsg_internal("%s", blockage->error));
		if (blockage != NULL)
			break;
		last = source_row_number(row);
		count++;
	}
	if (row != NULL)
		upkeep_note_backlog(pending->queue->def->relid);
	pending->is_searching = rows_to_pass == 0 || source_has_stopped(scan);
	return last;
}

/* A RequestCallback for "fetch". If there is no message, the request stays unanswered. */
static void
fetch(PendingRequest *pending, void *argument)
{
	Turn *turn = argument;
	Listener *listener = listener_of(&turn->listeners, pending);
	Trace *trace = trace_of(turn, listener);
	int64 after = Min(Max(pending->request.after, listener->place.passed), PG_INT64_MAX - 1);

	/* A parked request does not scan again what the filter has left out. */
	SourceScan scan = source_begin_scan(pending->queue, Max(after, pending->watermark - 1));

	source_bound(&scan);
	trace->connection = pending->connection;

	int64 last = add_messages(turn, pending, &scan);

	if (last == 0)
		pending->watermark =
			pending->is_searching ? scan_resume_key(scan.lane).number : scan.watermark.number;
	source_end_scan(&scan);
	if (last == 0)
		return;

	process_secure_commits(scan.watermark.commit_lsn);
	responder_answer_messages(pending);
	trace->sending = Max(trace->sending, last);
	if (listener->place.sent < 0)
	{
		listener->place.sent = 0;
		turn->must_be_durable = true;
	}
	service_wake_in(turn->listeners.service, MARK_DELAY_MS);
}

/* Publishes, for the views, the listeners whose latest connection is still there. */
static void
show_connections(Turn *turn)
{
	Responder *responder = &turn->publisher->responder;
	pg_uuid_t *connected = palloc(sizeof(pg_uuid_t) * turn->listeners.count);
	int count = 0;

	for (int i = 0; i < turn->listeners.count; i++)
	{
		Trace *trace = trace_of(turn, &turn->listeners.each[i]);

		if (trace->connection != 0 && !rep_is_connected(responder->socket, trace->connection))
			trace->connection = 0;
		if (trace->connection != 0)
			connected[count++] = trace->listener;
	}
	status_show_listeners(&responder->service.status, connected, count);
}

/* Tries the requests of one operation, but not a fetch for which nothing new can have come. */
static void
try_requests(Turn *turn, Operation operation, RequestCallback handle)
{
	int64 watermark = numbering_watermark(turn->source->state).number;
	ListCell *cell;

	foreach(cell, turn->publisher->responder.requests)
	{
		PendingRequest *pending = lfirst(cell);

		if (pending->request.operation == operation && pending->watermark != watermark)
			responder_try(&turn->publisher->responder, pending, handle, turn);
	}
}

/* Records in the listeners' places what the last step has sent. A rewind voids that. */
static void
mark_as_sent(Turn *turn)
{
	for (int i = 0; i < turn->listeners.count; i++)
	{
		Listener *listener = &turn->listeners.each[i];
		Trace *trace = trace_of(turn, listener);

		if (listener->place.sent == REWOUND)
			trace->confirmable = trace->unmarked = 0;
		if (trace->unmarked != 0)
			listener->place.sent = Max(listener->place.sent, trace->unmarked);
	}
}

/* Is the message still in the source, with some listener yet to get it? */
static bool
is_still_owed(Turn *turn, int64 msg_no)
{
	SourceScan scan = source_begin_scan(turn->source, Max(msg_no - 1, turn->listeners.cursor));

	source_bound(&scan);

	TupleTableSlot *row = source_next(&scan);
	bool is_owed = row != NULL && source_row_number(row) == msg_no &&
				   listeners_are_to_get(&turn->listeners, row);

	source_end_scan(&scan);
	return is_owed;
}

/*
 * Shows a blocking message in the status. The step itself succeeds, since the other listeners must
 * still be served.
 */
static void
show_blockage(Turn *turn)
{
	Service *service = turn->listeners.service;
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

	listeners_read(&turn.listeners, service, &publisher->filter);
	responder_begin(&publisher->responder, PROTOCOL_LISTENER, authenticate, &turn.listeners);
	turn.source = service_open_queue(service, &saved);
	if (turn.source == NULL)
		return STEP_LOCKED;
	if (!turn.source->def->is_source)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("queue \"%s\" is not a source queue", turn.source->def->name));

	/* These settings last until the role is restored. */
	(void) settings_begin_portable();

	/* With no request pending, a new message matters only if it may have to be passed over. */
	if (publisher->responder.requests != NIL ||
		listeners_may_pass_over(&turn.listeners, publisher->time_limit_us))
		(void) service_wait_for(service, turn.source, WAIT_WATERMARK);
	else
		service_stop_waiting(service, WAIT_WATERMARK);

	mark_as_sent(&turn);
	try_requests(&turn, OP_CONFIRM, confirm);

	bool has_more = listeners_move_on(&turn.listeners, turn.source, publisher->time_limit_us);

	try_requests(&turn, OP_FETCH, fetch);
	show_blockage(&turn);
	show_connections(&turn);
	queue_close(turn.source);
	role_restore(saved);

	listeners_write(&turn.listeners);
	if (!turn.must_be_durable)
		process_commit_lazily();

	StepResult result = responder_end(&publisher->responder);

	return has_more ? STEP_MORE : result;
}

/* Sends the replies, and notes what they carried, for the next step to mark. */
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

SERVICE_KIND(certified_publisher_kind) = {
	.name = "certified publisher",
	.size = sizeof(Certified),
	.start = start,
	.step = step,
	.finish = finish,
	.stop = stop,
};
