/*
 * Each request has an nng context of its own. A raw socket would be simpler, but it keeps 64
 * replies of any size for each peer that does not read, and gives no sign of it. A context's send
 * completes only when the connection takes the reply, so what waits can be counted and bounded.
 *
 * The callbacks run in nng's threads, and call nothing of PostgreSQL's.
 */
#include "core/compat.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/ilist.h"
#include "utils/memutils.h"

#include "net/socket/listen.h"
#include "net/socket/rep_socket.h"
#include "net/socket/watchdog.h"

#include <nng/protocol/reqrep0/rep.h>

/* Limits on the replies that wait for their connections. Beyond them, the oldest is dropped. */
#define MAX_UNSENT_BYTES ((size_t) 16 * 1024 * 1024)
#define MAX_UNSENT_REPLIES 4096

#define REQUEST_ID_BYTES 4
#define WANTED_DESCRIPTORS 16384

struct Exchange
{
	dlist_node node;
	RepSocket *socket;
	nng_ctx context;
	nng_aio *operation; /* receives the request, and later sends the reply */
	atomic_bool is_complete;
	bool signals; /* its completion raises the socket's signal */
	nng_pipe pipe;
	size_t reply_bytes;
};

typedef struct Connection
{
	nng_pipe pipe;
	bool is_trusted;
} Connection;

struct RepSocket
{
	nng_socket socket;
	int signal[2];	   /* a pipe, by which nng's threads wake the event loop */
	Exchange *next;	   /* waits for the next request */
	dlist_head unsent; /* the exchanges whose replies may not have left yet, the oldest first */
	int unsent_count;
	size_t unsent_bytes;

	pthread_mutex_t lock; /* guards the connections */
	int connection_count;
	Connection connections[MAX_CONNECTIONS]; /* the oldest first */

	char url[FLEXIBLE_ARRAY_MEMBER];
};

static void
raise_signal(RepSocket *socket)
{
	/* It fails only if the pipe is full, and so readable. */
	ssize_t written pg_attribute_unused() = write(socket->signal[1], "", 1);
}

static int
find_connection(const RepSocket *socket, ConnectionId connection)
{
	for (int i = 0; i < socket->connection_count; i++)
	{
		if (socket->connections[i].pipe.id == connection)
			return i;
	}
	return -1;
}

static void
remove_connection(RepSocket *socket, int place)
{
	socket->connection_count--;
	memmove(&socket->connections[place], &socket->connections[place + 1],
			sizeof(Connection) * (socket->connection_count - place));
}

/*
 * At the limit it closes the oldest untrusted connection, so that idle strangers cannot lock
 * clients out.
 */
static void
on_connect(nng_pipe pipe, nng_pipe_ev event, void *argument)
{
	RepSocket *socket = argument;
	nng_pipe unwanted = NNG_PIPE_INITIALIZER;

	pthread_mutex_lock(&socket->lock);
	for (int i = 0; socket->connection_count == MAX_CONNECTIONS && i < MAX_CONNECTIONS; i++)
	{
		if (socket->connections[i].is_trusted)
			continue;
		unwanted = socket->connections[i].pipe;
		remove_connection(socket, i);
	}
	if (socket->connection_count < MAX_CONNECTIONS)
		socket->connections[socket->connection_count++] = (Connection){.pipe = pipe};
	else
		unwanted = pipe;
	pthread_mutex_unlock(&socket->lock);
	if (nng_pipe_id(unwanted) > 0)
		(void) nng_pipe_close(unwanted);
}

static void
on_disconnect(nng_pipe pipe, nng_pipe_ev event, void *argument)
{
	RepSocket *socket = argument;

	pthread_mutex_lock(&socket->lock);
	int place = find_connection(socket, pipe.id);

	if (place >= 0)
		remove_connection(socket, place);
	pthread_mutex_unlock(&socket->lock);
	watchdog_note_disconnect(pipe, event, NULL);
	raise_signal(socket);
}

static void
on_completion(void *argument)
{
	Exchange *exchange = argument;
	bool signals = exchange->signals;

	atomic_store(&exchange->is_complete, true);
	if (signals)
		raise_signal(exchange->socket);
}

/*
 * Raises the limit for the connections, since the server counts on having the usual 1,024
 * descriptors for its files.
 */
static void
allow_more_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < WANTED_DESCRIPTORS)
	{
		limit.rlim_cur = Min(limit.rlim_max, WANTED_DESCRIPTORS);
		(void) setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int
open_rep(nng_socket *opened, void *socket)
{
	int failure = nng_rep0_open(opened);

	if (failure != 0)
		return failure;
	(void) nng_pipe_notify(*opened, NNG_PIPE_EV_ADD_PRE, on_connect, socket);
	(void) nng_pipe_notify(*opened, NNG_PIPE_EV_REM_POST, on_disconnect, socket);
	return 0;
}

static void
free_socket(RepSocket *socket)
{
	close(socket->signal[0]);
	close(socket->signal[1]);
	pthread_mutex_destroy(&socket->lock);
	pfree(socket);
}

RepSocket *
rep_open(const char *url)
{
	size_t url_size = strlen(url) + 1;
	RepSocket *socket = MemoryContextAllocZero(TopMemoryContext, sizeof(RepSocket) + url_size);

	allow_more_descriptors();
	if (pipe(socket->signal) != 0)
	{
		int cause = errno;

		pfree(socket);
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("could not listen on \"%s\": %s", url, strerror(cause)));
	}
	(void) fcntl(socket->signal[0], F_SETFL, O_NONBLOCK);
	(void) fcntl(socket->signal[1], F_SETFL, O_NONBLOCK);
	pthread_mutex_init(&socket->lock, NULL);
	dlist_init(&socket->unsent);
	memcpy(socket->url, url, url_size);

	PG_TRY();
	{
		socket->socket = listen_on(url, open_rep, socket, MAX_REQUEST_BYTES + REQUEST_ID_BYTES);
	}
	PG_CATCH();
	{
		free_socket(socket);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return socket;
}

/*
 * Ends the operation if it is still under way, and returns its result. nng_aio_stop will not do: if
 * the operation finishes at that moment, nng 1.9 to 1.11 return before its callback has run.
 */
static int
end_operation(Exchange *exchange)
{
	(void) nng_ctx_close(exchange->context);
	nng_aio_wait(exchange->operation);
	return nng_aio_result(exchange->operation);
}

void
rep_abandon(Exchange *exchange)
{
	nng_aio_free(exchange->operation);
	(void) nng_ctx_close(exchange->context);
	pfree(exchange);
}

/*
 * Frees the exchange of a reply. If the reply is still waiting, its peer is not reading, and is
 * disconnected.
 */
static void
end_reply(RepSocket *socket, Exchange *exchange)
{
	if (end_operation(exchange) != 0)
	{
		nng_msg_free(nng_aio_get_msg(exchange->operation));
		(void) nng_pipe_close(exchange->pipe);
	}
	socket->unsent_count--;
	socket->unsent_bytes -= exchange->reply_bytes;
	dlist_delete(&exchange->node);
	rep_abandon(exchange);
}

static void
end_oldest_reply(RepSocket *socket)
{
	end_reply(socket, dlist_head_element(Exchange, node, &socket->unsent));
}

void
rep_close(RepSocket *socket)
{
	while (socket->unsent_count > 0)
		end_oldest_reply(socket);
	if (socket->next != NULL)
	{
		if (end_operation(socket->next) == 0)
			nng_msg_free(nng_aio_get_msg(socket->next->operation));
		rep_abandon(socket->next);
	}

	/* If nng is stuck, its callbacks may still come, so the memory must stay. */
	if (listen_close(socket->socket))
		free_socket(socket);
}

const char *
rep_url(const RepSocket *socket)
{
	return socket->url;
}

pgsocket
rep_signal(const RepSocket *socket)
{
	return socket->signal[0];
}

void
rep_clear_signal(RepSocket *socket)
{
	char bytes[1024];
	dlist_mutable_iter each;

	while (read(socket->signal[0], bytes, sizeof(bytes)) == sizeof(bytes))
		continue;

	dlist_foreach_modify(each, &socket->unsent)
	{
		Exchange *exchange = dlist_container(Exchange, node, each.cur);

		if (atomic_load(&exchange->is_complete))
			end_reply(socket, exchange);
	}
}

bool
rep_is_connected(RepSocket *socket, ConnectionId connection)
{
	pthread_mutex_lock(&socket->lock);
	bool is_connected = find_connection(socket, connection) >= 0;

	pthread_mutex_unlock(&socket->lock);
	return is_connected;
}

void
rep_trust(RepSocket *socket, ConnectionId connection)
{
	Assert(connection != 0);
	pthread_mutex_lock(&socket->lock);
	int place = find_connection(socket, connection);

	if (place >= 0)
		socket->connections[place].is_trusted = true;
	pthread_mutex_unlock(&socket->lock);
}

static void
report_failure(const RepSocket *socket, int failure)
{
	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
			errmsg("could not receive on \"%s\": %s", socket->url, nng_strerror(failure)));
}

/* Starts to receive the next request, as `socket->next`. */
static void
await_request(RepSocket *socket)
{
	Exchange *exchange = MemoryContextAllocZero(TopMemoryContext, sizeof(Exchange));
	int failure = nng_ctx_open(&exchange->context, socket->socket);

	exchange->socket = socket;
	if (failure == 0)
		failure = nng_aio_alloc(&exchange->operation, on_completion, exchange);
	if (failure != 0)
	{
		rep_abandon(exchange);
		report_failure(socket, failure);
		return;
	}
	socket->next = exchange;

	/* A request that is already there must be seen now, so that it can share this step's commit. */
	nng_aio_set_timeout(exchange->operation, NNG_DURATION_ZERO);
	nng_ctx_recv(exchange->context, exchange->operation);
	nng_aio_wait(exchange->operation);
	nng_aio_set_timeout(exchange->operation, NNG_DURATION_INFINITE);
	if (nng_aio_result(exchange->operation) != NNG_ETIMEDOUT)
		return;
	exchange->signals = true;
	atomic_store(&exchange->is_complete, false);
	nng_ctx_recv(exchange->context, exchange->operation);
}

Exchange *
rep_receive(RepSocket *socket, StringInfo request, ConnectionId *connection)
{
	resetStringInfo(request);
	enlargeStringInfo(request, MAX_REQUEST_BYTES);
	if (socket->next == NULL)
		await_request(socket);

	Exchange *exchange = socket->next;

	if (exchange == NULL || !atomic_load(&exchange->is_complete))
		return NULL;
	socket->next = NULL;
	nng_aio_wait(exchange->operation);

	int failure = nng_aio_result(exchange->operation);

	if (failure != 0)
	{
		rep_abandon(exchange);
		report_failure(socket, failure);
		return NULL;
	}

	nng_msg *message = nng_aio_get_msg(exchange->operation);

	exchange->pipe = nng_msg_get_pipe(message);
	*connection = exchange->pipe.id;
	appendBinaryStringInfo(request, nng_msg_body(message), (int) nng_msg_len(message));
	nng_msg_free(message);
	return exchange;
}

void
rep_reply(RepSocket *socket, Exchange *exchange, const char *reply, size_t length)
{
	nng_msg *message;

	while (socket->unsent_bytes > MAX_UNSENT_BYTES || socket->unsent_count >= MAX_UNSENT_REPLIES)
		end_oldest_reply(socket);

	if (length == 0 || nng_msg_alloc(&message, length) != 0)
	{
		(void) nng_pipe_close(exchange->pipe);
		rep_abandon(exchange);
		return;
	}
	memcpy(nng_msg_body(message), reply, length);
	exchange->reply_bytes = length;
	exchange->signals = false;
	atomic_store(&exchange->is_complete, false);
	dlist_push_tail(&socket->unsent, &exchange->node);
	socket->unsent_count++;
	socket->unsent_bytes += length;
	nng_aio_set_msg(exchange->operation, message);
	nng_ctx_send(exchange->context, exchange->operation);
}
