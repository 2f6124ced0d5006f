#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/error.h"
#include "client/sql/statement.h"

#define MAX_NAME_BYTES 63

/* Enough for the longest names, and the most arguments. */
#define QUERY_BYTES (256 + STATEMENT_MAX_ARGUMENTS * (MAX_NAME_BYTES + 16))

void
statement_add(Statement *statement, const char *name, const char *value)
{
	if (statement->count < STATEMENT_MAX_ARGUMENTS)
	{
		statement->names[statement->count] = name;
		statement->values[statement->count] = value;
	}
	statement->count++;
}

void
statement_add_all(Statement *statement, const dbqueue_argument *arguments)
{
	for (; arguments != NULL && arguments->name != NULL; arguments++)
		statement_add(statement, arguments->name, arguments->value);
}

static void
add_number(Statement *statement, const char *name, int64_t value, const char *unit)
{
	char *text = statement->numbers[statement->count % STATEMENT_MAX_ARGUMENTS];

	snprintf(text, sizeof(statement->numbers[0]), "%" PRId64 "%s", value, unit);
	statement_add(statement, name, text);
}

void
statement_add_integer(Statement *statement, const char *name, int64_t value)
{
	add_number(statement, name, value, "");
}

void
statement_add_interval(Statement *statement, const char *name, int64_t milliseconds)
{
	add_number(statement, name, milliseconds, " ms");
}

static bool
is_sql_name(const char *name, dbqueue_error *error)
{
	size_t length = name != NULL ? strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") : 0;

	if (length > 0 && length <= MAX_NAME_BYTES && name[length] == '\0')
		return true;
	error_set(error, "42602", "\"%s\" is not the name of a function, view or argument of dbqueue",
			  name != NULL ? name : "");
	return false;
}

static PGresult *
execute(PGconn *conn, const char *query, int count, const char *const *values, dbqueue_error *error)
{
	if (PQstatus(conn) != CONNECTION_OK)
	{
		error_set(error, SQLSTATE_CONNECTION_FAILURE, "no connection to the server");
		return NULL;
	}
	if (strcmp(pg_encoding_to_char(PQclientEncoding(conn)), "UTF8") != 0)
	{
		error_set(error, SQLSTATE_INVALID_PARAMETER, "the connection's encoding is not UTF8");
		error_add_hint(error, "Connect with client_encoding=UTF8.");
		return NULL;
	}

	PGresult *result = PQexecParams(conn, query, count, NULL, values, NULL, NULL, 0);

	if (PQresultStatus(result) == PGRES_TUPLES_OK)
		return result;
	error_from_result(error, conn, result);
	PQclear(result);
	return NULL;
}

PGresult *
statement_run(const Statement *statement, PGconn *conn, dbqueue_error *error)
{
	char query[QUERY_BYTES];

	if (statement->count > STATEMENT_MAX_ARGUMENTS)
	{
		error_set(error, "54023", "a call takes at most %d arguments", STATEMENT_MAX_ARGUMENTS);
		return NULL;
	}
	if (!is_sql_name(statement->function, error))
		return NULL;

	int length =
		snprintf(query, sizeof(query), "SELECT %s FROM dbqueue.\"%s\"(",
				 statement->columns != NULL ? statement->columns : "*", statement->function);

	for (int i = 0; i < statement->count; i++)
	{
		if (!is_sql_name(statement->names[i], error))
			return NULL;
		length += snprintf(query + length, sizeof(query) - length, "%s\"%s\" => $%d",
						   i > 0 ? ", " : "", statement->names[i], i + 1);
	}
	snprintf(query + length, sizeof(query) - length, ")%s", statement->columns != NULL ? " r" : "");
	return execute(conn, query, statement->count, statement->values, error);
}

PGresult *
dbqueue_view(PGconn *conn, const char *view, dbqueue_error *error)
{
	char query[QUERY_BYTES];

	if (!is_sql_name(view, error))
		return NULL;
	snprintf(query, sizeof(query), "SELECT * FROM dbqueue.\"%s\"", view);
	return execute(conn, query, 0, NULL, error);
}
