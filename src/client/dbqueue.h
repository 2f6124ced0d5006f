/*
 * libdbqueue: the client library of dbqueue, for C and C++.
 *
 * All text is UTF-8. Bodies and headers are JSON text, which the library never rewrites.
 * A function that fails returns -1 or NULL and fills in `error`, which may be NULL.
 * In a struct of options, zero means the default; so does a NULL pointer to the struct.
 */
#ifndef DBQUEUE_H
#define DBQUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <libpq-fe.h>

#ifdef __cplusplus
#define DBQUEUE_BEGIN_C \
	extern "C" \
	{
#define DBQUEUE_END_C }
#else
#define DBQUEUE_BEGIN_C
#define DBQUEUE_END_C
#endif

DBQUEUE_BEGIN_C

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/* As a time to wait. */
#define DBQUEUE_FOREVER (-1)

typedef struct dbqueue_error
{
	char sqlstate[6]; /* class 08 for a failed connection */
	char message[1024];
	char detail[1024]; /* may be empty */
	char hint[512];	   /* may be empty */
} dbqueue_error;

/* Only the library makes one, so later versions may add members. Times are in ISO 8601. */
typedef struct dbqueue_message
{
	int64_t no;
	int64_t id;
	const char *type;
	const char *subject; /* or NULL */
	int priority;
	const char *time;
	const char *sender;
	const char *origin;	 /* or NULL */
	const char *headers; /* or NULL */
	const char *due;	 /* or NULL */
	const char *expires; /* or NULL */
	int attempts;
	const char *body;
	const char *receipt; /* NULL unless the message is leased */
	const char *json;	 /* the whole message, as a JSON object on one line */

	/* Only from a subscriber. */
	const char *topic;
	int64_t seq;
	int64_t missed; /* frames of this queue lost just before; 0 if the topic filters subjects */
} dbqueue_message;

typedef struct dbqueue_messages
{
	size_t count;
	dbqueue_message **items;
} dbqueue_messages;

const char *dbqueue_version(void);

/* Frees the messages and leaves the list empty. */
void dbqueue_messages_free(dbqueue_messages *messages);

/*
 * Queuing. Each call is one statement in the connection's current transaction, which the
 * library never begins or ends. The connection's client_encoding must be UTF8.
 */

typedef struct dbqueue_send_options
{
	const char *message_type;
	const char *subject;
	const int64_t *id; /* not for a batch */
	int priority;
	const char *headers;
	int64_t delay_ms;
	int64_t ttl_ms;
} dbqueue_send_options;

typedef struct dbqueue_read_options
{
	int max_messages; /* by default 1, or 100 for dbqueue_browse */
	int64_t wait_ms;  /* not for dbqueue_browse */
	const char *subject;
	const int64_t *id;
	const char *message_type;
	int64_t lease_ms; /* for dbqueue_receive; 30 s by default */
	int64_t after;	  /* for dbqueue_browse */
} dbqueue_read_options;

/* These return 0. `id` and `ids` may be NULL; `ids` has room for `count`. */
int dbqueue_enqueue(PGconn *conn, const char *queue, const char *body,
					const dbqueue_send_options *options, int64_t *id, dbqueue_error *error);
int dbqueue_enqueue_batch(PGconn *conn, const char *queue, const char *const *bodies, size_t count,
						  const dbqueue_send_options *options, int64_t *ids, dbqueue_error *error);

/* These return the number of messages. After a failure the list is empty. */
int dbqueue_dequeue(PGconn *conn, const char *queue, const dbqueue_read_options *options,
					dbqueue_messages *messages, dbqueue_error *error);
int dbqueue_browse(PGconn *conn, const char *queue, const dbqueue_read_options *options,
				   dbqueue_messages *messages, dbqueue_error *error);
int dbqueue_receive(PGconn *conn, const char *queue, const dbqueue_read_options *options,
					dbqueue_messages *messages, dbqueue_error *error);

/* These return 1, or 0 if the message has since gone to someone else. */
int dbqueue_ack(PGconn *conn, const char *queue, const char *receipt, dbqueue_error *error);
int dbqueue_extend_lease(PGconn *conn, const char *queue, const char *receipt, int64_t lease_ms,
						 dbqueue_error *error);
/* A negative delay backs off. `reason` may be NULL. Without `retry` it becomes a dead letter.
 */
int dbqueue_nack(PGconn *conn, const char *queue, const char *receipt, int64_t delay_ms,
				 const char *reason, bool retry, dbqueue_error *error);

/*
 * Administration, likewise in the connection's current transaction.
 */

/* A named argument of an SQL function, in its text form. A list ends with a NULL name. */
typedef struct dbqueue_argument
{
	const char *name;
	const char *value; /* NULL for SQL's NULL */
} dbqueue_argument;

/* Calls any function, or reads any view, of schema dbqueue. Free the result with PQclear. */
PGresult *dbqueue_call(PGconn *conn, const char *function, const dbqueue_argument *arguments,
					   dbqueue_error *error);
PGresult *dbqueue_view(PGconn *conn, const char *view, dbqueue_error *error);

/* Shorthands for dbqueue_call, which return 0. `more` holds further arguments, or is NULL. */
int dbqueue_create_message_type(PGconn *conn, const char *name, const char *columns,
								const dbqueue_argument *more, dbqueue_error *error);
int dbqueue_create_queue(PGconn *conn, const char *name, const dbqueue_argument *more,
						 dbqueue_error *error);
int dbqueue_drop_queue(PGconn *conn, const char *name, const dbqueue_argument *more,
					   dbqueue_error *error);
int dbqueue_create_transfer(PGconn *conn, const char *name, const char *source, const char *target,
							const dbqueue_argument *more, dbqueue_error *error);
int dbqueue_drop_service(PGconn *conn, const char *service, const dbqueue_argument *more,
						 dbqueue_error *error);
int dbqueue_pause(PGconn *conn, const char *service, dbqueue_error *error);
int dbqueue_resume(PGconn *conn, const char *service, dbqueue_error *error);
int dbqueue_set_option(PGconn *conn, const char *kind, const char *name, const char *option,
					   const char *value, dbqueue_error *error);

/*
 * The ends of the nng protocols. Opening one succeeds while nothing listens on the url: it
 * connects when it can, and again after every break.
 *
 * Each _next function returns 1 and a message, or 0 if none came within `wait_ms`. A listener
 * or worker whose request is under way waits up to a minute longer for a connected server to
 * reply.
 *
 * Each _close function returns within about 3 s, whatever the server or nng does, not counting
 * the time that callbacks take. No callback comes after it.
 */

typedef struct dbqueue_socket_options
{
	const char *name;	 /* of the listener or worker */
	const char *secret;	 /* of the listener or worker group */
	const char *ca_file; /* certificates to trust, in PEM; needed for tls+tcp and wss */
	const char *topic;	 /* a subscriber's prefix of "queue:subject" */
	int max_messages;	 /* that a listener fetches at once; 100 by default */
	int tasks;			 /* that a worker holds at once; 1 by default */
	const int *weight;	 /* of a worker; 1 by default */

	/* Told of connections made and lost, and of retries. It may be called on any thread. */
	void (*on_notice)(void *argument, const char *notice);
	void *notice_argument;

	/* Lets a listener make its work durable, once for many messages. False confirms nothing. */
	bool (*before_confirm)(void *argument);
	void *confirm_argument;
} dbqueue_socket_options;

/* For one thread at a time. A message is valid until the next call. */
typedef struct dbqueue_subscriber dbqueue_subscriber;

dbqueue_subscriber *dbqueue_subscriber_open(const char *url, const dbqueue_socket_options *options,
											dbqueue_error *error);
int dbqueue_subscriber_next(dbqueue_subscriber *subscriber, int wait_ms,
							const dbqueue_message **message, dbqueue_error *error);
void dbqueue_subscriber_close(dbqueue_subscriber *subscriber);

/*
 * For one thread at a time. A message is valid until the next one is asked for, and asking says
 * that it has been handled: the library then confirms it. The last message before a close is
 * confirmed only by dbqueue_listener_confirm, which returns 0 once the server has stored that.
 */
typedef struct dbqueue_listener dbqueue_listener;

dbqueue_listener *dbqueue_listener_open(const char *url, const dbqueue_socket_options *options,
										dbqueue_error *error);
int dbqueue_listener_next(dbqueue_listener *listener, int wait_ms, const dbqueue_message **message,
						  dbqueue_error *error);
int dbqueue_listener_confirm(dbqueue_listener *listener, int wait_ms, dbqueue_error *error);
void dbqueue_listener_close(dbqueue_listener *listener);

/*
 * For any number of threads, until it is closed. A thread of the library extends each message's
 * lease until _done or _fail, which free the message whatever they return: 1, or 0 if the lease
 * was no longer held. They wait up to 30 s for a connection.
 *
 * A close gives back what is still held. That costs a message an attempt if _next has returned it.
 * Several messages may have been taken at once, and the others are released, except by a server of
 * 0.1.0. To work through them instead, call _stop_taking, and then _next until it returns 0.
 */
typedef struct dbqueue_worker dbqueue_worker;

dbqueue_worker *dbqueue_worker_open(const char *url, const dbqueue_socket_options *options,
									dbqueue_error *error);
int dbqueue_worker_next(dbqueue_worker *worker, int wait_ms, const dbqueue_message **message,
						dbqueue_error *error);
int dbqueue_worker_done(dbqueue_worker *worker, const dbqueue_message *message,
						dbqueue_error *error);
int dbqueue_worker_fail(dbqueue_worker *worker, const dbqueue_message *message, const char *reason,
						bool retry, dbqueue_error *error);
void dbqueue_worker_stop_taking(dbqueue_worker *worker);
void dbqueue_worker_close(dbqueue_worker *worker);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

DBQUEUE_END_C

#endif
