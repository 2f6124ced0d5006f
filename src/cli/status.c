/* dbqueue status: tables on a terminal, and JSON Lines elsewhere. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/database.h"
#include "cli/output.h"
#include "cli/report.h"
#include "client/error.h"

#define MAX_COLUMNS 8

/* The views that are shown. A table has only the columns listed here, and JSON has them all. */
static const struct
{
	const char *view;
	const char *title;
	const char *columns;
} sections[] = {
	{"queues", "Queues",
	 "name, role, layout, CASE WHEN name IN (SELECT name FROM dbqueue.queue_options WHERE estimated)"
	 "  THEN '~' ELSE '' END || ready AS ready, delayed, leased, oldest_age"},
	{"services", "Services", "name, kind, source, target, state, backlog, delivered"},
	{"qtms", "QTMs", "name, instance, pid, state"},
	{"health", "Problems", "severity, entity, problem, remedy"},
};

/*
 * Returns the text's width on the screen, and prints it if asked. Control characters become spaces.
 */
static int
put_text(const char *text, bool prints)
{
	int utf8 = pg_char_to_encoding("UTF8");
	int width = 0;

	for (int length; *text != '\0'; text += length)
	{
		int cells = PQdsplen(text, utf8);

		length = PQmblen(text, utf8);
		width += cells < 0 ? 1 : cells;
		if (prints)
			printf("%.*s", cells < 0 ? 1 : length, cells < 0 ? " " : text);
	}
	return width;
}

/* Row -1 is the heading. */
static const char *
cell(const PGresult *result, int row, int column)
{
	return row < 0 ? PQfname(result, column) : PQgetvalue(result, row, column);
}

static void
print_table(const char *title, const PGresult *result)
{
	int widths[MAX_COLUMNS] = {0};
	int columns = PQnfields(result) < MAX_COLUMNS ? PQnfields(result) : MAX_COLUMNS;

	printf("%s:%s\n", title, PQntuples(result) == 0 ? " none" : "");
	if (PQntuples(result) == 0)
		return;
	for (int row = -1; row < PQntuples(result); row++)
	{
		for (int column = 0; column < columns; column++)
		{
			int width = put_text(cell(result, row, column), false);

			if (width > widths[column])
				widths[column] = width;
		}
	}
	for (int row = -1; row < PQntuples(result); row++)
	{
		for (int column = 0, padding = 0; column < columns; column++)
		{
			printf("%*s", padding + 2, "");
			padding = widths[column] - put_text(cell(result, row, column), true);
		}
		putchar('\n');
	}
	putchar('\n');
}

static PGresult *
select_rows(PGconn *conn, const char *query, int *status)
{
	PGresult *result = PQexec(conn, query);
	dbqueue_error error;

	if (PQresultStatus(result) != PGRES_TUPLES_OK)
	{
		error_from_result(&error, conn, result);
		*status = report_error(NULL, &error);
	}
	return result;
}

static int
print_section(PGconn *conn, size_t index, bool as_json)
{
	const char *view = sections[index].view;
	int status = EXIT_OK;
	char query[512];

	if (as_json)
		snprintf(query, sizeof(query),
				 "SELECT pg_catalog.row_to_json(r) FROM (SELECT '%s' AS view, * FROM dbqueue.%s) r",
				 view, view);
	else
		snprintf(query, sizeof(query), "SELECT %s FROM dbqueue.%s", sections[index].columns, view);

	PGresult *result = select_rows(conn, query, &status);

	if (status == EXIT_OK && !as_json)
		print_table(sections[index].title, result);
	for (int row = 0; status == EXIT_OK && as_json && row < PQntuples(result); row++)
		status = output_line(PQgetvalue(result, row, 0));
	PQclear(result);
	return status;
}

int
run_status(const Options *options)
{
	PGconn *conn = database_connect(options, NULL);
	bool as_json = options->wants_json || !isatty(STDOUT_FILENO);
	int status = EXIT_OK;

	for (size_t i = 0; status == EXIT_OK && i < sizeof(sections) / sizeof(sections[0]); i++)
		status = print_section(conn, i, as_json);
	if (status == EXIT_OK)
		status = output_flush();
	if (status == EXIT_OK && options->checks_health)
	{
		PGresult *problems = select_rows(conn, "SELECT FROM dbqueue.health", &status);

		if (PQntuples(problems) > 0)
			status = EXIT_UNHEALTHY;
		PQclear(problems);
	}
	return database_finish(conn, status);
}
