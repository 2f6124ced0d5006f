/* dbqueue subscribe: prints what a plain or a certified publisher sends. */
#include <inttypes.h>
#include <string.h>

#include "cli/endpoint.h"
#include "cli/output.h"
#include "cli/report.h"
#include "client/error.h"

#define FETCH_MESSAGES 100

static bool
wants_more(const Options *options, int64_t printed)
{
	return endpoint_stop_signal() == 0 && (options->count == 0 || printed < options->count);
}

static int
print_message(const dbqueue_message *message, int64_t *printed)
{
	int status = output_line(message->json);

	++*printed;
	return status == EXIT_OK ? output_flush() : status;
}

static int
hear_plain(const Options *options, const dbqueue_socket_options *socket)
{
	dbqueue_error error;
	dbqueue_subscriber *subscriber = dbqueue_subscriber_open(options->operands[0], socket, &error);
	int64_t printed = 0;
	int status = EXIT_OK;

	if (subscriber == NULL)
		return endpoint_report_failure(&error);
	endpoint_catch_signals(NULL);
	while (status == EXIT_OK && wants_more(options, printed))
	{
		const dbqueue_message *message;
		int found = dbqueue_subscriber_next(subscriber, ENDPOINT_POLL_MS, &message, &error);

		if (found < 0)
			status = report_error(NULL, &error);
		if (found <= 0)
			continue;
		if (message->missed > 0)
			report("missed %" PRId64 " before seq %" PRId64 " of \"%s\"", message->missed,
				   message->seq, message->topic);
		status = print_message(message, &printed);
	}
	dbqueue_subscriber_close(subscriber);
	return endpoint_final_status(options, printed, status);
}

/*
 * Confirms the last messages. If the server is unreachable, it keeps trying until a signal comes.
 */
static int
confirm_last(dbqueue_listener *listener)
{
	dbqueue_error error;
	bool is_unreachable;

	do
	{
		if (dbqueue_listener_confirm(listener, ENDPOINT_POLL_MS, &error) == 0)
			return EXIT_OK;
		is_unreachable = strcmp(error.sqlstate, SQLSTATE_CONNECTION_FAILURE) == 0;
	} while (is_unreachable && endpoint_stop_signal() == 0);
	return report_error("the last messages are not confirmed, and will come again", &error);
}

/*
 * Syncs the output before the library confirms messages. A failure is remembered, because a second
 * fsync may succeed although the data is lost.
 */
static bool
is_output_stored(void *argument)
{
	int *status = argument;

	if (*status == EXIT_OK)
		*status = output_sync();
	return *status == EXIT_OK;
}

static int
hear_certified(const Options *options, dbqueue_socket_options *socket)
{
	dbqueue_error error;
	int64_t printed = 0;
	int status = EXIT_OK;

	socket->before_confirm = is_output_stored;
	socket->confirm_argument = &status;

	dbqueue_listener *listener = dbqueue_listener_open(options->operands[0], socket, &error);

	if (listener == NULL)
		return endpoint_report_failure(&error);
	endpoint_catch_signals(NULL);
	while (status == EXIT_OK && wants_more(options, printed))
	{
		const dbqueue_message *message;
		int found = dbqueue_listener_next(listener, ENDPOINT_POLL_MS, &message, &error);

		if (found != 0)
			status = found < 0 ? report_error(NULL, &error) : print_message(message, &printed);
	}
	if (status == EXIT_OK)
		status = confirm_last(listener);
	dbqueue_listener_close(listener);
	return endpoint_final_status(options, printed, status);
}

int
run_subscribe(const Options *options)
{
	if (options->socket.name != NULL && options->socket.topic != NULL)
		report_usage("--topic does not go with --listener, which must confirm every message");

	dbqueue_socket_options socket = endpoint_options(options);

	if (socket.name == NULL)
		return hear_plain(options, &socket);
	socket.max_messages = options->count > 0 && options->count < FETCH_MESSAGES
							  ? (int) options->count
							  : FETCH_MESSAGES;
	return hear_certified(options, &socket);
}
