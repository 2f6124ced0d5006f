/* The secret and the signal handling of consume, subscribe and work. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cli/endpoint.h"
#include "cli/grace.h"
#include "cli/report.h"
#include "client/error.h"

#define SECRET_VARIABLE "DBQUEUE_SECRET"

static atomic_int stop_signal;
static atomic_int stop_descriptor = -1;
static void (*before_exit)(void);

dbqueue_socket_options
endpoint_options(const Options *options)
{
	static char secret[1024];
	dbqueue_socket_options socket = options->socket;
	const char *given = getenv(SECRET_VARIABLE);

	socket.on_notice = report_notice;
	if (socket.name == NULL)
		return socket;
	if (given == NULL || given[0] == '\0' || strlen(given) >= sizeof(secret))
		report_usage("set " SECRET_VARIABLE " to the secret for \"%s\"", socket.name);
	socket.secret = memcpy(secret, given, strlen(given) + 1);
	return socket;
}

void
endpoint_hide_secret(void)
{
	unsetenv(SECRET_VARIABLE);
}

int
endpoint_report_failure(const dbqueue_error *error)
{
	int status = report_error(NULL, error);

	return strcmp(error->sqlstate, SQLSTATE_INVALID_PARAMETER) == 0 ? EXIT_USAGE : status;
}

static void
give_up_waiting(void)
{
	if (before_exit != NULL)
		before_exit();
	report_in_handler("dbqueue: gave up waiting for the server, or for the output to be read\n");
}

void
endpoint_renew_grace(void)
{
	int number = endpoint_stop_signal();

	if (number != 0)
		grace_begin(number, give_up_waiting);
}

static void
on_signal(int number)
{
	if (atomic_exchange(&stop_signal, number) == 0)
	{
		int saved_errno = errno;
		ssize_t written = write(stop_descriptor, &(eventfd_t){1}, sizeof(eventfd_t));

		(void) written;
		endpoint_renew_grace();
		errno = saved_errno;
		return;
	}
	if (before_exit != NULL)
		before_exit();
	_exit(128 + number);
}

void
endpoint_catch_signals(void (*last_words)(void))
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

	before_exit = last_words;
	stop_descriptor = eventfd(0, EFD_CLOEXEC);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

int
endpoint_stop_signal(void)
{
	return atomic_load(&stop_signal);
}

int
endpoint_stop_descriptor(void)
{
	return stop_descriptor;
}

int
endpoint_final_status(const Options *options, int64_t printed, int status)
{
	return status == EXIT_OK && printed < options->count ? 128 + endpoint_stop_signal() : status;
}
