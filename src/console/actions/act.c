/* Running an act. See act.h. */
#include <stdlib.h>
#include <string.h>

#include "client/sql/quote.h"
#include "console/actions/act.h"
#include "console/actions/form_call.h"
#include "console/actions/inventory.h"
#include "console/routes/database.h"
#include "console/routes/query.h"

#define MAX_NOTICES 200
#define TYPE_KEY "message_type "

#define BEGIN_SQL \
	"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL client_min_messages = notice;" \
	"SET LOCAL datestyle = ISO; SET LOCAL jit = off; SET LOCAL lock_timeout = "

/* An act under way. The first step that fails sets `refusal`, and the later ones do nothing. */
typedef struct Run
{
	const Act *act;
	PGconn *connection;
	json_t *results;
	json_t *notices;
	json_t *changes;
	Reply refusal;
} Run;

static bool
may_go_on(Run *run)
{
	if (run->refusal.status == 0 && ticket_is_stopped(run->act->ticket))
		run->refusal = ticket_stopped_reply();
	return run->refusal.status == 0;
}

static bool
has_succeeded(const PGresult *result)
{
	return PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK;
}

/* Passes on a result that is no error. Otherwise it frees it, and returns NULL. */
static PGresult *
checked(Run *run, PGresult *result)
{
	if (has_succeeded(result))
		return result;
	if (may_go_on(run))
		run->refusal = reply_database_error(result);
	PQclear(result);
	return NULL;
}

static void
execute(Run *run, const char *sql)
{
	if (may_go_on(run))
		PQclear(checked(run, PQexec(run->connection, sql)));
}

/* The calls find tables and functions by the user's search path, but no query of ours may. */
static char *
ask(Run *run, const char *query, int count, const char *const *parameters)
{
	PGresult *result = NULL;

	execute(run, "SET LOCAL search_path = pg_catalog, pg_temp");
	if (may_go_on(run))
		result = checked(run, query_send(run->connection, query, count, parameters));

	char *answer = result != NULL ? must(strdup(PQgetvalue(result, 0, 0))) : NULL;

	PQclear(result);
	execute(run, "SET LOCAL search_path TO DEFAULT");
	return answer;
}

static void
note_notice(void *notices, const PGresult *notice)
{
	if (json_array_size(notices) < MAX_NOTICES)
		json_array_append_new(
			notices,
			json_pack("{s:o, s:o, s:o, s:o}", "severity",
					  lenient_string(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED)),
					  "message",
					  lenient_string(PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY)), "detail",
					  lenient_string(PQresultErrorField(notice, PG_DIAG_MESSAGE_DETAIL)), "hint",
					  lenient_string(PQresultErrorField(notice, PG_DIAG_MESSAGE_HINT))));
}

static void
ignore_notice(void *unused, const PGresult *notice)
{
	(void) unused;
	(void) notice;
}

/* A queue that a type got while its drop waited would be in neither inventory, and go unseen. */
static void
lock_types(Run *run)
{
	const char *key;
	json_t *entry;

	if (run->act->accepted == NULL)
		return;
	json_object_foreach(run->act->expected, key, entry)
	{
		if (strncmp(key, TYPE_KEY, strlen(TYPE_KEY)) == 0)
			free(ask(run, "hold_type", 1, (const char *[]){key + strlen(TYPE_KEY)}));
	}
}

static void
lock_queues(Run *run)
{
	for (size_t i = 0; i < json_array_size(run->act->locks); i++)
	{
		const char *name = json_string_value(json_array_get(run->act->locks, i));
		char *sql;
		size_t size;
		FILE *out = text_open(&sql, &size);

		fputs("LOCK TABLE ONLY dbq.", out);
		quote_name(out, name != NULL ? name : "");
		text_close(out);
		execute(run, sql);
		free(sql);
	}
}

/* Returns NULL if the act takes no inventory, or has failed. */
static json_t *
take_inventory(Run *run)
{
	if (run->act->scope == NULL)
		return NULL;

	json_t *keys = must(json_array());
	const char *key;
	json_t *entry;

	json_object_foreach(run->act->expected, key, entry)
	{
		json_array_append_new(keys, json_string(key));
	}

	char *listed = must(json_dumps(keys, JSON_COMPACT));
	char *answer = ask(run, "inventory", 2, (const char *[]){listed, run->act->scope});
	json_t *inventory = answer != NULL ? must(json_loads(answer, 0, NULL)) : NULL;

	free(answer);
	free(listed);
	json_decref(keys);
	return inventory;
}

static void
require_unchanged(Run *run, bool is_unchanged)
{
	if (may_go_on(run) && !is_unchanged)
		run->refusal = reply_error(MHD_HTTP_CONFLICT, SQLSTATE_OUTDATED, OUTDATED);
}

/* Every value stays text, so that no number is rounded. */
static json_t *
rows_of(const PGresult *result)
{
	json_t *rows = must(json_array());

	for (int row = 0; row < PQntuples(result); row++)
	{
		json_t *object = must(json_object());

		for (int column = 0; column < PQnfields(result); column++)
			json_object_set_new(object, PQfname(result, column),
								PQgetisnull(result, row, column)
									? json_null()
									: must(json_string(PQgetvalue(result, row, column))));
		json_array_append_new(rows, object);
	}
	return rows;
}

static void
run_calls(Run *run)
{
	dbqueue_error error;

	for (size_t i = 0; i < json_array_size(run->act->calls) && may_go_on(run); i++)
	{
		json_t *call = json_array_get(run->act->calls, i);

		if (form_call_outlasts_rollback(call) && !ticket_may_commit(run->act->ticket))
		{
			run->refusal = ticket_stopped_reply();
			return;
		}

		PGresult *result = checked(run, form_call_run(call, run->connection));

		if (result != NULL && form_call_check_outcome(call, result, &error) < 0)
			run->refusal = reply_error(MHD_HTTP_BAD_REQUEST, error.sqlstate, error.message);
		json_array_append_new(run->results, rows_of(result));
		PQclear(result);
	}
}

static void
run_between_inventories(Run *run)
{
	json_t *expected = run->act->expected;

	lock_types(run);
	lock_queues(run);

	json_t *before = take_inventory(run);

	require_unchanged(run, inventory_meets(before, expected));
	run_calls(run);

	/* A call may have waited for a lock while its subject was replaced. */
	json_t *after = take_inventory(run);

	require_unchanged(run, inventory_still_meets(after, expected));
	run->changes = inventory_changes(before, after, expected);
	json_decref(before);
	json_decref(after);
}

static Reply
report(const Run *run, bool is_committed)
{
	json_t *last = json_array_get(run->results, json_array_size(run->results) - 1);

	if (run->act->ticket == NULL)
		return reply_json(MHD_HTTP_OK, last != NULL ? json_incref(last) : json_array());
	return reply_json(MHD_HTTP_OK,
					  json_pack("{s:b, s:O, s:O, s:O}", "is_committed", is_committed, "results",
								run->results, "notices", run->notices, "changes", run->changes));
}

/* Sets *doubted to the transaction, if it is not known whether that has committed. */
static Reply
commit(Run *run, char **doubted)
{
	Ticket *ticket = run->act->ticket;
	char *transaction = ticket != NULL ? ask(run, "transaction", 0, NULL) : must(strdup(""));
	Reply reply;

	if (!may_go_on(run))
		reply = run->refusal;
	else if (!ticket_may_commit(ticket))
		reply = ticket_stopped_reply();
	else
	{
		PGresult *result = PQexec(run->connection, "COMMIT");

		if (has_succeeded(result))
			reply = report(run, true);
		else if (PQstatus(run->connection) == CONNECTION_OK)
			reply = reply_database_error(result);
		else
		{
			*doubted = transaction;
			transaction = NULL;
			reply = reply_error(
				MHD_HTTP_SERVICE_UNAVAILABLE, "08007",
				"the connection was lost during the commit; see whether the change was made before repeating it");
		}
		PQclear(result);
	}
	free(transaction);
	return reply;
}

static Reply
run_in_transaction(Run *run, char **doubted)
{
	const Act *act = run->act;

	ticket_watch(act->ticket, run->connection);
	PQsetNoticeReceiver(run->connection, note_notice, run->notices);
	run_between_inventories(run);

	bool is_wanted = !act->is_rehearsal &&
					 (act->accepted == NULL || inventory_accepts(run->changes, act->accepted));
	Reply reply = is_wanted		   ? commit(run, doubted)
				  : may_go_on(run) ? report(run, false)
								   : run->refusal;

	PQsetNoticeReceiver(run->connection, ignore_notice, NULL);

	/* A stop's cancel must not hit the connection's next borrower, so none is granted from here. */
	if (ticket_may_commit(act->ticket))
		database_give_back(run->connection);
	else
		database_discard(run->connection);
	return reply;
}

/* While a rehearsal waits for a lock, others wait behind it. So it soon gives up. */
Reply
act_run(const Act *act)
{
	PGresult *failure;
	Run run = {.act = act, .results = must(json_array()), .notices = must(json_array())};
	char *doubted = NULL;

	run.connection =
		database_take(act->is_rehearsal ? BEGIN_SQL "'1s'" : BEGIN_SQL "'10s'", &failure);

	Reply reply =
		run.connection != NULL ? run_in_transaction(&run, &doubted) : reply_database_error(failure);

	if (doubted == NULL)
		ticket_answer(act->ticket, reply);
	else
	{
		Reply if_committed = report(&run, true);

		ticket_doubt(act->ticket, if_committed, doubted);
		free(if_committed.body);
	}
	free(doubted);
	PQclear(failure);
	json_decref(run.results);
	json_decref(run.notices);
	json_decref(run.changes);
	return reply;
}
