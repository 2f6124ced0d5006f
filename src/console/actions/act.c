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
#define MAX_DROP_ATTEMPTS 3
#define TYPE_KEY "message_type "

/* A browser could not take a reply that is a few times this size. */
#define MAX_REPLY_BYTES (100 * 1000 * 1000)
#define TOO_LARGE \
	"the result is more than the 100 MB that the console can show; ask for fewer messages, or use the command dbqueue dequeue"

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
		json_array_append_new(notices, json_of_notice(notice));
}

static void
ignore_notice(void *unused, const PGresult *notice)
{
	(void) unused;
	(void) notice;
}

/* Version 0.1.0 has no events, so there only this keeps a type's new queue from going unseen. */
static void
lock_types(Run *run)
{
	const char *key;
	json_t *entry;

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

/*
 * What is created while a drop waits for a lock, and then goes with it, is in neither inventory.
 * The events tell of it, and the drop is then undone and made again.
 */
static void
run_drop(Run *run)
{
	execute(run, "SAVEPOINT attempt");
	for (int attempt = 1; may_go_on(run); attempt++)
	{
		char *seen = ask(run, "creations", 0, NULL);

		run_between_inventories(run);

		char *has_missed = ask(run, "unseen_drops", 1, (const char *[]){seen});
		bool is_over = has_missed == NULL || strcmp(has_missed, "f") == 0;

		free(seen);
		free(has_missed);
		if (is_over)
			return;
		require_unchanged(run, attempt < MAX_DROP_ATTEMPTS);
		execute(run, "ROLLBACK TO attempt");
		json_array_clear(run->results);
		json_array_clear(run->notices);
		json_decref(run->changes);
		run->changes = NULL;
	}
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

/*
 * The reply may be the only copy of messages, so it is made first. If it is not known whether the
 * transaction has committed, this sets *doubted to it, and still returns that reply.
 */
static Reply
commit(Run *run, char **doubted)
{
	Ticket *ticket = run->act->ticket;
	char *transaction = ticket != NULL ? ask(run, "transaction", 0, NULL) : must(strdup(""));
	Reply reply = may_go_on(run) ? report(run, true) : (Reply){0};

	if (may_go_on(run) && ticket != NULL && reply.size > MAX_REPLY_BYTES)
		run->refusal = reply_error(MHD_HTTP_BAD_REQUEST, "54000", TOO_LARGE);
	if (may_go_on(run) && !ticket_may_commit(ticket))
		run->refusal = ticket_stopped_reply();
	if (run->refusal.status == 0)
	{
		PGresult *result = PQexec(run->connection, "COMMIT");

		if (!has_succeeded(result) && PQstatus(run->connection) == CONNECTION_OK)
			run->refusal = reply_database_error(result);
		else if (!has_succeeded(result))
			*doubted = must(strdup(transaction));
		PQclear(result);
	}
	free(transaction);
	if (run->refusal.status == 0)
		return reply;
	free(reply.body);
	return run->refusal;
}

static Reply
run_in_transaction(Run *run, char **doubted)
{
	const Act *act = run->act;
	bool is_drop = act->scope != NULL && strcmp(act->scope, "dependents") == 0;

	ticket_watch(act->ticket, run->connection);
	PQsetNoticeReceiver(run->connection, note_notice, run->notices);
	if (act->keeps_snapshot)
		execute(run, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
	if (is_drop)
		lock_types(run);
	lock_queues(run);
	if (is_drop)
		run_drop(run);
	else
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
		reply = ticket_doubt(act->ticket, reply, doubted);
	free(doubted);
	PQclear(failure);
	json_decref(run.results);
	json_decref(run.notices);
	json_decref(run.changes);
	return reply;
}
