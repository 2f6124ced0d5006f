/* Reads the results of calls; see answer.h. */
#include <stdlib.h>
#include <string.h>

#include "client/decode.h"
#include "client/error.h"
#include "client/sql/answer.h"

int
answer_nothing(const Statement *statement, PGconn *conn, dbqueue_error *error)
{
	PGresult *result = statement_run(statement, conn, error);
	int status = result != NULL ? 0 : -1;

	PQclear(result);
	return status;
}

int
answer_boolean(const Statement *statement, PGconn *conn, dbqueue_error *error)
{
	PGresult *result = statement_run(statement, conn, error);
	int value = result != NULL ? strcmp(PQgetvalue(result, 0, 0), "t") == 0 : -1;

	PQclear(result);
	return value;
}

int64_t
answer_number(const Statement *statement, PGconn *conn, dbqueue_error *error)
{
	PGresult *result = statement_run(statement, conn, error);
	int64_t value = result != NULL ? strtoll(PQgetvalue(result, 0, 0), NULL, 10) : -1;

	PQclear(result);
	return value;
}

int
answer_messages(Statement *statement, PGconn *conn, dbqueue_messages *messages,
				dbqueue_error *error)
{
	*messages = (dbqueue_messages){0};
	statement->columns = MESSAGE_AS_JSON;

	PGresult *result = statement_run(statement, conn, error);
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
answer_choose(const char *word, const char *const *choices, dbqueue_error *error)
{
	for (int i = 0; choices[i] != NULL; i++)
	{
		if (strcmp(word, choices[i]) == 0)
			return i;
	}
	return error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
					 "the server gave the unknown outcome \"%s\"", word);
}
