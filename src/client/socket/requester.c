/* Sends requests and waits for their replies, with deadlines and retries. */
#include <stdlib.h>
#include <string.h>

#include "client/decode.h"
#include "client/error.h"
#include "client/socket/requester.h"

#include <nng/protocol/reqrep0/req.h>
#include <nng/supplemental/util/platform.h>

/* How long the server is asked to keep a request that finds no message. */
#define LONGEST_POLL_MS 10000

/*
 * While the connection is up, a reply is awaited this long past the deadline. It may carry leased
 * messages, which would lose an attempt if the reply were dropped.
 */
#define PATIENCE_MS 60000

/*
 * While the link is closing, a reply is still awaited this long. Hanging up in the middle of a
 * reply can leave either end stuck.
 */
#define CLOSING_PATIENCE_MS 1000

#define RETRY_PAUSE_MS 250

/* One attempt to send a request and receive its reply. */
typedef struct Exchange
{
	Link *link;
	nng_ctx context;
	nng_aio *operation;
	bool is_complete;		/* the send or receive has ended; guarded by the link's lock */
	Deadline closing_limit; /* DEADLINE_NEVER until the link is seen to be closing */
} Exchange;

static void
on_completion(void *argument)
{
	Exchange *exchange = argument;

	pthread_mutex_lock(&exchange->link->lock);
	exchange->is_complete = true;
	pthread_cond_broadcast(&exchange->link->changed);
	pthread_mutex_unlock(&exchange->link->lock);
}

/* Returns when to stop waiting, given the link's present state. The caller holds its lock. */
static Deadline
time_to_give_up(Exchange *exchange, Deadline deadline)
{
	const Link *link = exchange->link;

	if (!link->is_closing)
		return link->connections > 0 && deadline != DEADLINE_NEVER ? deadline + PATIENCE_MS
																   : deadline;
	if (exchange->closing_limit == DEADLINE_NEVER)
		exchange->closing_limit = deadline_after(CLOSING_PATIENCE_MS);
	return link->connections > 0 ? exchange->closing_limit : deadline_after(0);
}

/* Waits for the send or receive, tending the link meanwhile. Returns false if it gave up. */
static bool
completes_in_time(Exchange *exchange, Deadline deadline)
{
	Link *link = exchange->link;

	link_tend(link);
	pthread_mutex_lock(&link->lock);
	while (!exchange->is_complete)
	{
		Deadline limit = time_to_give_up(exchange, deadline);

		if (deadline_left(limit, 1) == 0)
			break;
		deadline_wait(deadline_after(deadline_left(limit, LINK_TEND_MS)), &link->changed,
					  &link->lock);
		pthread_mutex_unlock(&link->lock);
		link_tend(link);
		pthread_mutex_lock(&link->lock);
	}

	bool is_complete = exchange->is_complete;

	pthread_mutex_unlock(&link->lock);
	return is_complete;
}

/*
 * Waits for the send or receive, and returns its result, or NNG_ECANCELED if it was given up.
 *
 * It gives up by closing the context. Cancelling is unsafe, because the operation may finish at
 * that very moment: nng 1.12 then overwrites its result, and in 1.9 to 1.11 the wait can end before
 * the callback has run.
 */
static int
await(Exchange *exchange, Deadline deadline)
{
	if (!completes_in_time(exchange, deadline))
		(void) nng_ctx_close(exchange->context);
	nng_aio_wait(exchange->operation);
	exchange->is_complete = false;

	int result = nng_aio_result(exchange->operation);

	return result == NNG_ECLOSED ? NNG_ECANCELED : result;
}

static int
send_and_receive(Exchange *exchange, const char *text, Deadline deadline)
{
	nng_msg *request;
	size_t length = strlen(text);
	int failure = nng_msg_alloc(&request, length);

	if (failure != 0)
		return failure;
	memcpy(nng_msg_body(request), text, length);
	nng_aio_set_msg(exchange->operation, request);
	nng_ctx_send(exchange->context, exchange->operation);
	if ((failure = await(exchange, deadline)) != 0)
	{
		nng_msg_free(nng_aio_get_msg(exchange->operation));
		return failure;
	}
	nng_ctx_recv(exchange->context, exchange->operation);
	return await(exchange, deadline);
}

/* Sends the request and receives its reply. Returns 0 or nng's error code. */
static int
exchange_once(Link *link, const json_t *request, Deadline deadline, nng_msg **reply)
{
	Exchange exchange = {
		.link = link, .context = NNG_CTX_INITIALIZER, .closing_limit = DEADLINE_NEVER};
	char *text = json_dumps(request, JSON_COMPACT);
	int failure = text != NULL ? nng_ctx_open(&exchange.context, link->socket) : NNG_ENOMEM;

	if (failure == 0)
		failure = nng_aio_alloc(&exchange.operation, on_completion, &exchange);
	if (failure == 0)
		failure = send_and_receive(&exchange, text, deadline);
	if (failure == 0)
		*reply = nng_aio_get_msg(exchange.operation);
	nng_aio_free(exchange.operation);
	(void) nng_ctx_close(exchange.context);
	free(text);
	return failure;
}

static Span
text_of(nng_msg *reply)
{
	const char *start = nng_msg_body(reply);

	return (Span){start, start + nng_msg_len(reply)};
}

/* If the reply is an error, copies that into `refusal` and returns true. */
static bool
read_refusal(nng_msg *reply, dbqueue_error *refusal)
{
	const char *code = SQLSTATE_PROTOCOL_VIOLATION;
	const char *message = "the server sent a malformed error";
	Span value;

	if (!span_find(text_of(reply), "error", &value))
		return false;

	json_t *object = json_loadb(value.start, span_length(value), 0, NULL);

	(void) json_unpack(object, "{s:s, s:s}", "code", &code, "message", &message);
	error_set(refusal, code, "%s", message);
	json_decref(object);
	return true;
}

/*
 * Whether repeating the request would be useless: it has a bad value or secret, passes a limit, is
 * malformed, or asks for a dead letter that has nowhere to go. Any other error is trouble in the
 * database, and the request has had no effect.
 */
static bool
is_final(const json_t *request, const char *sqlstate)
{
	if (strcmp(sqlstate, SQLSTATE_NOT_IN_STATE) == 0)
		return json_is_false(json_object_get(request, "retry"));
	return strncmp(sqlstate, "22", 2) == 0 || strncmp(sqlstate, "28", 2) == 0 ||
		   strncmp(sqlstate, "54", 2) == 0 || strcmp(sqlstate, SQLSTATE_PROTOCOL_VIOLATION) == 0;
}

/* Sends the request again after each error that is not final, until the deadline. */
static int
ask(Requester *requester, json_t *request, Deadline deadline, nng_msg **reply, dbqueue_error *error)
{
	Link *link = requester->link;
	dbqueue_error refusal;

	if (json_object_update(request, requester->identity) != 0)
		return error_no_memory(error);
	do
	{
		int failure = exchange_once(link, request, deadline, reply);

		if (failure != 0)
			return failure == NNG_ECANCELED ? 0 : link_error(link->url, failure, error);
		if (!read_refusal(*reply, &refusal))
			return 1;
		nng_msg_free(*reply);
		if (is_final(request, refusal.sqlstate))
			return error_set(error, refusal.sqlstate, "%s", refusal.message);
		link_notice(link, "retrying: %s", refusal.message);
		nng_msleep(deadline_left(deadline, RETRY_PAUSE_MS));
	} while (deadline_left(deadline, 1) > 0);
	return 0;
}

int
requester_ask_number(Requester *requester, json_t *request, Deadline deadline, const char *key,
					 int64_t *number, dbqueue_error *error)
{
	nng_msg *reply = NULL;
	int status = ask(requester, request, deadline, &reply, error);

	json_decref(request);
	if (status <= 0)
		return status;

	json_t *object = json_loadb(nng_msg_body(reply), nng_msg_len(reply), 0, NULL);
	json_t *value = json_object_get(object, key);

	if (json_is_integer(value))
		*number = json_integer_value(value);
	else
		status = error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "the reply lacks \"%s\"", key);
	json_decref(object);
	nng_msg_free(reply);
	return status;
}

int
requester_ask_messages(Requester *requester, json_t *request, Deadline deadline,
					   dbqueue_messages *messages, dbqueue_error *error)
{
	int status;

	do
	{
		json_t *wait = json_integer(deadline_left(deadline, LONGEST_POLL_MS));
		nng_msg *reply = NULL;

		status = json_object_set_new(request, "wait_ms", wait) == 0
					 ? ask(requester, request, deadline, &reply, error)
					 : error_no_memory(error);
		if (status <= 0)
			break;
		status = decode_reply(messages, text_of(reply), error) < 0 ? -1 : messages->count > 0;
		nng_msg_free(reply);
	} while (status == 0 && deadline_left(deadline, 1) > 0);
	json_decref(request);
	return status;
}

int
requester_timed_out(const Requester *requester, dbqueue_error *error)
{
	return error_set(error, SQLSTATE_CONNECTION_FAILURE, "\"%s\" did not answer in time",
					 requester->link->url);
}

int
requester_open(Requester *requester, const char *role, const char *url,
			   const dbqueue_socket_options *options, dbqueue_error *error)
{
	nng_socket socket;

	if (options == NULL || options->name == NULL || options->secret == NULL)
		return error_set(error, SQLSTATE_INVALID_PARAMETER, "a %s needs a name and a secret", role);
	requester->identity = json_pack("{s:s, s:s}", role, options->name, "secret", options->secret);
	if (requester->identity == NULL)
		return error_set(error, SQLSTATE_INVALID_PARAMETER, "a %s's name and secret must be UTF-8",
						 role);

	int failure = nng_req0_open(&socket);

	if (failure != 0)
		link_error(url, failure, error);
	else if ((requester->link = link_open(socket, url, options, error)) != NULL)
		return 0;
	json_decref(requester->identity);
	return -1;
}

void
requester_close(Requester *requester)
{
	link_close(requester->link);
	json_decref(requester->identity);
}
