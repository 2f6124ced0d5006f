/* Shows or runs a form's calls, which come as a JSON array and share one transaction. */
#include <stdlib.h>

#include "console/routes/database.h"
#include "console/routes/routes.h"
#include "console/routes/form_call.h"

/* Returns the request's array of calls, or NULL with the refusal. */
static json_t *
calls_of(const Request *request, Reply *refusal)
{
	json_error_t error;
	json_t *calls = json_loadb(request->body, request->size, JSON_REJECT_DUPLICATES, &error);

	if (json_is_array(calls))
		return calls;
	*refusal = reply_error(MHD_HTTP_BAD_REQUEST, "22023",
						   calls == NULL ? error.text : "the request must be an array of calls");
	json_decref(calls);
	return NULL;
}

/* Checks every call. Returns an array with the SQL of each, or NULL with the refusal. */
static json_t *
preview_of(json_t *calls, Reply *refusal)
{
	json_t *preview = must(json_array());
	dbqueue_error error;
	int status = 0;

	for (size_t i = 0; status == 0 && i < json_array_size(calls); i++)
	{
		char *sql;
		size_t size;
		FILE *out = text_open(&sql, &size);

		status = form_call_print(json_array_get(calls, i), out, &error);
		text_close(out);
		json_array_append_new(preview, must(json_string(sql)));
		free(sql);
	}
	if (status == 0)
		return preview;
	*refusal = reply_error(MHD_HTTP_BAD_REQUEST, error.sqlstate, error.message);
	json_decref(preview);
	return NULL;
}

Reply
route_preview(const Request *request)
{
	Reply refusal = {0};
	json_t *calls = calls_of(request, &refusal);
	json_t *preview = calls != NULL ? preview_of(calls, &refusal) : NULL;

	json_decref(calls);
	return preview != NULL ? reply_json(MHD_HTTP_OK, preview) : refusal;
}

/* Every value stays text, so that no number is rounded. */
static json_t *
rows_of(const PGresult *result)
{
	json_t *rows = must(json_array());

	for (int row = 0; row < PQntuples(result); row++)
	{
		json_t *object = must(json_object());

		for (int column = 0; column < PQnfields(result); column++)
			json_object_set_new(object, PQfname(result, column),
								PQgetisnull(result, row, column)
									? json_null()
									: must(json_string(PQgetvalue(result, row, column))));
		json_array_append_new(rows, object);
	}
	return rows;
}

static bool
has_succeeded(const PGresult *result)
{
	return PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK;
}

/* Commits, and answers with the rows of the last call. */
static Reply
commit(PGconn *connection, const PGresult *last)
{
	Reply reply = reply_json(MHD_HTTP_OK, rows_of(last));
	PGresult *result = PQexec(connection, "COMMIT");

	if (!has_succeeded(result))
	{
		free(reply.body);
		reply =
			PQstatus(connection) == CONNECTION_OK
				? reply_database_error(result)
				: reply_error(
					  MHD_HTTP_SERVICE_UNAVAILABLE, "08007",
					  "the connection was lost during the commit; see whether the change was made before repeating it");
	}
	PQclear(result);
	return reply;
}

/* Runs the calls and commits. At the first failure it stops, and the caller rolls back. */
static Reply
run_calls(PGconn *connection, json_t *calls)
{
	PGresult *result = NULL;
	dbqueue_error error;
	Reply reply = {0};

	for (size_t i = 0; reply.status == 0 && i < json_array_size(calls); i++)
	{
		json_t *call = json_array_get(calls, i);

		PQclear(result);
		result = form_call_run(call, connection);
		if (!has_succeeded(result))
			reply = reply_database_error(result);
		else if (form_call_check_outcome(call, result, &error) < 0)
			reply = reply_error(MHD_HTTP_BAD_REQUEST, error.sqlstate, error.message);
	}
	if (reply.status == 0)
		reply = commit(connection, result);
	PQclear(result);
	return reply;
}

static Reply
run_in_transaction(json_t *calls)
{
	PGresult *failure;
	PGconn *connection = database_take("BEGIN ISOLATION LEVEL READ COMMITTED;"
									   "SET LOCAL lock_timeout = '10s'",
									   &failure);
	Reply reply = connection != NULL ? run_calls(connection, calls) : reply_database_error(failure);

	if (connection != NULL)
		database_give_back(connection);
	PQclear(failure);
	return reply;
}

/* No call runs unless all of them are acceptable. */
Reply
route_run(const Request *request)
{
	Reply reply = {0};
	json_t *calls = calls_of(request, &reply);
	json_t *preview = calls != NULL ? preview_of(calls, &reply) : NULL;

	if (preview != NULL)
		reply = run_in_transaction(calls);
	json_decref(preview);
	json_decref(calls);
	return reply;
}
