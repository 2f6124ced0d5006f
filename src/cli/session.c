/* Connects, runs transactions within deadlines, and recovers from failures; see session.h. */
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "cli/session.h"
#include "client/error.h"
#include "client/sql/quote.h"

/* The server counts as silent only after its own timeout should have made it speak. */
#define SILENCE_MS (SESSION_STATEMENT_MS + 5000)

#define FIRST_PAUSE_MS 50
#define LONGEST_PAUSE_MS 1000

#define SQLSTATE_READ_ONLY "25006"

/* All sessions mostly meet the same trouble, which is reported once. */
static pthread_mutex_t trouble_lock = PTHREAD_MUTEX_INITIALIZER;
static dbqueue_error reported_trouble;

/* Whether the user has left it open which of several hosts will do. */
static bool
accepts_any_server(const char *conninfo)
{
	PQconninfoOption *parameters = PQconninfoParse(conninfo, NULL);
	bool is_open = true;

	for (PQconninfoOption *at = parameters; at != NULL && at->keyword != NULL; at++)
	{
		if (strcmp(at->keyword, "target_session_attrs") == 0 && at->val != NULL)
			is_open = strcmp(at->val, "any") == 0;
	}
	PQconninfoFree(parameters);
	return is_open;
}

int
session_connect(Session *session, dbqueue_error *error)
{
	if (session->conn != NULL)
		return 0;

	/* The connection string overrides the keys before it. These find a host that is gone. */
	const char *keys[] = {"connect_timeout",
						  "keepalives_idle",
						  "keepalives_interval",
						  "tcp_user_timeout",
						  "dbname",
						  "target_session_attrs",
						  NULL};
	const char *values[] = {"10",
							"10",
							"5",
							"25000",
							session->conninfo,
							accepts_any_server(session->conninfo) ? "read-write" : NULL,
							NULL};

	session->conn = PQconnectdbParams(keys, values, true);
	if (PQstatus(session->conn) == CONNECTION_OK && PQsetnonblocking(session->conn, true) == 0)
		return 0;
	error_set(error, SQLSTATE_CANNOT_CONNECT, "%s", PQerrorMessage(session->conn));
	session_close(session);
	return -1;
}

void
session_close(Session *session)
{
	PQfinish(session->conn);
	session->conn = NULL;
}

/* Waits until PQgetResult would not block. A negative `silence_ms` waits for as long as it takes.
 */
static int
await_result(Session *session, int silence_ms, dbqueue_error *error)
{
	for (;;)
	{
		int unsent = PQflush(session->conn);

		if (unsent < 0)
			break;
		if (!PQisBusy(session->conn))
			return 0;

		struct pollfd watched[] = {
			{.fd = PQsocket(session->conn), .events = unsent > 0 ? POLLIN | POLLOUT : POLLIN},
			{.fd = silence_ms >= 0 ? session->interrupt : -1, .events = POLLIN}};
		int ready = poll(watched, 2, silence_ms);

		if (ready == 0)
			return error_set(error, SQLSTATE_CONNECTION_FAILURE,
							 "the server did not answer in time");
		if (ready > 0 && watched[1].revents != 0)
			return error_set(error, SQLSTATE_CONNECTION_FAILURE, "interrupted");
		if (!PQconsumeInput(session->conn))
			break;
	}
	return error_set(error, SQLSTATE_CONNECTION_FAILURE, "%s", PQerrorMessage(session->conn));
}

/* The server's own error comes first, and says more than the loss of the connection after it. */
static PGresult *
run(Session *session, const char *sql, int silence_ms, dbqueue_error *error)
{
	PGresult *kept = NULL;
	PGresult *result;
	bool has_failed = false;
	int status =
		PQsendQuery(session->conn, sql) ? 0 : error_from_result(error, session->conn, NULL);

	while (status == 0 &&
		   (status = await_result(session, silence_ms, has_failed ? NULL : error)) == 0 &&
		   (result = PQgetResult(session->conn)) != NULL)
	{
		if (PQresultStatus(result) == PGRES_FATAL_ERROR && !has_failed)
		{
			error_from_result(error, session->conn, result);
			has_failed = true;
		}
		if (kept == NULL || PQresultStatus(result) == PGRES_TUPLES_OK)
		{
			PQclear(kept);
			kept = result;
		}
		else
			PQclear(result);
	}
	if (status < 0 || PQstatus(session->conn) != CONNECTION_OK)
		session_close(session);
	if (!has_failed && status == 0)
		return kept;
	PQclear(kept);
	return NULL;
}

static PGresult *
run_formatted(Session *session, const char *prefix, int silence_ms, dbqueue_error *error,
			  const char *format, va_list arguments)
{
	char *sql = NULL;
	size_t size;
	FILE *out = open_memstream(&sql, &size);
	bool is_written =
		out != NULL && fputs(prefix, out) >= 0 && vfprintf(out, format, arguments) >= 0;
	PGresult *result = NULL;

	if (out != NULL && fclose(out) == 0 && is_written)
		result = run(session, sql, silence_ms, error);
	else
		error_no_memory(error);
	free(sql);
	return result;
}

/*
 * A role's own timeouts must not cut a wait short. The idle timeout frees the messages of a worker
 * that vanishes before its commit.
 */
PGresult *
session_begin(Session *session, int wait_ms, dbqueue_error *error, const char *format, ...)
{
	char prefix[256];
	va_list arguments;

	if (session_connect(session, error) < 0)
		return NULL;
	snprintf(prefix, sizeof(prefix),
			 "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = %d; "
			 "SET LOCAL idle_in_transaction_session_timeout = %d; %s",
			 wait_ms + SESSION_STATEMENT_MS, SILENCE_MS,
			 PQserverVersion(session->conn) >= 170000 ? "SET LOCAL transaction_timeout = 0; " : "");
	va_start(arguments, format);

	PGresult *result =
		run_formatted(session, prefix, wait_ms + SILENCE_MS, error, format, arguments);

	va_end(arguments);
	return result;
}

PGresult *
session_continue(Session *session, dbqueue_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	PGresult *result = run_formatted(session, "", SILENCE_MS, error, format, arguments);

	va_end(arguments);
	return result;
}

int
session_commit(Session *session, dbqueue_error *error)
{
	PGresult *result = run(session, "COMMIT", -1, error);
	int status = result != NULL ? 0 : -1;

	PQclear(result);
	return status;
}

void
session_roll_back(Session *session)
{
	if (session->conn != NULL && PQtransactionStatus(session->conn) != PQTRANS_IDLE)
		PQclear(run(session, "ROLLBACK", SILENCE_MS, NULL));
}

bool
session_may_recover(const Session *session, const dbqueue_error *error)
{
	static const char *const classes[] = {"08", "25", "40", "53", "55", "57", "58"};

	for (size_t i = 0; i < sizeof(classes) / sizeof(classes[0]); i++)
	{
		if (strncmp(error->sqlstate, classes[i], 2) == 0)
			return true;
	}
	return session->conn == NULL;
}

void
session_recover(Session *session, const dbqueue_error *error)
{
	/* After a failover, a pooler may still lead to the old primary. */
	if (strcmp(error->sqlstate, SQLSTATE_READ_ONLY) == 0)
		session_close(session);

	pthread_mutex_lock(&trouble_lock);
	if (strcmp(reported_trouble.message, error->message) != 0)
		report("retrying: %.*s", (int) strcspn(error->message, "\n"), error->message);
	reported_trouble = *error;
	pthread_mutex_unlock(&trouble_lock);

	session->pause_ms = session->pause_ms == 0 ? FIRST_PAUSE_MS : 2 * session->pause_ms;
	if (session->pause_ms > LONGEST_PAUSE_MS)
		session->pause_ms = LONGEST_PAUSE_MS;
	(void) poll(&(struct pollfd){.fd = session->interrupt, .events = POLLIN}, 1, session->pause_ms);
}

void
session_note_success(Session *session)
{
	if (session->pause_ms == 0)
		return;
	session->pause_ms = 0;
	pthread_mutex_lock(&trouble_lock);
	if (reported_trouble.message[0] != '\0')
		report("the database answers again");
	reported_trouble.message[0] = '\0';
	pthread_mutex_unlock(&trouble_lock);
}

char *
session_quote(const char *text)
{
	char *constant = NULL;
	size_t size;
	FILE *out = open_memstream(&constant, &size);

	if (out != NULL)
		quote_text(out, text);
	if (out == NULL || fclose(out) != 0)
	{
		report("out of memory");
		exit(EXIT_FAILURE);
	}
	return constant;
}
