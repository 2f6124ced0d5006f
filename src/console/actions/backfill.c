/* Starting and stopping backfills. See backfill.h. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "client/error.h"
#include "client/sql/quote.h"
#include "console/actions/actions.h"
#include "console/actions/backfill.h"
#include "console/routes/database.h"

/* A refusal comes at once, and the form waits this long for one. */
#define REFUSAL_MS 500

typedef struct Backfill
{
	json_t *report;
	PGconn *connection;
	struct Backfill *next;
} Backfill;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Backfill *running;
static json_t *reports; /* {"warnings", "error"} of each capture's last backfill */

bool
backfill_is_command(const char *function)
{
	return strcmp(function, "backfill") == 0 || strcmp(function, "stop_backfill") == 0;
}

int
backfill_print(const char *function, json_t *arguments, FILE *out, dbqueue_error *error)
{
	bool starts = strcmp(function, "backfill") == 0;
	const char *second_name = starts ? "batch_size" : "started_at";
	const char *capture = json_string_value(json_object_get(arguments, "capture"));
	const char *second = json_string_value(json_object_get(arguments, second_name));

	if (capture == NULL || second == NULL)
		return error_set(error, SQLSTATE_INVALID_PARAMETER,
						 "the arguments \"capture\" and \"%s\" must be strings", second_name);
	fputs(starts
			  ? "CALL dbqueue.backfill(capture => "
			  : "SELECT pg_catalog.pg_cancel_backend(pid) FROM dbqueue.backfills\nWHERE capture = ",
		  out);
	quote_text(out, capture);
	fputs(starts ? ", batch_size => " : " AND started_at = ", out);
	quote_text(out, second);
	fputs(starts ? ");" : ";", out);
	return 0;
}

/* Never waits. A connection that has been lost has an error for its result. */
static bool
has_ended(PGconn *connection)
{
	return PQconsumeInput(connection) == 0 || !PQisBusy(connection);
}

/* The session is sent no mere notices, since dbqueue.backfills has its progress. */
static void
note_warning(void *report, const PGresult *warning)
{
	json_array_append_new(json_object_get(report, "warnings"), json_of_notice(warning));
}

/* Takes over the report, which from then on is changed only under the lock. */
static void
publish(const char *capture, json_t *report, PGconn *if_running)
{
	pthread_mutex_lock(&lock);
	if (reports == NULL)
		reports = must(json_object());
	json_object_set_new(reports, capture, report);
	if (if_running != NULL)
	{
		Backfill *backfill = must(malloc(sizeof *backfill));

		*backfill = (Backfill){json_incref(report), if_running, running};
		running = backfill;
	}
	pthread_mutex_unlock(&lock);
}

/* Returns the result of a backfill that ends at once, or else one that stands for its start. */
static PGresult *
start(const char *capture, const char *sql)
{
	PGconn *connection = database_open();
	PGresult *result =
		PQstatus(connection) == CONNECTION_OK
			? PQexec(connection, "SET statement_timeout = 0; SET client_min_messages = warning;"
								 "SET default_transaction_isolation = 'read committed'")
			: NULL;

	if (PQresultStatus(result) != PGRES_COMMAND_OK ||
		PQsendQueryParams(connection, sql, 0, NULL, NULL, NULL, NULL, 0) == 0)
	{
		PQclear(result);
		result = PQmakeEmptyPGresult(connection, PGRES_FATAL_ERROR);
		PQfinish(connection);
		return result;
	}

	json_t *report = must(json_pack("{s:[]}", "warnings"));

	PQsetNoticeReceiver(connection, note_warning, report);
	poll(&(struct pollfd){.fd = PQsocket(connection), .events = POLLIN}, 1, REFUSAL_MS);
	if (has_ended(connection))
	{
		PQclear(result);
		result = PQgetResult(connection);
		PQfinish(connection);
		connection = NULL;
	}

	/* One that is refused may have a rival that runs, whose report must stay. */
	if (PQresultStatus(result) == PGRES_COMMAND_OK)
		publish(capture, report, connection);
	else
		json_decref(report);
	return result;
}

PGresult *
backfill_run(const char *function, json_t *arguments, PGconn *connection)
{
	char *sql;
	size_t size;
	FILE *out = text_open(&sql, &size);

	backfill_print(function, arguments, out, NULL);
	text_close(out);

	PGresult *result = strcmp(function, "backfill") == 0
						   ? start(json_string_value(json_object_get(arguments, "capture")), sql)
						   : PQexecParams(connection, sql, 0, NULL, NULL, NULL, NULL, 0);

	free(sql);
	return result;
}

static void
note_ending(const Backfill *backfill)
{
	PGresult *result = PQgetResult(backfill->connection);
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

	if (PQresultStatus(result) != PGRES_COMMAND_OK)
		json_object_set_new(
			backfill->report, "error",
			lenient_string(message != NULL ? message : PQerrorMessage(backfill->connection)));
	PQclear(result);
}

/* Removes the backfill that the link points to. */
static void
forget(Backfill **link)
{
	Backfill *backfill = *link;

	*link = backfill->next;
	PQfinish(backfill->connection);
	json_decref(backfill->report);
	free(backfill);
}

void
backfill_collect(void)
{
	pthread_mutex_lock(&lock);
	for (Backfill **link = &running; *link != NULL;)
	{
		if (has_ended((*link)->connection))
		{
			note_ending(*link);
			forget(link);
		}
		else
			link = &(*link)->next;
	}
	pthread_mutex_unlock(&lock);
}

/* Answers with {CAPTURE: REPORT}, for the backfills that this console has started. */
Reply
route_backfills(const Request *request)
{
	(void) request;
	backfill_collect();
	pthread_mutex_lock(&lock);

	json_t *copy = reports != NULL ? json_deep_copy(reports) : json_object();

	pthread_mutex_unlock(&lock);
	return reply_json(MHD_HTTP_OK, copy);
}

void
backfill_fini(void)
{
	while (running != NULL)
		forget(&running);
	json_decref(reports);
}
