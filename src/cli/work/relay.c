/* Passes a command's standard error through, and remembers its end; see relay.h. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/work/relay.h"
#include "client/socket/thread.h"

/* This empties a pipe of the usual size, so a short write to it is passed on in one piece. */
#define CHUNK_BYTES 65536

struct Relay
{
	int pipe;		  /* the reading end, which never blocks */
	atomic_int users; /* the thread and the caller; the last to leave frees the relay */

	pthread_mutex_t lock; /* guards the tail, and keeps chunks in order from read to write */
	Tail tail;
};

static void
leave(Relay *relay)
{
	if (--relay->users > 0)
		return;
	close(relay->pipe);
	pthread_mutex_destroy(&relay->lock);
	free(relay);
}

/* If our standard error is gone, the bytes are dropped: that is no failure of the command. */
static void
write_to_stderr(const char *bytes, ssize_t length)
{
	while (length > 0)
	{
		ssize_t written = write(STDERR_FILENO, bytes, (size_t) length);

		if (written >= 0)
		{
			bytes += written;
			length -= written;
		}
		else if (errno == EAGAIN)
			(void) poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			return;
	}
}

/* Returns what read returns. The caller holds the lock. */
static ssize_t
pass_chunk(Relay *relay)
{
	char chunk[CHUNK_BYTES];
	ssize_t length = read(relay->pipe, chunk, sizeof(chunk));

	if (length > 0)
	{
		tail_append(&relay->tail, chunk, (size_t) length);
		write_to_stderr(chunk, length);
	}
	return length;
}

static void *
keep_relaying(void *argument)
{
	Relay *relay = argument;

	for (ssize_t length = -1; length != 0;)
	{
		(void) poll(&(struct pollfd){.fd = relay->pipe, .events = POLLIN}, 1, -1);
		pthread_mutex_lock(&relay->lock);
		length = pass_chunk(relay);
		pthread_mutex_unlock(&relay->lock);
	}
	leave(relay);
	return NULL;
}

Relay *
relay_start(int *writing_end)
{
	Relay *relay = calloc(1, sizeof(*relay));
	pthread_t thread = {0};
	int ends[2];

	if (relay == NULL || pipe2(ends, O_CLOEXEC) != 0)
	{
		free(relay);
		return NULL;
	}
	relay->pipe = ends[0];
	relay->users = 2;
	pthread_mutex_init(&relay->lock, NULL);

	int failure = fcntl(relay->pipe, F_SETFL, O_NONBLOCK) != 0
					  ? errno
					  : thread_create(&thread, keep_relaying, relay);

	if (failure != 0)
	{
		close(ends[1]);
		relay->users = 1;
		leave(relay);
		errno = failure;
		return NULL;
	}
	pthread_detach(thread);
	*writing_end = ends[1];
	return relay;
}

/* It reads only as much as the pipe holds now, since a process left behind may write for ever. */
void
relay_finish(Relay *relay, Tail *tail)
{
	int waiting = 0;

	pthread_mutex_lock(&relay->lock);
	(void) ioctl(relay->pipe, FIONREAD, &waiting);
	for (ssize_t length; waiting > 0 && (length = pass_chunk(relay)) > 0;)
		waiting -= (int) length;
	*tail = relay->tail;
	pthread_mutex_unlock(&relay->lock);
	leave(relay);
}
