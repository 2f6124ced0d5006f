/* Finding a built-in query, fitting it to the extension's version, and running it. See query.h. */
#include <stdlib.h>
#include <string.h>

#include "console/routes/assets.h"
#include "console/routes/database.h"
#include "console/routes/query.h"

#define ROUTE_MARK "-- GET "
#define MAX_PARAMETERS 12

#define IS_OLD_SQL \
	"SELECT FROM pg_catalog.pg_extension WHERE extname = 'dbqueue' AND extversion = '0.1.0'"

static bool
starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* Returns the lines that are for this version. The caller frees them. */
static char *
fitted(const char *text, bool is_updated)
{
	char *sql;
	size_t size;
	FILE *out = text_open(&sql, &size);
	bool is_wanted = true;

	for (const char *line = text; *line != '\0';)
	{
		int length = (int) strcspn(line, "\n");

		if (starts_with(line, "\\if :is_updated"))
			is_wanted = is_updated;
		else if (starts_with(line, "\\else"))
			is_wanted = !is_updated;
		else if (starts_with(line, "\\endif"))
			is_wanted = true;
		else if (is_wanted)
			fprintf(out, "%.*s\n", length, line);
		line += length + (line[length] == '\n');
	}
	text_close(out);
	return sql;
}

PGresult *
query_send(PGconn *connection, const char *name, int count, const char *const *parameters)
{
	const Asset *file = query_files;
	bool is_updated = true;

	while (strcmp(file->name, name) != 0)
		file++;
	if (strstr(file->content, "\\if") != NULL)
	{
		PGresult *old = PQexec(connection, IS_OLD_SQL);

		if (PQresultStatus(old) != PGRES_TUPLES_OK)
			return old;
		is_updated = PQntuples(old) == 0;
		PQclear(old);
	}

	char *sql = fitted(file->content, is_updated);
	PGresult *result = PQexecParams(connection, sql, count, NULL, parameters, NULL, NULL, 0);

	free(sql);
	return result;
}

PGresult *
query_read(const char *name, int count, const char *const *parameters)
{
	PGresult *result;
	PGconn *connection = database_take_to_read(&result);

	if (connection != NULL)
	{
		result = query_send(connection, name, count, parameters);
		database_give_back(connection);
	}
	return result;
}

static const Asset *
find_route(const char *path)
{
	for (const Asset *file = query_files; file->name != NULL; file++)
		if (starts_with(file->content, ROUTE_MARK))
		{
			const char *route = file->content + strlen(ROUTE_MARK);

			if (strcspn(route, "?\n") == strlen(path) && starts_with(route, path))
				return file;
		}
	return NULL;
}

bool
query_has_route(const char *path)
{
	return find_route(path) != NULL;
}

/* Looks up the parameters that the file's first line names, and returns how many those are. */
static int
collect_parameters(const Asset *file, const Request *request, const char **parameters)
{
	const char *next = file->content + strcspn(file->content, "?\n");
	int count = 0;

	while (*next != '\n' && count < MAX_PARAMETERS)
	{
		size_t length = strcspn(++next, "&\n");
		char *name = must(strndup(next, length));

		parameters[count++] = request_parameter(request, name);
		free(name);
		next += length;
	}
	return count;
}

static bool
has_failed_with(const PGresult *result, const char *sqlstate)
{
	const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	return code != NULL && strcmp(code, sqlstate) == 0;
}

/* Whether the query has named a view or a function that came after the database's version. */
static bool
needs_update(const PGresult *result)
{
	if (!has_failed_with(result, "42P01") && !has_failed_with(result, "42883"))
		return false;

	PGresult *old = database_read(IS_OLD_SQL, 0, NULL);
	bool is_old = PQntuples(old) > 0;

	PQclear(old);
	return is_old;
}

Reply
query_answer(const char *path, const Request *request)
{
	const Asset *file = find_route(path);
	const char *parameters[MAX_PARAMETERS];
	int count = collect_parameters(file, request, parameters);
	PGresult *result = query_read(file->name, count, parameters);

	if (needs_update(result))
	{
		PQclear(result);
		return reply_error(MHD_HTTP_CONFLICT, "55000",
						   "this needs a newer version of the extension than the database has; "
						   "run ALTER EXTENSION dbqueue UPDATE");
	}

	/* Nothing can have a name that is not valid, so that is one more way of not being found. */
	bool has_invalid_name =
		has_failed_with(result, "22023") &&
		starts_with(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), "invalid queue name");
	Reply reply = reply_json_result(result);

	if (has_invalid_name)
		reply.status = MHD_HTTP_NOT_FOUND;
	return reply;
}
