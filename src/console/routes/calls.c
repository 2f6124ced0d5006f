/* Shows or runs a form's calls, which come as a JSON array and share one transaction. */
#include <stdlib.h>

#include "console/routes/database.h"
#include "console/routes/routes.h"
#include "console/routes/form_call.h"

/* Returns an array of statements, or NULL with the refusal. */
static json_t *
statements_of(const Request *request, bool is_for_display, Reply *refusal)
{
	json_error_t error;
	json_t *calls = json_loadb(request->body, request->size, JSON_REJECT_DUPLICATES, &error);
	json_t *statements = must(json_array());
	const char *problem = NULL;

	if (!json_is_array(calls))
		problem = calls == NULL ? error.text : "the request must be an array of calls";
	for (size_t i = 0; problem == NULL && i < json_array_size(calls); i++)
	{
		char *sql;
		size_t size;
		FILE *out = text_open(&sql, &size);

		problem = sql_statement(out, json_array_get(calls, i), is_for_display);
		text_close(out);
		json_array_append_new(statements, must(json_string(sql)));
		free(sql);
	}
	json_decref(calls);
	if (problem == NULL)
		return statements;
	*refusal = reply_error(MHD_HTTP_BAD_REQUEST, "22023", problem);
	json_decref(statements);
	return NULL;
}

Reply
route_preview(const Request *request)
{
	Reply refusal = {0};
	json_t *statements = statements_of(request, true, &refusal);

	return statements == NULL ? refusal : reply_json(MHD_HTTP_OK, statements);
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

/* Answers with the rows of the last call. */
Reply
route_run(const Request *request)
{
	Reply reply = {0};
	json_t *statements = statements_of(request, false, &reply);
	PGresult *result;

	if (statements == NULL)
		return reply;

	PGconn *connection = database_take("BEGIN ISOLATION LEVEL READ COMMITTED;"
									   "SET LOCAL lock_timeout = '10s'",
									   &result);
	bool is_well = connection != NULL;

	for (size_t i = 0; is_well && i < json_array_size(statements); i++)
	{
		PQclear(result);
		result = PQexecParams(connection, json_string_value(json_array_get(statements, i)), 0, NULL,
							  NULL, NULL, NULL, 0);
		is_well = has_succeeded(result);
	}
	reply = is_well ? commit(connection, result) : reply_database_error(result);
	if (connection != NULL)
		database_give_back(connection);
	PQclear(result);
	json_decref(statements);
	return reply;
}
