/* PostgreSQL takes no parameters in these commands, so their values are quoted. */
#include <stdlib.h>
#include <string.h>

#include "client/error.h"
#include "client/sql/quote.h"
#include "console/actions/server_command.h"
#include "console/routes/reply.h"

typedef struct ServerCommand
{
	const char *function;
	const char *before_server;
	const char *after_server;
} ServerCommand;

static const ServerCommand commands[] = {
	{"create_server", "CREATE SERVER ", " FOREIGN DATA WRAPPER dbqueue"},
	{"alter_server", "ALTER SERVER ", ""},
	{"drop_server", "DROP SERVER ", " CASCADE"},
	{"create_user_mapping", "CREATE USER MAPPING FOR CURRENT_USER SERVER ", ""},
	{"alter_user_mapping", "ALTER USER MAPPING FOR CURRENT_USER SERVER ", ""}};

static const ServerCommand *
find_command(const char *function)
{
	for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
		if (strcmp(function, commands[i].function) == 0)
			return &commands[i];
	return NULL;
}

bool
server_command_exists(const char *function)
{
	return find_command(function) != NULL;
}

static void
write_option(FILE *out, const char *name, const char *value, bool hides_password)
{
	static const char *const verbs[][2] = {{"add_", "ADD "}, {"set_", "SET "}, {"drop_", "DROP "}};
	const char *verb = "";

	for (size_t i = 0; *verb == '\0' && i < sizeof verbs / sizeof *verbs; i++)
		if (strncmp(name, verbs[i][0], strlen(verbs[i][0])) == 0)
		{
			name += strlen(verbs[i][0]);
			verb = verbs[i][1];
		}
	fprintf(out, "%s%s", verb, name);
	if (strcmp(verb, "DROP ") == 0)
		return;
	fputc(' ', out);
	quote_text(out, hides_password && strstr(name, "password") != NULL ? "********" : value);
}

static int
write_command(FILE *out, const char *function, json_t *arguments, bool hides_password,
			  dbqueue_error *error)
{
	const ServerCommand *command = find_command(function);
	const char *server = json_string_value(json_object_get(arguments, "server"));
	bool has_options = false;
	const char *name;
	json_t *value;

	if (server == NULL)
		return error_set(error, SQLSTATE_INVALID_PARAMETER,
						 "the argument \"server\" must be a string");
	fputs(command->before_server, out);
	quote_name(out, server);
	fputs(command->after_server, out);
	json_object_foreach(arguments, name, value)
	{
		if (*name == '\0' || name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")] != '\0' ||
			!json_is_string(value))
			return error_set(error, SQLSTATE_INVALID_PARAMETER,
							 "an option must have a plain name, and a string for its value");
		if (strcmp(name, "server") == 0)
			continue;
		fputs(has_options ? ", " : "\n    OPTIONS (", out);
		write_option(out, name, json_string_value(value), hides_password);
		has_options = true;
	}
	fputs(has_options ? ");" : ";", out);
	return 0;
}

int
server_command_print(const char *function, json_t *arguments, FILE *out, dbqueue_error *error)
{
	return write_command(out, function, arguments, true, error);
}

PGresult *
server_command_run(const char *function, json_t *arguments, PGconn *connection)
{
	char *sql;
	size_t size;
	FILE *out = text_open(&sql, &size);
	int status = write_command(out, function, arguments, false, NULL);

	text_close(out);

	/* Unlike PQexec, this runs a single command at most. */
	PGresult *result =
		status == 0 ? PQexecParams(connection, sql, 0, NULL, NULL, NULL, NULL, 0) : NULL;

	free(sql);
	return result;
}
