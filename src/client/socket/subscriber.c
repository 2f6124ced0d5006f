/* A subscriber of a plain publisher. It receives frames, and counts those that it has missed. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "client/decode.h"
#include "client/error.h"
#include "client/socket/link.h"

#include <nng/protocol/pubsub0/sub.h>

/* The size of the receive buffer, which is the largest that nng allows. */
#define BUFFERED_FRAMES 8192

/* If no frame arrives for this long, the connection is assumed to be between two frames. */
#define QUIET_MS 100

/* The last sequence number that has been seen from one queue. */
typedef struct Stream
{
	int64_t last_seq;
	char queue[];
} Stream;

/* What on_last_frame needs in order to hang up. */
typedef struct LastFrame
{
	nng_dialer dialer;
	nng_aio *operation;
} LastFrame;

struct dbqueue_subscriber
{
	Link *link;
	bool hears_whole_queues; /* the topic filters no subjects, so a gap means a loss */
	void *streams;			 /* a tsearch tree of Stream */
	dbqueue_message *current;
};

static int
open_socket(nng_socket *socket, const char *topic)
{
	int failure = nng_sub0_open(socket);

	if (failure != 0)
		return failure;
	(void) nng_socket_set_int(*socket, NNG_OPT_RECVBUF, BUFFERED_FRAMES);
	failure = nng_socket_set(*socket, NNG_OPT_SUB_SUBSCRIBE, topic, strlen(topic));
	if (failure != 0)
		(void) nng_close(*socket);
	return failure;
}

/* nng calls this before it starts to read the next frame. */
static void
on_last_frame(void *argument)
{
	LastFrame *last = argument;

	(void) nng_dialer_close(last->dialer);
	if (nng_aio_result(last->operation) == 0)
		nng_msg_free(nng_aio_get_msg(last->operation));
}

/*
 * Ends the connection at a moment when no frame is half read (see link.h).
 *
 * A publisher cannot be asked to pause, so this waits for one more frame and hangs up in that
 * frame's callback. The context subscribes only after its receive has begun. Otherwise it could
 * buffer a frame, and that would be delivered while the connection was reading the next one.
 */
static void
hang_up_between_frames(Link *link)
{
	nng_ctx context;

	pthread_mutex_lock(&link->lock);
	LastFrame last = {.dialer = link->dialer};
	bool is_connected = link->connections > 0;

	pthread_mutex_unlock(&link->lock);
	if (!is_connected || nng_ctx_open(&context, link->socket) != 0)
		return;
	if (nng_aio_alloc(&last.operation, on_last_frame, &last) == 0)
	{
		nng_aio_set_timeout(last.operation, QUIET_MS);
		nng_ctx_recv(context, last.operation);
		(void) nng_ctx_set(context, NNG_OPT_SUB_SUBSCRIBE, "", 0);
		nng_aio_wait(last.operation);
		nng_aio_free(last.operation);
	}
	(void) nng_ctx_close(context);
}

dbqueue_subscriber *
dbqueue_subscriber_open(const char *url, const dbqueue_socket_options *options,
						dbqueue_error *error)
{
	static const dbqueue_socket_options defaults;
	dbqueue_subscriber *subscriber = calloc(1, sizeof(*subscriber));
	nng_socket socket;

	if (options == NULL)
		options = &defaults;

	const char *topic = options->topic != NULL ? options->topic : "";
	const char *colon = strchr(topic, ':');
	int failure = subscriber != NULL ? open_socket(&socket, topic) : NNG_ENOMEM;

	if (failure != 0)
		link_error(url, failure, error);
	else if ((subscriber->link = link_open(socket, url, options, error)) != NULL)
	{
		subscriber->link->hang_up = hang_up_between_frames;
		subscriber->hears_whole_queues = colon == NULL || colon[1] == '\0';
		return subscriber;
	}
	free(subscriber);
	return NULL;
}

static int
compare_streams(const void *first, const void *second)
{
	return strcmp(((const Stream *) first)->queue, ((const Stream *) second)->queue);
}

/*
 * Sets message->missed from the gap in sequence numbers. They are followed for each queue, since
 * publishers that share a url count separately, and a frame names its queue but not its publisher.
 */
static int
count_missed(dbqueue_subscriber *subscriber, dbqueue_message *message, dbqueue_error *error)
{
	size_t length = strcspn(message->topic, ":");
	Stream *fresh = calloc(1, sizeof(Stream) + length + 1);

	if (fresh == NULL)
		return error_no_memory(error);
	memcpy(fresh->queue, message->topic, length);

	Stream **known = tsearch(fresh, &subscriber->streams, compare_streams);

	if (known == NULL || *known != fresh)
		free(fresh);
	if (known == NULL)
		return error_no_memory(error);
	if ((*known)->last_seq > 0 && message->seq > (*known)->last_seq)
		message->missed = message->seq - (*known)->last_seq - 1;
	(*known)->last_seq = message->seq;
	return 0;
}

/* A frame is a topic, a zero byte, and the message as JSON. */
static dbqueue_message *
decode_frame(nng_msg *frame, dbqueue_error *error)
{
	const char *topic = nng_msg_body(frame);
	const char *zero = memchr(topic, '\0', nng_msg_len(frame));

	if (zero != NULL)
		return decode_message((Span){zero + 1, topic + nng_msg_len(frame)}, topic, error);
	error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "received a frame without a topic");
	return NULL;
}

/* Waits for a frame, tending the link meanwhile. Returns 0 or nng's error code. */
static int
receive_frame(Link *link, Deadline deadline, nng_msg **frame)
{
	int failure;

	do
	{
		link_tend(link);
		(void) nng_socket_set_ms(link->socket, NNG_OPT_RECVTIMEO,
								 deadline_left(deadline, LINK_TEND_MS));
		failure = nng_recvmsg(link->socket, frame, 0);
	} while (failure == NNG_ETIMEDOUT && deadline_left(deadline, 1) > 0);
	return failure;
}

int
dbqueue_subscriber_next(dbqueue_subscriber *subscriber, int wait_ms,
						const dbqueue_message **message, dbqueue_error *error)
{
	nng_msg *frame;

	free(subscriber->current);
	*message = subscriber->current = NULL;

	int failure = receive_frame(subscriber->link, deadline_after(wait_ms), &frame);

	if (failure != 0)
		return failure == NNG_ETIMEDOUT ? 0 : link_error(subscriber->link->url, failure, error);
	subscriber->current = decode_frame(frame, error);
	nng_msg_free(frame);
	if (subscriber->current == NULL || (subscriber->hears_whole_queues &&
										count_missed(subscriber, subscriber->current, error) < 0))
		return -1;
	*message = subscriber->current;
	return 1;
}

void
dbqueue_subscriber_close(dbqueue_subscriber *subscriber)
{
	if (subscriber == NULL)
		return;
	link_close(subscriber->link);
	tdestroy(subscriber->streams, free);
	free(subscriber->current);
	free(subscriber);
}
