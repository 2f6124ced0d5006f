/*
 * libdbqueue: the client library of dbqueue. For C++ there is also dbqueue.hpp.
 *
 * All text is UTF-8. Bodies and headers are JSON text, which the library never rewrites.
 * A function that fails returns -1 or NULL and fills in `error`, which may be NULL.
 * In a struct of options, zero means the default; so does a NULL pointer to the struct.
 * A time that is passed in is the text of a timestamptz, such as "2030-01-31T09:00:00+01:00".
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
	const char *receipt; /* NULL unless the message is leased or peeked at */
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
	int64_t delay_ms; /* not together with a run_at */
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
int dbqueue_enqueue_at(PGconn *conn, const char *queue, const char *run_at, const char *body,
					   const dbqueue_send_options *options, int64_t *id, dbqueue_error *error);

typedef struct dbqueue_unique_options
{
	bool replace; /* on a conflict, rather than skip */
	int64_t within_ms;
	int64_t max_delay_ms;
	const char *run_at;
} dbqueue_unique_options;

enum
{
	DBQUEUE_SKIPPED,
	DBQUEUE_ENQUEUED,
	DBQUEUE_REPLACED
};

/* Returns one of those three. After a conflict, `id` gets the old message's. */
int dbqueue_enqueue_unique(PGconn *conn, const char *queue, const char *unique_key,
						   const char *body, const dbqueue_unique_options *unique,
						   const dbqueue_send_options *options, int64_t *id, dbqueue_error *error);

/* Adds these headers to all that the open transaction enqueues from now on. Returns 0. */
int dbqueue_set_headers(PGconn *conn, const char *headers, dbqueue_error *error);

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
/* An ack with a result for the queue's history. `result` is JSON text, or NULL. */
int dbqueue_complete(PGconn *conn, const char *queue, const char *receipt, const char *result,
					 dbqueue_error *error);
/* Gives the message back untried, which spends no attempt. */
int dbqueue_release(PGconn *conn, const char *queue, const char *receipt, int64_t delay_ms,
					dbqueue_error *error);
/* A negative delay backs off. `reason` may be NULL. Without `retry` it becomes a dead letter. */
int dbqueue_nack(PGconn *conn, const char *queue, const char *receipt, int64_t delay_ms,
				 const char *reason, bool retry, dbqueue_error *error);

/*
 * Jobs. `id` is what an enqueue gave, and selects every message that has it.
 */

/* What has become of a message. Only the library makes one, so later versions may add members. */
typedef struct dbqueue_job
{
	int64_t no;		   /* 0 if this transaction has enqueued it */
	const char *state; /* such as "ready" or "leased"; once it has finished, its outcome */
	int attempts;
	const char *due;				/* or NULL */
	const char *last_error;			/* or NULL */
	const char *result;				/* JSON text, or NULL */
	const char *finished_at;		/* NULL until it has finished */
	const dbqueue_message *message; /* only from dbqueue_history */
} dbqueue_job;

typedef struct dbqueue_jobs
{
	size_t count;
	dbqueue_job **items;
} dbqueue_jobs;

/* Frees the jobs, with their messages, and leaves the list empty. */
void dbqueue_jobs_free(dbqueue_jobs *jobs);

typedef struct dbqueue_history_options
{
	int max_messages;	/* 100 by default */
	const char *before; /* for the next page, the last job's finished_at */
	const int64_t *id;
	const char *subject;
	const char *outcome; /* "done", "dead", "expired" or "cancelled" */
} dbqueue_history_options;

/* These return the number of jobs. After a failure the list is empty. */
int dbqueue_track(PGconn *conn, const char *queue, int64_t id, int64_t wait_ms, dbqueue_jobs *jobs,
				  dbqueue_error *error);
int dbqueue_history(PGconn *conn, const char *queue, const dbqueue_history_options *options,
					dbqueue_jobs *jobs, dbqueue_error *error);

/* These return how many messages they have acted on. `to_queue` may be NULL. */
int dbqueue_cancel(PGconn *conn, const char *queue, int64_t id, dbqueue_error *error);
int dbqueue_reschedule(PGconn *conn, const char *queue, int64_t id, const char *run_at,
					   dbqueue_error *error);
int64_t dbqueue_redrive_messages(PGconn *conn, const char *queue, const int64_t *msg_nos,
								 size_t count, const char *to_queue, dbqueue_error *error);

/*
 * Subscriptions. A `max_messages` of 0 means 100.
 */

/* These return the number of messages. `after` is a receipt, or NULL to start at the cursor. */
int dbqueue_consume(PGconn *conn, const char *subscription, int max_messages, int64_t wait_ms,
					dbqueue_messages *messages, dbqueue_error *error);
int dbqueue_peek(PGconn *conn, const char *subscription, int max_messages, int64_t wait_ms,
				 const char *after, dbqueue_messages *messages, dbqueue_error *error);

/* Moves the cursor past the message of that receipt. Returns 1, or 0 if nothing has moved. */
int dbqueue_confirm(PGconn *conn, const char *subscription, const char *receipt,
					dbqueue_error *error);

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
int dbqueue_create_cron(PGconn *conn, const char *name, const char *queue, const char *cron,
						const dbqueue_argument *more, dbqueue_error *error);
int dbqueue_create_subscription(PGconn *conn, const char *name, const char *queue,
								const dbqueue_argument *more, dbqueue_error *error);
int dbqueue_drop_service(PGconn *conn, const char *service, const dbqueue_argument *more,
						 dbqueue_error *error);
int dbqueue_pause(PGconn *conn, const char *service, dbqueue_error *error);
int dbqueue_resume(PGconn *conn, const char *service, dbqueue_error *error);
int dbqueue_set_option(PGconn *conn, const char *kind, const char *name, const char *option,
					   const char *value, dbqueue_error *error);
int dbqueue_rewind_listener(PGconn *conn, const char *publisher, const char *listener,
							int64_t msg_no, dbqueue_error *error);
int dbqueue_skip_message(PGconn *conn, const char *service, int64_t msg_no, dbqueue_error *error);
int dbqueue_take_over_domain(PGconn *conn, dbqueue_error *error);

/* Commits each batch, so no transaction may be open. A `batch_size` of 0 means 1,000. Returns 0. */
int dbqueue_backfill(PGconn *conn, const char *capture, int batch_size, dbqueue_error *error);

/* Returns the number of the first message that will come again, or 0 if nothing has moved. */
int64_t dbqueue_rewind_to(PGconn *conn, const char *service, const char *at, dbqueue_error *error);

enum
{
	DBQUEUE_UNCHANGED,
	DBQUEUE_CREATED,
	DBQUEUE_ALTERED
};

/* Returns one of those three. `options` is a JSON object, or NULL. */
int dbqueue_define(PGconn *conn, const char *kind, const char *name, const char *options,
				   dbqueue_error *error);

/*
 * These return rows, with the columns shown. Free the result with PQclear. A number that is 0, or
 * a text that is NULL, gets the SQL function's default.
 */

/* key, waiting, in_flight, oldest_age_ms, blocked_by */
PGresult *dbqueue_keys(PGconn *conn, const char *queue, int max_keys, const char *key,
					   dbqueue_error *error);
/* at, in ISO 8601 */
PGresult *dbqueue_cron_times(PGconn *conn, const char *cron, const char *time_zone,
							 const char *after, int count, dbqueue_error *error);
/* data_source, entity, severity, problem, remedy */
PGresult *dbqueue_domain_health(PGconn *conn, int64_t wait_ms, dbqueue_error *error);
/* definitions, which is one SQL statement in each row */
PGresult *dbqueue_definitions(PGconn *conn, dbqueue_error *error);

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
 * lease until _done, _fail or _release, which free the message whatever they return: 1, or 0 if the
 * lease was no longer held. They wait up to 30 s for a connection. _abandon is a _fail for code
 * that is cleaning up: it asks only once, and not at all without a connection.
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
int dbqueue_worker_release(dbqueue_worker *worker, const dbqueue_message *message,
						   dbqueue_error *error);
void dbqueue_worker_abandon(dbqueue_worker *worker, const dbqueue_message *message,
							const char *reason);
void dbqueue_worker_stop_taking(dbqueue_worker *worker);
void dbqueue_worker_close(dbqueue_worker *worker);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

DBQUEUE_END_C

#endif
