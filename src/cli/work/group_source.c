/* A worker group as the source of messages. The library's worker does nearly all of it. */
#include <stdatomic.h>
#include <stdlib.h>

#include "cli/endpoint.h"
#include "cli/work/source.h"

static dbqueue_worker *worker;
static atomic_bool takes_no_more;

static void
stop_taking(void)
{
	dbqueue_worker_stop_taking(worker);
	takes_no_more = true;
}

/* A request that is under way cannot be withdrawn, so each waits only briefly. */
static int
next(const dbqueue_message **message, dbqueue_error *error)
{
	for (;;)
	{
		if (endpoint_stop_signal() != 0)
			stop_taking();

		bool is_last_look = takes_no_more;
		int found = dbqueue_worker_next(worker, ENDPOINT_POLL_MS, message, error);

		if (found != 0 || is_last_look)
			return found;
	}
}

static int
settle(const dbqueue_message *message, Settlement settlement, const char *reason,
	   dbqueue_error *error)
{
	return worker_settle(worker, message, settlement, reason, error);
}

static void
forget(const dbqueue_message *message)
{
	worker_forget(worker, message);
}

static void
close_source(void)
{
	dbqueue_worker_close(worker);
}

const Source *
group_source_open(const Options *options)
{
	static const Source source = {next, settle, forget, stop_taking, close_source};
	dbqueue_socket_options socket = endpoint_options(options);
	dbqueue_error error;

	endpoint_hide_secret();
	socket.weight = options->weight >= 0 ? &options->weight : NULL;
	worker = dbqueue_worker_open(options->operands[0], &socket, &error);
	if (worker == NULL)
		exit(endpoint_report_failure(&error));
	return &source;
}
