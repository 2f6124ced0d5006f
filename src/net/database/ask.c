/*
 * Sending the catalog's requests to the other databases of its domain. Unlike a service, this runs
 * in an ordinary session, and waits for the answer.
 */
#include "core/compat.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "json/json.h"
#include "net/database/ask.h"

static void
release_link(void *link)
{
	remote_release(link);
}

static RemoteLink *
open_for_transaction(const char *server, Access access)
{
	MemoryContextCallback *callback =
		MemoryContextAlloc(TopTransactionContext, sizeof(MemoryContextCallback));

	callback->func = release_link;
	callback->arg = remote_open(server, access, NULL, NULL);
	MemoryContextRegisterResetCallback(TopTransactionContext, callback);
	return callback->arg;
}

static void
wait_for_link(RemoteLink *link)
{
	(void) WaitLatchOrSocket(
		MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH | remote_events(link),
		remote_socket(link), alarm_timeout(alarm_at_moment(remote_deadline(link)), PG_INT32_MAX),
		PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	remote_pump(link);
}

/*
 * Like remote_answer, but changes two SQLSTATEs. PL/pgSQL's WHEN OTHERS does not catch a cancel or
 * a failed assertion, which it takes to be meant for the session itself. When they come from
 * another site, they must be caught like any other trouble there.
 */
static char **
take_answer(RemoteLink *link, int columns)
{
	MemoryContext caller = CurrentMemoryContext;
	char **volatile answer = NULL;

	PG_TRY();
	{
		answer = remote_answer(link, columns);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		if (error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
			error->sqlerrcode == ERRCODE_ASSERT_FAILURE)
			error->sqlerrcode = ERRCODE_FDW_ERROR;
		ReThrowError(error);
	}
	PG_END_TRY();
	return answer;
}

RemoteLink *
ask_connect(const char *server, Access access)
{
	RemoteLink *link = open_for_transaction(server, access);

	while (!remote_check(link))
		wait_for_link(link);
	return link;
}

char **
ask_await(RemoteLink *link, int columns)
{
	char **answer;

	while ((answer = take_answer(link, columns)) == NULL)
	{
		(void) remote_check(link);
		wait_for_link(link);
	}
	return answer;
}

PG_FUNCTION_INFO_V1(dbqueue_ask_site);

/*
 * Takes (server, request), and returns the answer of dbqueue._answer_catalog() there. It fixes the
 * settings that matter itself, since the site may run an earlier version. The whole transaction is
 * sent at once, so it ends at the site even if this session is interrupted.
 */
Datum
dbqueue_ask_site(PG_FUNCTION_ARGS)
{
	Jsonb *request = PG_GETARG_JSONB_P(1);
	RemoteArgument argument = {
		remote_to_utf8(JsonbToCString(NULL, &request->root, (int) VARSIZE(request)))};
	RemoteLink *link = ask_connect(NameStr(*PG_GETARG_NAME(0)), ACCESS_WRITE);

	remote_send(link, "BEGIN ISOLATION LEVEL READ COMMITTED", NULL, 0);
	remote_send(link,
				"SELECT pg_catalog.set_config('quote_all_identifiers', 'off', true),"
				" pg_catalog.set_config('idle_in_transaction_session_timeout', '0', true),"
				" pg_catalog.set_config('array_nulls', 'on', true),"
				" pg_catalog.set_config('standard_conforming_strings', 'on', true)",
				NULL, 0);
	remote_send(link, "SELECT dbqueue._answer_catalog($1::pg_catalog.jsonb)", &argument, 1);
	remote_send(link, "COMMIT", NULL, 0);

	(void) ask_await(link, 0);
	(void) ask_await(link, 0);

	char **answer = ask_await(link, 1);

	(void) ask_await(link, 0);
	if (answer[0] == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(json_parse(answer[0]));
}
