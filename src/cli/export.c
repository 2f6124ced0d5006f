/* dbqueue export: the statements of dbqueue.definitions(), from one snapshot. */
#include "cli/database.h"
#include "cli/output.h"
#include "cli/report.h"
#include "client/error.h"

static bool
is_ascii(const PGresult *result)
{
	for (int row = 0; row < PQntuples(result); row++)
	{
		for (const char *at = PQgetvalue(result, row, 0); *at != '\0'; at++)
		{
			if ((unsigned char) *at > 127)
				return false;
		}
	}
	return true;
}

static int
print_definitions(PGconn *conn)
{
	PGresult *result = PQexec(conn, "SELECT * FROM dbqueue.definitions()");
	dbqueue_error error;
	int status = EXIT_OK;

	if (PQresultStatus(result) != PGRES_TUPLES_OK)
	{
		error_from_result(&error, conn, result);
		status = report_error(NULL, &error);
	}
	/* In a script, psql would read the file in the encoding of its database. */
	else if (!is_ascii(result))
		status = output_line("SET client_encoding = 'UTF8';");
	for (int row = 0; status == EXIT_OK && row < PQntuples(result); row++)
		status = output_line(PQgetvalue(result, row, 0));
	PQclear(result);
	return status;
}

int
run_export(const Options *options)
{
	PGconn *conn = database_connect(options, NULL);
	int status = database_execute(conn, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");

	if (status == EXIT_OK)
		status = print_definitions(conn);
	if (status == EXIT_OK)
		status = output_sync();
	return database_finish(conn, status);
}
