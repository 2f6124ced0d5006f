/*
 * Closes libdbqueue's sockets at awkward moments.
 *
 *   closing subscribers URL ROUNDS    opens, reads a frame and closes, over and over
 *   closing listener URL SECRET       closes with a message to confirm, at a line of its input
 */
#include <glob.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <dbqueue.h>

static dbqueue_error error;
static atomic_bool is_closed;

static void
require(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "could not %s: %s\n", what, error.message);
	exit(EXIT_FAILURE);
}

static size_t
count_descriptors(void)
{
	glob_t found;

	require(glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &found) == 0, "list descriptors");

	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}

/* nng may free the latest connection's descriptor a moment after the close. */
static void
cycle_subscribers(const char *url, long rounds)
{
	size_t after_first = 0;

	for (long round = 0; round < rounds; round++)
	{
		dbqueue_subscriber *subscriber = dbqueue_subscriber_open(url, NULL, &error);
		const dbqueue_message *message;

		require(subscriber != NULL, "open");
		require(dbqueue_subscriber_next(subscriber, DBQUEUE_FOREVER, &message, &error) == 1,
				"read");
		dbqueue_subscriber_close(subscriber);
		if (round == 0)
			after_first = count_descriptors();
		require(count_descriptors() < after_first + 10, "free the descriptors of closed sockets");
	}
}

static void
on_notice(void *argument, const char *notice)
{
	(void) argument;
	if (is_closed)
		fprintf(stderr, "a notice after the close: %s\n", notice);
}

static void
say_and_await_line(const char *text)
{
	char line[16];

	puts(text);
	require(fflush(stdout) == 0 && fgets(line, sizeof(line), stdin) != NULL, "talk to the test");
}

static void
close_listener(const char *url, const char *secret)
{
	dbqueue_socket_options options = {.name = "library", .secret = secret, .on_notice = on_notice};
	dbqueue_listener *listener = dbqueue_listener_open(url, &options, &error);
	const dbqueue_message *message;

	require(listener != NULL, "open");
	for (int i = 0; i < 2; i++)
		require(dbqueue_listener_next(listener, DBQUEUE_FOREVER, &message, &error) == 1, "read");
	say_and_await_line("ready");
	dbqueue_listener_close(listener);
	is_closed = true;
	say_and_await_line("closed");
}

int
main(int argc, char **argv)
{
	require(argc == 4, "understand the arguments");
	if (strcmp(argv[1], "subscribers") == 0)
		cycle_subscribers(argv[2], strtol(argv[3], NULL, 10));
	else
		close_listener(argv[2], argv[3]);
	return EXIT_SUCCESS;
}
