/* The library's functions that send, read and settle messages through SQL. */
#include <stdlib.h>
#include <string.h>

#include "client/decode.h"
#include "client/error.h"
#include "client/sql/statement.h"

/* This stands in for DBQUEUE_FOREVER, since the end of a wait must fit in a timestamp. */
#define CENTURY_MS (INT64_C(100) * 365 * 24 * 60 * 60 * 1000)

/* Adds the options to a call of enqueue or enqueue_batch, runs it, and stores the new ids. */
static int
send_bodies(PGconn *conn, Statement *statement, const dbqueue_send_options *options, int64_t *ids,
			dbqueue_error *error)
{
	if (options != NULL)
	{
		statement_add(statement, "message_type", options->message_type);
		statement_add(statement, "subject", options->subject);
		statement_add(statement, "headers", options->headers);
		statement_add_integer(statement, "priority", options->priority);
		if (options->id != NULL)
			statement_add_integer(statement, "id", *options->id);
		if (options->delay_ms != 0)
			statement_add_interval(statement, "delay", options->delay_ms);
		if (options->ttl_ms != 0)
			statement_add_interval(statement, "ttl", options->ttl_ms);
	}

	PGresult *result = statement_run(statement, conn, error);

	if (result == NULL)
		return -1;
	for (int row = 0; ids != NULL && row < PQntuples(result); row++)
		ids[row] = strtoll(PQgetvalue(result, row, 0), NULL, 10);
	PQclear(result);
	return 0;
}

int
dbqueue_enqueue(PGconn *conn, const char *queue, const char *body,
				const dbqueue_send_options *options, int64_t *id, dbqueue_error *error)
{
	Statement statement = {.function = "enqueue"};

	statement_add(&statement, "queue", queue);
	statement_add(&statement, "body", body);
	return send_bodies(conn, &statement, options, id, error);
}

int
dbqueue_enqueue_batch(PGconn *conn, const char *queue, const char *const *bodies, size_t count,
					  const dbqueue_send_options *options, int64_t *ids, dbqueue_error *error)
{
	Statement statement = {.function = "enqueue_batch"};

	if (options != NULL && options->id != NULL)
		return error_set(error, SQLSTATE_INVALID_PARAMETER, "a batch cannot be given an id");
	statement_add(&statement, "queue", queue);
	statement_add_list(&statement, "bodies", bodies, count);
	return send_bodies(conn, &statement, options, ids, error);
}

/* The three SQL functions that return messages. */
typedef enum Reading
{
	READ_DEQUEUE,
	READ_BROWSE,
	READ_RECEIVE
} Reading;

static void
add_read_options(Statement *statement, Reading reading, const dbqueue_read_options *options)
{
	statement_add(statement, "subject", options->subject);
	statement_add(statement, "message_type", options->message_type);
	if (options->id != NULL)
		statement_add_integer(statement, "id", *options->id);
	if (options->max_messages != 0)
		statement_add_integer(statement, "max_messages", options->max_messages);
	if (reading != READ_BROWSE)
		statement_add_interval(statement, "wait",
							   options->wait_ms == DBQUEUE_FOREVER ? CENTURY_MS : options->wait_ms);
	if (reading == READ_BROWSE && options->after != 0)
		statement_add_integer(statement, "after", options->after);
	if (reading == READ_RECEIVE && options->lease_ms != 0)
		statement_add_interval(statement, "lease", options->lease_ms);
}

/* The server sends each message as JSON, so that one decoder serves both SQL and the sockets. */
static int
read_messages(PGconn *conn, Reading reading, const char *queue, const dbqueue_read_options *options,
			  dbqueue_messages *messages, dbqueue_error *error)
{
	static const char *const functions[] = {
		[READ_DEQUEUE] = "dequeue", [READ_BROWSE] = "browse", [READ_RECEIVE] = "receive"};
	Statement statement = {.function = functions[reading], .columns = "pg_catalog.row_to_json(r)"};

	*messages = (dbqueue_messages){0};
	statement_add(&statement, "queue", queue);
	if (options != NULL)
		add_read_options(&statement, reading, options);

	PGresult *result = statement_run(&statement, conn, error);
	int count = result != NULL ? PQntuples(result) : -1;

	for (int row = 0; row < count; row++)
	{
		const char *json = PQgetvalue(result, row, 0);

		if (decode_into(messages, (Span){json, json + PQgetlength(result, row, 0)}, error) < 0)
		{
			dbqueue_messages_free(messages);
			count = -1;
		}
	}
	PQclear(result);
	return count;
}

int
dbqueue_dequeue(PGconn *conn, const char *queue, const dbqueue_read_options *options,
				dbqueue_messages *messages, dbqueue_error *error)
{
	return read_messages(conn, READ_DEQUEUE, queue, options, messages, error);
}

int
dbqueue_browse(PGconn *conn, const char *queue, const dbqueue_read_options *options,
			   dbqueue_messages *messages, dbqueue_error *error)
{
	return read_messages(conn, READ_BROWSE, queue, options, messages, error);
}

int
dbqueue_receive(PGconn *conn, const char *queue, const dbqueue_read_options *options,
				dbqueue_messages *messages, dbqueue_error *error)
{
	return read_messages(conn, READ_RECEIVE, queue, options, messages, error);
}

/* Runs ack, nack or extend_lease. Returns 1 if the lease was still held, 0 if not, or -1. */
static int
act_on_lease(PGconn *conn, Statement *statement, const char *queue, const char *receipt,
			 dbqueue_error *error)
{
	statement_add(statement, "queue", queue);
	statement_add(statement, "receipt", receipt);

	PGresult *result = statement_run(statement, conn, error);
	int was_held = result != NULL ? strcmp(PQgetvalue(result, 0, 0), "t") == 0 : -1;

	PQclear(result);
	return was_held;
}

int
dbqueue_ack(PGconn *conn, const char *queue, const char *receipt, dbqueue_error *error)
{
	Statement statement = {.function = "ack"};

	return act_on_lease(conn, &statement, queue, receipt, error);
}

int
dbqueue_extend_lease(PGconn *conn, const char *queue, const char *receipt, int64_t lease_ms,
					 dbqueue_error *error)
{
	Statement statement = {.function = "extend_lease"};

	statement_add_interval(&statement, "lease", lease_ms);
	return act_on_lease(conn, &statement, queue, receipt, error);
}

int
dbqueue_nack(PGconn *conn, const char *queue, const char *receipt, int64_t delay_ms,
			 const char *reason, bool retry, dbqueue_error *error)
{
	Statement statement = {.function = "nack"};

	if (delay_ms >= 0)
		statement_add_interval(&statement, "delay", delay_ms);
	statement_add(&statement, "reason", reason);
	statement_add_boolean(&statement, "retry", retry);
	return act_on_lease(conn, &statement, queue, receipt, error);
}
