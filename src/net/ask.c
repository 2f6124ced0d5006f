/* The catalog's requests to the other databases of its domain, from an ordinary session. */
#include "core/compat.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "core/json.h"
#include "net/remote.h"

static void
release_link(void *link)
{
	remote_release(link);
}

/* Each link keeps its connection open for the next, until the transaction ends. */
static RemoteLink *
open_for_transaction(const char *server)
{
	MemoryContextCallback *callback =
		MemoryContextAlloc(TopTransactionContext, sizeof(MemoryContextCallback));

	callback->func = release_link;
	callback->arg = remote_open(server, NULL, NULL);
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

PG_FUNCTION_INFO_V1(dbqueue_ask_site);

Datum
dbqueue_ask_site(PG_FUNCTION_ARGS)
{
	Jsonb *request = PG_GETARG_JSONB_P(1);
	RemoteArgument argument = {
		remote_to_utf8(JsonbToCString(NULL, &request->root, (int) VARSIZE(request)))};
	RemoteLink *link = open_for_transaction(NameStr(*PG_GETARG_NAME(0)));
	char **answer;

	while (!remote_check(link))
		wait_for_link(link);
	remote_call(link, "SELECT dbqueue._answer_catalog($1::pg_catalog.jsonb)", &argument, 1);
	while ((answer = remote_answer(link, 1)) == NULL)
	{
		(void) remote_check(link);
		wait_for_link(link);
	}

	if (answer[0] == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(json_parse(answer[0]));
}
