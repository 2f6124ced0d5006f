/*
 * dbqueue work: runs a command for each message, with one thread for each task. Its two forms
 * differ only in their source of messages (source.h).
 */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "cli/endpoint.h"
#include "cli/report.h"
#include "cli/work/process.h"
#include "cli/work/source.h"
#include "client/error.h"

/* A thread that runs the command for one message after another. */
typedef struct Runner
{
	pthread_t thread;
	atomic_int child; /* the pid of its running command, or 0 */
} Runner;

static const Source *source;
static char **command;
static int reject_status;
static Runner runners[MAX_WORK_TASKS];
static atomic_int runners_ended;
static atomic_int exit_status;

static bool
is_stopping(void)
{
	return endpoint_stop_signal() != 0 || exit_status != EXIT_OK;
}

/* Makes all the runners stop. Only the first one that meets an error reports it. */
static void
stop_for(const char *place, const dbqueue_error *error)
{
	if (atomic_exchange(&exit_status, EXIT_FAILED) == EXIT_OK)
		(void) report_error(place, error);
}

static bool
is_error(const dbqueue_error *error, const char *sqlstate)
{
	return strncmp(error->sqlstate, sqlstate, strlen(sqlstate)) == 0;
}

/* Once the worker is stopping, the room that a settlement makes must not be filled again. */
static int
settle(const dbqueue_message *message, Settlement settlement, const char *reason,
	   dbqueue_error *error)
{
	if (is_stopping())
		source->stop_taking();
	return source->settle(message, settlement, reason, error);
}

/* Gives back a message that was not started. Returns false if the server has refused that. */
static bool
release(const dbqueue_message *message)
{
	dbqueue_error error;

	return settle(message, SETTLE_RELEASE, NULL, &error) >= 0 ||
		   is_error(&error, SQLSTATE_CONNECTION_FAILURE);
}

/* A database that is not in UTF-8 may lack some character of the reason. */
static int
settle_with_reason(const dbqueue_message *message, Settlement settlement, Reason *reason,
				   dbqueue_error *error)
{
	int was_held = settle(message, settlement, reason->text, error);

	if (was_held < 0 && is_error(error, "22") && reason_make_ascii(reason))
		was_held = settle(message, settlement, reason->text, error);
	return was_held;
}

static void
summarize(const Outcome *outcome, char *summary, size_t size)
{
	if (outcome->failure != 0)
		snprintf(summary, size, "could not run %.300s: %s", command[0], strerror(outcome->failure));
	else if (WIFSIGNALED(outcome->status))
		snprintf(summary, size, "%.300s was ended by signal %d", command[0],
				 WTERMSIG(outcome->status));
	else
		snprintf(summary, size, "%.300s exited with status %d", command[0],
				 WEXITSTATUS(outcome->status));
}

/* With no dead-letter queue, a rejection counts as a plain failure, and stops the worker. */
static int
settle_failure(const dbqueue_message *message, const Outcome *outcome, dbqueue_error *error)
{
	bool is_rejected = outcome->failure == 0 && WIFEXITED(outcome->status) &&
					   WEXITSTATUS(outcome->status) == reject_status;
	char summary[MAX_REASON_BYTES];
	Reason reason;

	summarize(outcome, summary, sizeof(summary));
	reason_compose(&reason, summary, &outcome->error_output);
	report("message %" PRId64 " %s: %s", message->no, is_rejected ? "is rejected" : "failed",
		   summary);
	if (is_rejected)
	{
		int was_held = settle_with_reason(message, SETTLE_REJECT, &reason, error);

		if (was_held >= 0 || !is_error(error, SQLSTATE_NOT_IN_STATE))
			return was_held;
		stop_for("--reject-status", error);
	}
	return settle_with_reason(message, SETTLE_FAIL, &reason, error);
}

/*
 * Whether only this message's result is affected: the server did not answer, or the message's dead
 * letter has nowhere to go or is refused by an index there.
 */
static bool
concerns_one_message(const dbqueue_error *error)
{
	return is_error(error, SQLSTATE_CONNECTION_FAILURE) || is_error(error, SQLSTATE_NOT_IN_STATE) ||
		   is_error(error, "23");
}

static void
report_outcome(const dbqueue_message *message, const Outcome *outcome)
{
	dbqueue_error error;
	int was_held = outcome->failure == 0 && outcome->status == 0
					   ? settle(message, SETTLE_DONE, NULL, &error)
					   : settle_failure(message, outcome, &error);

	if (was_held < 0 && !concerns_one_message(&error))
		stop_for(NULL, &error);
	else if (was_held <= 0)
		report("message %" PRId64 " may be run again: %s", message->no,
			   was_held < 0 ? error.message : "its lease was lost");
}

/* A message that cannot be released is run even while stopping, so that its attempt is a real one.
 */
static void
work_on(Runner *runner, const dbqueue_message *message)
{
	Outcome outcome;

	if (is_stopping() && release(message))
		return;
	process_run(command, message->json, &runner->child, &outcome);
	if (outcome.failure != 0)
	{
		if (atomic_exchange(&exit_status, EXIT_FAILED) == EXIT_OK)
			report("could not run %s: %s", command[0], strerror(outcome.failure));
		if (release(message))
			return;
	}
	report_outcome(message, &outcome);
}

/* The body of a runner. */
static void *
keep_working(void *runner)
{
	const dbqueue_message *message;
	dbqueue_error error;
	int found;

	while ((found = source->next(&message, &error)) > 0)
	{
		work_on(runner, message);
		source->forget(message);
		if (is_stopping())
			source->stop_taking();
	}
	if (found < 0)
		stop_for(NULL, &error);
	runners_ended++;
	return NULL;
}

static void
end_commands(void)
{
	for (int i = 0; i < MAX_WORK_TASKS; i++)
	{
		pid_t child = runners[i].child;

		if (child > 0)
			kill(-child, SIGTERM);
	}
}

static int
count_commands(void)
{
	int count = 0;

	for (int i = 0; i < MAX_WORK_TASKS; i++)
		count += runners[i].child > 0;
	return count;
}

static void
run_until_stopped(int tasks)
{
	const struct timespec pause = {.tv_nsec = 100L * 1000 * 1000};
	int started = 0;

	for (; started < tasks; started++)
	{
		int failure =
			pthread_create(&runners[started].thread, NULL, keep_working, &runners[started]);

		if (failure != 0)
		{
			report("could not start a thread: %s", strerror(failure));
			exit_status = EXIT_FAILED;
			break;
		}
	}
	while (!is_stopping())
		nanosleep(&pause, NULL);
	source->stop_taking();
	if (endpoint_stop_signal() != 0 && count_commands() > 0)
		report("waiting for running commands; a second Ctrl-C ends them");

	/* Commands may take as long as they need. Only the wait for the server is bounded. */
	while (runners_ended < started)
	{
		if (count_commands() > 0)
			endpoint_renew_grace();
		nanosleep(&pause, NULL);
	}
	while (started > 0)
		pthread_join(runners[--started].thread, NULL);
}

static void
check_form(const Options *options)
{
	const char *group_option = options->socket.name != NULL		 ? "worker"
							   : options->weight >= 0			 ? "weight"
							   : options->socket.ca_file != NULL ? "ca-file"
																 : NULL;

	if (options->queue != NULL && group_option != NULL)
		report_usage("--%s is for a worker group, and does not go with --queue", group_option);
	if (options->queue == NULL && options->socket.name == NULL)
		report_usage("work needs --worker NAME and a url, or --queue QUEUE");
	if (options->queue == NULL && options->operands[1] == NULL)
		report_usage("work needs a url and a command");
}

int
run_work(const Options *options)
{
	check_form(options);
	command = options->operands + (options->queue == NULL);
	reject_status = options->reject_status;

	/* A typo should show at once, and not when the first message comes. */
	if (!process_can_run(command[0]))
		report_usage("\"%s\" is not a program that can be run", command[0]);
	process_prepare(options->socket.tasks);
	source = options->queue != NULL ? queue_source_open(options) : group_source_open(options);
	endpoint_catch_signals(end_commands);
	run_until_stopped(options->socket.tasks);
	source->close();
	return exit_status;
}
