/* Finds the command, starts it, feeds it and waits for it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/work/process.h"
#include "cli/work/relay.h"

/* A command that is being started has both ends of two pipes. */
#define DESCRIPTORS_PER_TASK 4
#define OTHER_DESCRIPTORS 64

static bool
is_program(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

bool
process_can_run(const char *name)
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

void
process_prepare(int tasks)
{
	rlim_t needed = (rlim_t) tasks * DESCRIPTORS_PER_TASK + OTHER_DESCRIPTORS;
	struct rlimit limit;

	/* If the parent left this ignored, no exit status could be collected. */
	signal(SIGCHLD, SIG_DFL);

	/* Commands inherit the limit, so it is raised no further than needed. */
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < needed)
	{
		limit.rlim_cur = needed < limit.rlim_max ? needed : limit.rlim_max;
		(void) setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/* Returns 0 or an errno. */
static int
spawn(char *const *command, int input, int error_output, pid_t *child)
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
		failure = posix_spawn_file_actions_adddup2(&actions, error_output, STDERR_FILENO);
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

/* Returns 0 once the command has ended, or the errno that kept it from starting. */
static int
run(char *const *command, const char *line, int error_output, atomic_int *pid, int *status)
{
	int input[2];
	pid_t child = 0;

	if (pipe2(input, O_CLOEXEC) != 0)
		return errno;

	int failure = spawn(command, input[0], error_output, &child);

	close(input[0]);
	if (failure == 0)
	{
		*pid = child;
		write_all(input[1], line);
		write_all(input[1], "\n");
	}
	close(input[1]);
	while (failure == 0 && waitpid(child, status, 0) < 0)
		failure = errno == EINTR ? 0 : errno;
	*pid = 0;
	return failure;
}

void
process_run(char *const *command, const char *line, atomic_int *pid, Outcome *outcome)
{
	int error_output;
	Relay *relay = relay_start(&error_output);

	if (relay == NULL)
	{
		*outcome = (Outcome){.failure = errno};
		return;
	}
	outcome->failure = run(command, line, error_output, pid, &outcome->status);
	close(error_output);
	relay_finish(relay, &outcome->error_output);
}
