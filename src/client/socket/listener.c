/*
 * A listener of a certified publisher.
 *
 * It fetches more messages only when all that it has handed out are confirmed. So the listener's
 * cursor on the server is the only position that matters, and a reconnection needs no catching up.
 */
#include <stdlib.h>

#include "client/error.h"
#include "client/socket/requester.h"

#define DEFAULT_FETCH 100

/* A slow listener also confirms in the middle of a batch, so that a crash repeats little work. */
#define CONFIRM_EVERY_MS 1000

struct dbqueue_listener
{
	Requester requester;
	int max_messages;
	bool (*before_confirm)(void *argument);
	void *confirm_argument;
	dbqueue_messages fetched;
	size_t handed_out;	 /* how many of `fetched` the application has been given */
	int64_t unconfirmed; /* number of the last message handled but not confirmed, or 0 */
	bool has_current;	 /* the application is still handling the last one that it got */
	Deadline confirm_at;
};

dbqueue_listener *
dbqueue_listener_open(const char *url, const dbqueue_socket_options *options, dbqueue_error *error)
{
	dbqueue_listener *listener = calloc(1, sizeof(*listener));

	if (listener == NULL)
		error_no_memory(error);
	else if (requester_open(&listener->requester, "listener", url, options, error) == 0)
	{
		listener->max_messages = options->max_messages != 0 ? options->max_messages : DEFAULT_FETCH;
		listener->before_confirm = options->before_confirm;
		listener->confirm_argument = options->confirm_argument;
		return listener;
	}
	free(listener);
	return NULL;
}

/* Records that the application has handled the message that it was last given. */
static void
finish_current(dbqueue_listener *listener)
{
	if (listener->has_current)
		listener->unconfirmed = listener->fetched.items[listener->handed_out - 1]->no;
	listener->has_current = false;
}

/* Confirms what has been handled. Returns 1, 0 if the server did not answer in time, or -1. */
static int
confirm_handled(dbqueue_listener *listener, Deadline deadline, dbqueue_error *error)
{
	int64_t confirmed;

	if (listener->unconfirmed == 0)
		return 1;
	if (listener->before_confirm != NULL && !listener->before_confirm(listener->confirm_argument))
		return error_set(
			error, SQLSTATE_IO_ERROR,
			"messages that could not be stored are not confirmed, and will come again");

	json_t *request =
		json_pack("{s:s, s:I}", "op", "confirm", "upto", (json_int_t) listener->unconfirmed);
	int status = requester_ask_number(&listener->requester, request, deadline, "confirmed",
									  &confirmed, error);

	if (status > 0)
		listener->unconfirmed = 0;
	listener->confirm_at = deadline_after(CONFIRM_EVERY_MS);
	return status;
}

/* Confirms the old batch, and replaces it. Returns 1, 0 if nothing came in time, or -1. */
static int
fetch(dbqueue_listener *listener, Deadline deadline, dbqueue_error *error)
{
	int status = confirm_handled(listener, deadline, error);

	if (status <= 0)
		return status;
	dbqueue_messages_free(&listener->fetched);
	listener->handed_out = 0;
	status = requester_ask_messages(
		&listener->requester, json_pack("{s:s, s:i}", "op", "fetch", "max", listener->max_messages),
		deadline, &listener->fetched, error);
	listener->confirm_at = deadline_after(CONFIRM_EVERY_MS);
	return status;
}

int
dbqueue_listener_next(dbqueue_listener *listener, int wait_ms, const dbqueue_message **message,
					  dbqueue_error *error)
{
	*message = NULL;
	finish_current(listener);
	if (listener->handed_out == listener->fetched.count)
	{
		int status = fetch(listener, deadline_after(wait_ms), error);

		if (status <= 0)
			return status;
	}
	else if (deadline_left(listener->confirm_at, 1) == 0 &&
			 confirm_handled(listener, deadline_after(0), error) < 0)
		return -1;
	*message = listener->fetched.items[listener->handed_out++];
	listener->has_current = true;
	return 1;
}

int
dbqueue_listener_confirm(dbqueue_listener *listener, int wait_ms, dbqueue_error *error)
{
	finish_current(listener);

	int status = confirm_handled(listener, deadline_after(wait_ms), error);

	if (status == 0)
		return requester_timed_out(&listener->requester, error);
	return status < 0 ? -1 : 0;
}

void
dbqueue_listener_close(dbqueue_listener *listener)
{
	if (listener == NULL)
		return;
	link_begin_closing(listener->requester.link);
	(void) confirm_handled(listener, deadline_after(0), NULL);
	requester_close(&listener->requester);
	dbqueue_messages_free(&listener->fetched);
	free(listener);
}
