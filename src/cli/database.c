/* Connects and commits, and tells the user what became of the work after a signal or a failure. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/database.h"
#include "cli/grace.h"
#include "cli/report.h"
#include "client/error.h"

static PGcancel *cancel;
static const char *undone_text;
static volatile sig_atomic_t is_committing;
static volatile sig_atomic_t caught_signal;

static PGconn *
try_connecting(const Options *options, const char *password)
{
	/*
	 * dbname may hold a connection string. That overrides the keys before it, but not those after.
	 */
	const char *keys[] = {"host",
						  "port",
						  "user",
						  "fallback_application_name",
						  "password",
						  "dbname",
						  "client_encoding",
						  NULL};
	const char *values[] = {options->host, options->port, options->username,
							"dbqueue",	   password,	  options->dbname,
							"UTF8",		   NULL};
	PGconn *conn = PQconnectdbParams(keys, values, true);

	if (conn == NULL)
	{
		report("out of memory");
		exit(EXIT_FAILED);
	}
	return conn;
}

/* Without a terminal, getpass would take the password from the messages on standard input. */
static bool
has_terminal(void)
{
	int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);

	return terminal >= 0 && close(terminal) == 0;
}

static PGconn *
connect_with_prompt(const Options *options)
{
	PGconn *conn = try_connecting(options, NULL);

	if (PQstatus(conn) == CONNECTION_OK || !PQconnectionNeedsPassword(conn) ||
		options->never_prompts || !has_terminal())
		return conn;
	PQfinish(conn);
	return try_connecting(options, getpass("Password: "));
}

static _Noreturn void
report_no_connection(PGconn *conn)
{
	const char *message = PQerrorMessage(conn);

	report("%.*s", (int) strlen(message) - 1, message);
	PQfinish(conn);
	exit(EXIT_NO_CONNECTION);
}

static void
say_what_is_undone(void)
{
	if (undone_text == NULL)
		return;
	report_in_handler("\ndbqueue: interrupted; ");
	report_in_handler(is_committing ? "the commit may or may not have happened" : undone_text);
	report_in_handler("\n");
}

/*
 * Cancels the query and exits. During a commit, the first signal does not exit: only the server
 * knows whether the commit was cancelled in time, so the command waits for its answer.
 */
static void
on_signal(int number)
{
	char unused[256];
	bool is_repeated = caught_signal != 0;

	caught_signal = number;
	if (!is_repeated)
	{
		grace_begin(number, say_what_is_undone);

		/* libpq documents PQcancel as safe in a signal handler. It waits for the server. */
		(void) PQcancel(cancel, unused, sizeof(unused)); /* NOLINT(bugprone-signal-handler) */
		if (is_committing)
			return;
	}
	say_what_is_undone();
	_exit(128 + number);
}

PGconn *
database_connect(const Options *options, const char *undone)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NODEFER};
	PGconn *conn = connect_with_prompt(options);

	if (PQstatus(conn) != CONNECTION_OK)
		report_no_connection(conn);
	undone_text = undone;
	cancel = PQgetCancel(conn);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	return conn;
}

static void
write_parameter(FILE *stream, const PQconninfoOption *parameter)
{
	fprintf(stream, "%s='", parameter->keyword);
	for (const char *at = parameter->val; *at != '\0'; at++)
	{
		if (*at == '\'' || *at == '\\')
			fputc('\\', stream);
		fputc(*at, stream);
	}
	fputs("' ", stream);
}

char *
database_conninfo(const Options *options)
{
	PGconn *conn = connect_with_prompt(options);
	char *conninfo = NULL;
	size_t size;

	if (PQstatus(conn) != CONNECTION_OK)
		report_no_connection(conn);

	PQconninfoOption *parameters = PQconninfo(conn);
	FILE *stream = open_memstream(&conninfo, &size);

	for (PQconninfoOption *at = parameters; stream && at != NULL && at->keyword != NULL; at++)
	{
		if (at->val != NULL)
			write_parameter(stream, at);
	}
	if (stream == NULL || fclose(stream) != 0 || parameters == NULL)
	{
		report("out of memory");
		exit(EXIT_FAILED);
	}
	PQconninfoFree(parameters);
	PQfinish(conn);
	return conninfo;
}

int
database_execute(PGconn *conn, const char *command)
{
	PGresult *result = PQexec(conn, command);
	dbqueue_error error;
	int status = EXIT_OK;

	if (PQresultStatus(result) != PGRES_COMMAND_OK)
	{
		error_from_result(&error, conn, result);
		status = report_error(NULL, &error);
	}
	PQclear(result);
	return status;
}

/* At a stricter isolation level, a waiting dequeue could not see a message that arrives. */
int
database_begin(PGconn *conn)
{
	return database_execute(conn, "BEGIN ISOLATION LEVEL READ COMMITTED");
}

int
database_commit(PGconn *conn)
{
	report_progress_now("committing");
	is_committing = true;

	int status = database_execute(conn, "COMMIT");

	report_progress_end();
	return status != EXIT_OK && caught_signal != 0 ? 128 + caught_signal : status;
}

int
database_finish(PGconn *conn, int status)
{
	if (status != EXIT_OK && is_committing && PQstatus(conn) != CONNECTION_OK)
		report("the commit may or may not have happened");
	else if (status != EXIT_OK && undone_text != NULL)
		report("%s", undone_text);
	PQfinish(conn);
	return status;
}
