/* dbqueue status: tables on a terminal, and JSON Lines elsewhere. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/database.h"
#include "cli/output.h"
#include "cli/report.h"
#include "client/error.h"

#define MAX_COLUMNS 8
#define DEFAULT_WAIT_MS 5000
#define LONGEST_WAIT_MS 86400000

/* Each has a query for its table and one for its JSON, which has all the view's columns. */
typedef struct Section
{
	const char *title; /* NULL ends a list */
	const char *table;
	const char *json;
} Section;

#define VIEW(title, view, columns) \
	{ \
		title, "SELECT " columns " FROM dbqueue." view, \
			"SELECT pg_catalog.row_to_json(r), pg_catalog.to_jsonb(r) ->> 'severity' AS severity" \
			" FROM (SELECT '" view "' AS view, * FROM dbqueue." view ") r" \
	}

static const Section local_sections[] = {
	VIEW("Queues", "queues",
		 "name, role, layout, CASE WHEN name IN (SELECT name FROM dbqueue.queue_options"
		 " WHERE estimated) THEN '~' ELSE '' END || ready AS ready, delayed, leased, oldest_age"),
	VIEW("Services", "services", "name, kind, source, target, state, backlog, delivered"),
	VIEW("QTMs", "qtms", "name, instance, pid, state"),
	VIEW("Problems", "health", "severity, entity, problem, remedy"),
	{NULL},
};

/* The sites are asked once, and every section reads that answer as its $1. */
#define SURVEY "SELECT jsonb_agg(s) FROM dbqueue._survey_domain($1::interval) s"
#define SOURCES \
	" FROM jsonb_to_recordset($1) s (data_source text, state text, problems jsonb, queues jsonb," \
	" services jsonb, qtms jsonb)"

/* The rows that the data sources gave for a view, as "r". The JSON is joined by hand, to start with
 * "view". */
#define REPORTED(title, view, rows, columns, order) \
	{ \
		title, \
			"SELECT s.data_source, " columns SOURCES ", jsonb_array_elements(s." rows ") r" order, \
			"SELECT (SELECT ('{' || string_agg(to_json(key)::text || ':' || value::text, ',') || '}') FROM (" \
			" VALUES ('view', to_jsonb('" view \
			"'::text)), ('data_source', to_jsonb(s.data_source))" \
			" UNION ALL SELECT * FROM jsonb_each(r - 'data_source')) member (key, value))," \
			" r ->> 'severity' AS severity" SOURCES ", jsonb_array_elements(s." rows ") r" order \
	}
#define FIELD(name) "r ->> '" name "' AS " name

/* clang-format off */
static const Section domain_sections[] = {
	{"Data sources", "SELECT data_source, state" SOURCES,
	 "SELECT row_to_json(r) FROM (SELECT 'data_sources' AS view, data_source, state" SOURCES ") r"},
	REPORTED("Queues", "queues", "queues",
			 FIELD("name") "," FIELD("role") "," FIELD("layout") "," FIELD("ready") ","
			 FIELD("delayed") "," FIELD("leased") "," FIELD("oldest_age"), ""),
	REPORTED("Services", "services", "services",
			 FIELD("name") "," FIELD("kind") "," FIELD("source") "," FIELD("target") ","
			 FIELD("state") "," FIELD("backlog") "," FIELD("delivered"), ""),
	REPORTED("QTMs", "qtms", "qtms",
			 FIELD("name") "," FIELD("instance") "," FIELD("pid") "," FIELD("state"), ""),
	REPORTED("Problems", "domain_health", "problems",
			 FIELD("severity") "," FIELD("entity") "," FIELD("problem") "," FIELD("remedy"),
			 " ORDER BY r ->> 'severity', s.data_source, r ->> 'entity', r ->> 'problem'"),
	{NULL},
};
/* clang-format on */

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

/* `parameter` is the query's $1, or NULL if it has none. */
static PGresult *
select_rows(PGconn *conn, const char *query, const char *parameter, int *status)
{
	PGresult *result =
		PQexecParams(conn, query, parameter != NULL, NULL, &parameter, NULL, NULL, 0);
	dbqueue_error error;

	if (PQresultStatus(result) != PGRES_TUPLES_OK)
	{
		error_from_result(&error, conn, result);
		*status = report_error(NULL, &error);
	}
	return result;
}

/* The check judges the rows that are printed, so the two cannot disagree. */
static bool
fails_check(const Options *options, const PGresult *result)
{
	int column = PQfnumber(result, "severity");

	for (int row = 0; options->checks_health && column >= 0 && row < PQntuples(result); row++)
	{
		if (!PQgetisnull(result, row, column) &&
			(!options->ignores_warnings || strcmp(PQgetvalue(result, row, column), "warning") != 0))
			return true;
	}
	return false;
}

static int
print_sections(PGconn *conn, const Options *options, const Section *sections, const char *survey)
{
	bool as_json = options->wants_json || !isatty(STDOUT_FILENO);
	bool is_unhealthy = false;
	int status = EXIT_OK;

	for (const Section *section = sections; status == EXIT_OK && section->title != NULL; section++)
	{
		PGresult *result =
			select_rows(conn, as_json ? section->json : section->table, survey, &status);

		if (status == EXIT_OK && !as_json)
			print_table(section->title, result);
		for (int row = 0; status == EXIT_OK && as_json && row < PQntuples(result); row++)
			status = output_line(PQgetvalue(result, row, 0));
		is_unhealthy |= fails_check(options, result);
		PQclear(result);
	}
	if (status == EXIT_OK)
		status = output_flush();
	return status == EXIT_OK && is_unhealthy ? EXIT_UNHEALTHY : status;
}

/* Refuses a database that cannot ask its sites, and points out one that has none to ask. */
static int
check_catalog(PGconn *conn)
{
	int status = database_execute(conn, "SET search_path = pg_catalog, pg_temp");

	if (status != EXIT_OK)
		return status;

	PGresult *result = select_rows(conn,
								   "SELECT to_regproc('dbqueue.domain_health') IS NOT NULL,"
								   " (SELECT domain FROM dbqueue._site WHERE NOT is_catalog)",
								   NULL, &status);

	if (status == EXIT_OK && PQgetvalue(result, 0, 0)[0] != 't')
	{
		report("--domain needs a newer extension; run ALTER EXTENSION dbqueue UPDATE");
		status = EXIT_FAILED;
	}
	else if (status == EXIT_OK && !PQgetisnull(result, 0, 1))
		report("only this site is shown; for all of domain \"%s\", connect to its catalog",
			   PQgetvalue(result, 0, 1));
	PQclear(result);
	return status;
}

static int
print_domain(PGconn *conn, const Options *options)
{
	int status = check_catalog(conn);
	char wait[32];

	if (status != EXIT_OK)
		return status;
	snprintf(wait, sizeof(wait), "%" PRId64 " ms",
			 options->has_wait ? options->wait_ms : DEFAULT_WAIT_MS);

	PGresult *survey = select_rows(conn, SURVEY, wait, &status);

	if (status == EXIT_OK)
		status = print_sections(conn, options, domain_sections, PQgetvalue(survey, 0, 0));
	PQclear(survey);
	return status;
}

int
run_status(const Options *options)
{
	if (options->has_wait && !options->covers_domain)
		report_usage("status takes --wait only with --domain");
	if (options->has_wait && (options->wait_ms == 0 || options->wait_ms > LONGEST_WAIT_MS))
		report_usage("status takes a --wait from 0.001 to %d seconds", LONGEST_WAIT_MS / 1000);

	PGconn *conn = database_connect(options, NULL);

	return database_finish(conn, options->covers_domain
									 ? print_domain(conn, options)
									 : print_sections(conn, options, local_sections, NULL));
}
