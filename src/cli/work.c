/*
 * dbqueue work: runs a command for each message of a worker group, with one thread for each task.
 *
 * Each command gets its own process group, so that the first Ctrl-C does not reach it and it can
 * finish.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/endpoint.h"
#include "cli/report.h"
#include "client/error.h"

/* A thread that runs the command for one message after another. */
typedef struct Runner
{
	pthread_t thread;
	atomic_int child; /* the pid of its running command, or 0 */
} Runner;

static dbqueue_worker *worker;
static char **command;
static Runner runners[MAX_WORK_TASKS];
static atomic_int runners_ended;
static atomic_int exit_status;

static bool
is_program(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

/* Looks for the command before any message is taken, so that a typo uses up no attempts. */
static bool
can_run(const char *name)
{
	const char *directories = getenv("PATH");

	if (strchr(name, '/') != NULL)
		return is_program(name);
	for (const char *at = directories != NULL ? directories : "/bin:/usr/bin";; at++)
	{
		int length = (int) strcspn(at, ":");
		char path[4096];

		snprintf(path, sizeof(path), "%.*s%s%s", length, at, length > 0 ? "/" : "", name);
		if (is_program(path))
			return true;
		at += length;
		if (*at == '\0')
			return false;
	}
}

/* Starts the command, reading from `input`. Returns 0 or an errno. */
static int
spawn(pid_t *child, int input)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t ignored_here;

	sigemptyset(&ignored_here);
	sigaddset(&ignored_here, SIGPIPE);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &ignored_here);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);

	int failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);

	if (failure == 0)
		failure = posix_spawnp(child, command[0], &actions, &attributes, command, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return failure;
}

/* A command need not read its input, so a failed write is no error. */
static void
write_all(int output, const char *text)
{
	for (size_t left = strlen(text); left > 0;)
	{
		ssize_t written = write(output, text, left);

		if (written < 0 && errno != EINTR)
			return;
		if (written > 0)
		{
			text += written;
			left -= (size_t) written;
		}
	}
}

/*
 * Runs the command on the message, and stores waitpid's status in *outcome. Returns 0 or an errno.
 */
static int
run_command(Runner *runner, const dbqueue_message *message, int *outcome)
{
	int input[2];
	pid_t child;

	if (pipe2(input, O_CLOEXEC) != 0)
		return errno;

	int failure = spawn(&child, input[0]);

	close(input[0]);
	if (failure == 0)
	{
		runner->child = child;
		write_all(input[1], message->json);
		write_all(input[1], "\n");
	}
	close(input[1]);
	while (failure == 0 && waitpid(child, outcome, 0) < 0)
		failure = errno == EINTR ? 0 : errno;
	runner->child = 0;
	return failure;
}

/* Makes all the runners stop. Only the first one that meets an error reports it. */
static void
stop_for(const dbqueue_error *error)
{
	if (atomic_exchange(&exit_status, EXIT_FAILED) == EXIT_OK)
		(void) report_error(NULL, error);
}

/* Runs the command, and tells the server whether the message is done or has failed. */
static void
work_on(Runner *runner, const dbqueue_message *message)
{
	int64_t number = message->no;
	dbqueue_error error;
	char reason[512] = "";
	int outcome = -1;
	int failure = run_command(runner, message, &outcome);

	if (failure != 0)
	{
		snprintf(reason, sizeof(reason), "could not run %s: %s", command[0], strerror(failure));
		exit_status = EXIT_FAILED;
	}
	else if (WIFSIGNALED(outcome))
		snprintf(reason, sizeof(reason), "%s was ended by signal %d", command[0],
				 WTERMSIG(outcome));
	else if (outcome != 0)
		snprintf(reason, sizeof(reason), "%s exited with status %d", command[0],
				 WEXITSTATUS(outcome));
	if (reason[0] != '\0')
		report("message %" PRId64 " failed: %s", number, reason);

	int was_held = reason[0] == '\0' ? dbqueue_worker_done(worker, message, &error)
									 : dbqueue_worker_fail(worker, message, reason, true, &error);

	if (was_held < 0 && strcmp(error.sqlstate, SQLSTATE_CONNECTION_FAILURE) != 0)
		stop_for(&error);
	else if (was_held <= 0)
		report("message %" PRId64 " may be run again: %s", number,
			   was_held < 0 ? error.message : "its lease was lost");
}

/*
 * The body of a runner. After a signal it still runs the messages that have been taken, since each
 * would otherwise lose an attempt without being tried.
 */
static void *
keep_working(void *runner)
{
	while (exit_status == EXIT_OK)
	{
		const dbqueue_message *message;
		dbqueue_error error;
		bool is_stopping = endpoint_stop_signal() != 0;

		if (is_stopping)
			dbqueue_worker_stop_taking(worker);

		int found = dbqueue_worker_next(worker, ENDPOINT_POLL_MS, &message, &error);

		if (found < 0)
			stop_for(&error);
		else if (found > 0)
			work_on(runner, message);
		else if (is_stopping)
			break;
	}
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
	while (endpoint_stop_signal() == 0 && exit_status == EXIT_OK)
		nanosleep(&pause, NULL);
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

int
run_work(const Options *options)
{
	dbqueue_error error;

	if (options->socket.name == NULL)
		report_usage("work needs --worker NAME");

	dbqueue_socket_options socket = endpoint_options(options);

	command = options->operands + 1;
	if (!can_run(command[0]))
		report_usage("\"%s\" is not a program that can be run", command[0]);
	socket.weight = &options->weight;
	worker = dbqueue_worker_open(options->operands[0], &socket, &error);
	if (worker == NULL)
		return endpoint_report_failure(&error);

	/* If the parent left this ignored, no exit status could be collected. */
	signal(SIGCHLD, SIG_DFL);
	endpoint_catch_signals(end_commands);
	run_until_stopped(socket.tasks);
	dbqueue_worker_close(worker);
	return exit_status;
}
