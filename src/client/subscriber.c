#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "client/decode.h"
#include "client/error.h"
#include "client/link.h"

#include <nng/protocol/pubsub0/sub.h>

/* The most that nng allows. */
#define BUFFERED_FRAMES 8192

typedef struct Stream
{
	int64_t last_seq;
	char queue[];
} Stream;

struct dbqueue_subscriber
{
	Link link;
	bool hears_whole_queues;
	void *streams; /* a tsearch tree */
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
	else if (link_open(&subscriber->link, socket, url, options, error) == 0)
	{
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

/* Publishers that share a url count separately, and a frame names only its queue. */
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

/* Returns 0 or nng's error. */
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

	int failure = receive_frame(&subscriber->link, deadline_after(wait_ms), &frame);

	if (failure != 0)
		return failure == NNG_ETIMEDOUT ? 0 : link_error(subscriber->link.url, failure, error);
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
	link_close(&subscriber->link);
	tdestroy(subscriber->streams, free);
	free(subscriber->current);
	free(subscriber);
}
