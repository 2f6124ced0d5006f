/*
 * PUB sockets. nng keeps the last `depth` frames for a subscriber that is behind, whatever their
 * size. So the depth follows the sizes of the frames sent lately, which bounds the memory.
 */
#include "core/compat.h"

#include "lib/ilist.h"
#include "utils/memutils.h"

#include "net/socket/listen.h"
#include "net/socket/pacer.h"
#include "net/socket/pub_socket.h"
#include "net/socket/watchdog.h"

#include <nng/protocol/pubsub0/pub.h>

/*
 * A depth is always one less than a power of two: nng 1.5 writes past the end of a queue that is
 * resized, while full, to a power of two.
 */
#define HISTORY 8192
#define MAX_DEPTH (HISTORY - 1)

/* About how much the frames that are kept for a subscriber may take. */
#define BUFFER_BYTES ((uint64) 32 * 1024 * 1024)

/* Subscribers send nothing but the handshake. */
#define RECEIVE_LIMIT 1024

struct PubSocket
{
	dlist_node node;
	nng_socket socket;
	int users;
	int depth;
	Pacer pacer;
	uint64 frames;				 /* sent in all */
	uint64 bytes_after[HISTORY]; /* a ring: the total of bytes after each of the latest frames */
	char url[FLEXIBLE_ARRAY_MEMBER];
};

static dlist_head sockets = DLIST_STATIC_INIT(sockets);

static int
open_pub(nng_socket *socket, void *argument)
{
	int failure = nng_pub0_open(socket);

	if (failure == 0 && (failure = nng_socket_set_int(*socket, NNG_OPT_SENDBUF, MAX_DEPTH)) != 0)
		(void) nng_close(*socket);
	if (failure == 0)
		(void) nng_pipe_notify(*socket, NNG_PIPE_EV_REM_POST, watchdog_note_disconnect, NULL);
	return failure;
}

PubSocket *
pub_socket_acquire(const char *url)
{
	dlist_iter each;

	dlist_foreach(each, &sockets)
	{
		PubSocket *shared = dlist_container(PubSocket, node, each.cur);

		if (strcmp(shared->url, url) == 0)
		{
			shared->users++;
			return shared;
		}
	}

	nng_socket listening = listen_on(url, open_pub, NULL, RECEIVE_LIMIT);
	size_t url_size = strlen(url) + 1;
	PubSocket *socket = MemoryContextAllocZero(TopMemoryContext, sizeof(PubSocket) + url_size);

	socket->socket = listening;
	socket->users = 1;
	socket->depth = MAX_DEPTH;
	memcpy(socket->url, url, url_size);
	dlist_push_tail(&sockets, &socket->node);
	return socket;
}

void
pub_socket_release(PubSocket *socket)
{
	Assert(socket->users > 0);
	if (--socket->users > 0)
		return;
	dlist_delete(&socket->node);
	(void) listen_close(socket->socket);
	pacer_free(&socket->pacer);
	pfree(socket);
}

const char *
pub_socket_url(const PubSocket *socket)
{
	return socket->url;
}

bool
pub_socket_is_congested(PubSocket *socket)
{
	return pacer_must_hold(&socket->pacer, socket->socket, socket->frames, socket->depth);
}

/*
 * The size of the latest `count` frames. Slots that no frame has reached yet are zero, as the total
 * was before the first.
 */
static uint64
bytes_in_latest(const PubSocket *socket, int count)
{
	return socket->bytes_after[socket->frames % HISTORY] -
		   socket->bytes_after[(socket->frames - count) % HISTORY];
}

/* Records a frame, and returns the depth that now fits BUFFER_BYTES. */
static int
depth_after_frame(PubSocket *socket, size_t length)
{
	uint64 total = socket->bytes_after[socket->frames % HISTORY] + length;
	int depth = socket->depth;

	socket->bytes_after[++socket->frames % HISTORY] = total;
	while (depth > 1 && bytes_in_latest(socket, depth) > BUFFER_BYTES)
		depth /= 2;
	if (depth < MAX_DEPTH && bytes_in_latest(socket, depth * 2 + 1) < BUFFER_BYTES / 2)
		depth = depth * 2 + 1;
	return depth;
}

void
pub_socket_send(PubSocket *socket, char *frame, size_t length)
{
	int depth = depth_after_frame(socket, length);
	int failure = 0;

	if (depth != socket->depth)
		failure = nng_socket_set_int(socket->socket, NNG_OPT_SENDBUF, depth);
	if (failure == 0)
	{
		socket->depth = depth;
		failure = nng_send(socket->socket, frame, length, 0);
	}
	if (failure != 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("could not send on \"%s\": %s", socket->url, nng_strerror(failure)));
}
