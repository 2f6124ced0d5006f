/* The library's functions that enqueue. */
#include <stdlib.h>

#include "client/error.h"
#include "client/sql/answer.h"

/* Adds the options to a call that enqueues, and runs it. */
static PGresult *
run_with_options(PGconn *conn, Statement *statement, const dbqueue_send_options *options,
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
	return statement_run(statement, conn, error);
}

static void
store_ids(const PGresult *result, int64_t *ids)
{
	for (int row = 0; ids != NULL && row < PQntuples(result); row++)
		ids[row] = strtoll(PQgetvalue(result, row, 0), NULL, 10);
}

static int
send_bodies(PGconn *conn, Statement *statement, const dbqueue_send_options *options, int64_t *ids,
			dbqueue_error *error)
{
	PGresult *result = run_with_options(conn, statement, options, error);

	if (result == NULL)
		return -1;
	store_ids(result, ids);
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

int
dbqueue_enqueue_at(PGconn *conn, const char *queue, const char *run_at, const char *body,
				   const dbqueue_send_options *options, int64_t *id, dbqueue_error *error)
{
	Statement statement = {.function = "enqueue_at"};

	if (options != NULL && options->delay_ms != 0)
		return error_set(error, SQLSTATE_INVALID_PARAMETER,
						 "a message cannot be given both run_at and a delay");
	statement_add(&statement, "queue", queue);
	statement_add(&statement, "run_at", run_at);
	statement_add(&statement, "body", body);
	return send_bodies(conn, &statement, options, id, error);
}

static void
add_unique_options(Statement *statement, const dbqueue_unique_options *unique)
{
	statement_add(statement, "on_conflict", unique->replace ? "replace" : "skip");
	statement_add(statement, "run_at", unique->run_at);
	if (unique->within_ms != 0)
		statement_add_interval(statement, "within", unique->within_ms);
	if (unique->max_delay_ms != 0)
		statement_add_interval(statement, "max_delay", unique->max_delay_ms);
}

int
dbqueue_enqueue_unique(PGconn *conn, const char *queue, const char *unique_key, const char *body,
					   const dbqueue_unique_options *unique, const dbqueue_send_options *options,
					   int64_t *id, dbqueue_error *error)
{
	static const char *const outcomes[] = {[DBQUEUE_SKIPPED] = "skipped",
										   [DBQUEUE_ENQUEUED] = "enqueued",
										   [DBQUEUE_REPLACED] = "replaced",
										   NULL};
	Statement statement = {.function = "enqueue_unique"};

	statement_add(&statement, "queue", queue);
	statement_add(&statement, "unique_key", unique_key);
	statement_add(&statement, "body", body);
	if (unique != NULL)
		add_unique_options(&statement, unique);

	PGresult *result = run_with_options(conn, &statement, options, error);

	if (result == NULL)
		return -1;

	int outcome = answer_choose(PQgetvalue(result, 0, 1), outcomes, error);

	store_ids(result, id);
	PQclear(result);
	return outcome;
}

/* Outside a transaction the setting would end with its own statement, and nobody would be told. */
int
dbqueue_set_headers(PGconn *conn, const char *headers, dbqueue_error *error)
{
	if (PQtransactionStatus(conn) == PQTRANS_IDLE)
		return error_set(error, "25P01", "headers can be set only in a transaction");

	PGresult *result =
		statement_run_text(conn, "SELECT pg_catalog.set_config('dbqueue.headers', $1, true)", 1,
						   headers != NULL ? headers : "", error);
	int status = result != NULL ? 0 : -1;

	PQclear(result);
	return status;
}
