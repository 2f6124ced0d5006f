#include "core/compat.h"

#include "lib/ilist.h"
#include "mb/pg_wchar.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/settings.h"
#include "net/data_source.h"
#include "net/remote.h"

#define MAX_ARGUMENTS 12
#define FAILURE_BYTES 512

typedef struct Call
{
	dlist_node node;  /* in the connection's list, and then in the link's */
	RemoteLink *link; /* NULL once that is released */
	PGresult *result;
} Call;

struct Remote
{
	dlist_node node;
	MemoryContext memory;
	DataSource *source;
	PGconn *connection; /* NULL once it has failed */
	bool is_ready;
	int events;
	TimestampTz heard_at;
	dlist_head links;
	dlist_head calls;
	int failure_code;
	char failure[FAILURE_BYTES];
};

struct RemoteLink
{
	dlist_node node;
	Remote *remote;
	RemoteNotice notice;
	void *argument;
	dlist_head answers;
};

static dlist_head remotes = DLIST_STATIC_INIT(remotes);

static void
notify_links(Remote *remote)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &remote->links)
	{
		RemoteLink *link = dlist_container(RemoteLink, node, iterator.cur);

		if (link->notice != NULL)
			link->notice(link->argument);
	}
}

static void
free_calls(dlist_head *calls)
{
	while (!dlist_is_empty(calls))
	{
		Call *call = dlist_container(Call, node, dlist_pop_head_node(calls));

		PQclear(call->result);
		pfree(call);
	}
}

static void
disconnect(Remote *remote)
{
	if (remote->connection == NULL)
		return;
	PQfinish(remote->connection);
	ReleaseExternalFD();
	remote->connection = NULL;
	remote->is_ready = false;
	free_calls(&remote->calls);
}

static void
fail(Remote *remote, int code, const char *reason)
{
	strlcpy(remote->failure, reason, Min(strcspn(reason, "\n") + 1, FAILURE_BYTES));
	remote->failure_code = code;
	disconnect(remote);
	notify_links(remote);
}

static void
fail_as_libpq_says(Remote *remote)
{
	fail(remote,
		 remote->is_ready ? ERRCODE_CONNECTION_FAILURE
						  : ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION,
		 PQerrorMessage(remote->connection));
}

static void
ignore_notice(void *argument, const PGresult *notice)
{
}

static void
start_connecting(Remote *remote)
{
	if (!AcquireExternalFD())
	{
		fail(remote, ERRCODE_INSUFFICIENT_RESOURCES, "too many open files");
		return;
	}
	remote->connection = PQconnectStartParams(remote->source->keywords, remote->source->values, 0);
	remote->events = WL_SOCKET_WRITEABLE;
	remote->heard_at = GetCurrentTimestamp();
	if (remote->connection == NULL)
	{
		ReleaseExternalFD();
		fail(remote, ERRCODE_OUT_OF_MEMORY, "out of memory");
	}
	else if (PQstatus(remote->connection) == CONNECTION_BAD)
		fail_as_libpq_says(remote);
	else
		(void) PQsetNoticeReceiver(remote->connection, ignore_notice, NULL);
}

static Remote *
find_or_connect(const char *server)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue connection", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	DataSource *source = data_source_lookup(server);
	Remote *remote = palloc0(sizeof(Remote));
	dlist_iter iterator;

	MemoryContextSwitchTo(caller);
	dlist_foreach(iterator, &remotes)
	{
		Remote *other = dlist_container(Remote, node, iterator.cur);

		if (other->connection != NULL && data_source_equal(other->source, source))
		{
			MemoryContextDelete(memory);
			return other;
		}
	}

	MemoryContextSetParent(memory, TopMemoryContext);
	remote->memory = memory;
	remote->source = source;
	dlist_init(&remote->links);
	dlist_init(&remote->calls);
	dlist_push_head(&remotes, &remote->node);
	start_connecting(remote);
	return remote;
}

RemoteLink *
remote_open(const char *server, RemoteNotice notice, void *argument)
{
	Remote *remote = find_or_connect(server);
	RemoteLink *link = MemoryContextAlloc(remote->memory, sizeof(RemoteLink));

	*link = (RemoteLink){.remote = remote, .notice = notice, .argument = argument};
	dlist_init(&link->answers);
	dlist_push_tail(&remote->links, &link->node);
	return link;
}

void
remote_forget_calls(RemoteLink *link)
{
	Remote *remote = link->remote;
	dlist_iter iterator;

	dlist_foreach(iterator, &remote->calls)
	{
		Call *call = dlist_container(Call, node, iterator.cur);

		if (call->link == link)
			call->link = NULL;
	}
	free_calls(&link->answers);
}

void
remote_release(RemoteLink *link)
{
	Remote *remote = link->remote;

	remote_forget_calls(link);
	dlist_delete(&link->node);
	pfree(link);

	if (!dlist_is_empty(&remote->links))
		return;
	disconnect(remote);
	dlist_delete(&remote->node);
	MemoryContextDelete(remote->memory);
}

static void
finish_connecting(Remote *remote)
{
	PGconn *connection = remote->connection;

	if (remote->source->needs_password && !PQconnectionUsedPassword(connection))
		fail(remote, ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED,
			 "it did not ask for a password, and only superusers may connect without one");
	else if (PQsetnonblocking(connection, 1) != 0 || !PQenterPipelineMode(connection))
		fail_as_libpq_says(remote);
	else
	{
		remote->is_ready = true;
		remote->events = WL_SOCKET_READABLE;
	}
}

static bool
socket_is_ready(const Remote *remote, int events)
{
	return (WaitLatchOrSocket(NULL, events | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							  PQsocket(remote->connection), 0, 0) &
			events) != 0;
}

/* libpq must not be polled before the socket is ready for what it asked. */
static void
go_on_connecting(Remote *remote)
{
	while (remote->connection != NULL && !remote->is_ready &&
		   socket_is_ready(remote, remote->events))
	{
		PostgresPollingStatusType status = PQconnectPoll(remote->connection);

		if (status == PGRES_POLLING_FAILED)
			fail_as_libpq_says(remote);
		else if (status == PGRES_POLLING_OK)
			finish_connecting(remote);
		else
			remote->events =
				status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
		notify_links(remote);
	}
}

/* A call's rows arrive before its commit, which can still fail. Only the sync ends it. */
static void
take_result(Remote *remote, PGresult *result)
{
	Call *call = dlist_head_element(Call, node, &remote->calls);

	remote->heard_at = GetCurrentTimestamp();
	if (PQresultStatus(result) != PGRES_PIPELINE_SYNC)
	{
		bool has_failed = call->result != NULL && PQresultStatus(call->result) != PGRES_TUPLES_OK;

		PQclear(has_failed ? result : call->result);
		if (!has_failed)
			call->result = result;
		return;
	}

	PQclear(result);
	dlist_delete(&call->node);
	if (call->link == NULL)
	{
		PQclear(call->result);
		pfree(call);
		return;
	}
	dlist_push_tail(&call->link->answers, &call->node);
	if (call->link->notice != NULL)
		call->link->notice(call->link->argument);
}

static void
exchange(Remote *remote)
{
	PGconn *connection = remote->connection;
	int unsent = PQflush(connection);
	bool was_null = false;

	if (unsent < 0 || !PQconsumeInput(connection))
	{
		fail_as_libpq_says(remote);
		return;
	}

	int events = WL_SOCKET_READABLE | (unsent > 0 ? WL_SOCKET_WRITEABLE : 0);

	if (events != remote->events)
		notify_links(remote);
	remote->events = events;

	/* Also when idle, since only parsing shows that the server has said goodbye. */
	while (!PQisBusy(connection) && !dlist_is_empty(&remote->calls) &&
		   PQstatus(connection) == CONNECTION_OK)
	{
		PGresult *result = PQgetResult(connection);

		if (result == NULL && was_null)
			break;
		was_null = result == NULL;
		if (result != NULL)
			take_result(remote, result);
	}
	if (PQstatus(connection) != CONNECTION_OK)
		fail_as_libpq_says(remote);
}

void
remote_pump(RemoteLink *link)
{
	Remote *remote = link->remote;

	go_on_connecting(remote);

	/* Room in a socket that was full is a sign of life, or a large call would need a fast network.
	 */
	if (remote_is_congested(link) && socket_is_ready(remote, WL_SOCKET_WRITEABLE))
		remote->heard_at = GetCurrentTimestamp();
	if (remote->is_ready)
		exchange(remote);
	if (remote->connection != NULL && GetCurrentTimestamp() >= remote_deadline(link))
		fail(remote, ERRCODE_CONNECTION_FAILURE, "no answer within dbqueue.remote_timeout");
}

/* For messages, which must be shown whatever their bytes. */
static const char *
readable(const char *text)
{
	char *copy = pstrdup(text);

	if (GetDatabaseEncoding() == PG_UTF8 &&
		pg_verify_mbstr(PG_UTF8, text, (int) strlen(text), true))
		return copy;
	for (char *at = copy; *at != '\0'; at++)
	{
		if (IS_HIGHBIT_SET(*at))
			*at = '?';
	}
	return copy;
}

bool
remote_check(RemoteLink *link)
{
	Remote *remote = link->remote;

	if (remote->connection == NULL)
		ereport(ERROR, errcode(remote->failure_code),
				errmsg("could not reach server \"%s\": %s", remote->source->server,
					   readable(remote->failure)),
				errhint("Check that it is running, and the options of the foreign server and the "
						"user mapping."));
	return remote->is_ready;
}

void
remote_call(RemoteLink *link, const char *statement, const RemoteArgument *arguments, int count)
{
	Remote *remote = link->remote;
	const char *values[MAX_ARGUMENTS];
	int lengths[MAX_ARGUMENTS];
	int formats[MAX_ARGUMENTS];

	if (!remote_check(link) || count > MAX_ARGUMENTS)
		elog(ERROR, "invalid call to server \"%s\"", remote->source->server);
	for (int i = 0; i < count; i++)
	{
		values[i] = arguments[i].value;
		lengths[i] = arguments[i].length;
		formats[i] = arguments[i].length != 0;
	}

	Call *call = MemoryContextAllocZero(remote->memory, sizeof(Call));

	call->link = link;
	if (dlist_is_empty(&remote->calls))
		remote->heard_at = GetCurrentTimestamp();
	dlist_push_tail(&remote->calls, &call->node);

	if (PQsendQueryParams(remote->connection, statement, count, NULL, values, lengths, formats,
						  0) &&
		PQpipelineSync(remote->connection))
		exchange(remote);
	else
		fail_as_libpq_says(remote);
	(void) remote_check(link);
}

static void
raise_remote_error(const Remote *remote, const PGresult *result)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
	const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);

	ereport(ERROR,
			errcode(state != NULL && strlen(state) == 5
						? MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])
						: ERRCODE_CONNECTION_FAILURE),
			errmsg("server \"%s\" says: %s", remote->source->server,
				   message != NULL ? readable(message) : "an unexpected answer"),
			detail != NULL ? errdetail_internal("%s", readable(detail)) : 0,
			hint != NULL ? errhint("%s", readable(hint)) : 0);
}

static char **
copy_row(const Remote *remote, const PGresult *result, int columns)
{
	char **values = palloc0(sizeof(char *) * columns);

	if (PQresultStatus(result) != PGRES_TUPLES_OK || PQntuples(result) != 1 ||
		PQnfields(result) < columns)
		raise_remote_error(remote, result);
	for (int i = 0; i < columns; i++)
	{
		if (!PQgetisnull(result, 0, i))
			values[i] = pstrdup(
				pg_any_to_server(PQgetvalue(result, 0, i), PQgetlength(result, 0, i), PG_UTF8));
	}
	return values;
}

char **
remote_answer(RemoteLink *link, int columns)
{
	if (dlist_is_empty(&link->answers))
		return NULL;

	Call *call = dlist_container(Call, node, dlist_pop_head_node(&link->answers));
	PGresult *result = call->result;
	char **volatile values = NULL;

	pfree(call);
	PG_TRY();
	{
		values = copy_row(link->remote, result, columns);
	}
	PG_FINALLY();
	{
		PQclear(result);
	}
	PG_END_TRY();
	return values;
}

pgsocket
remote_socket(const RemoteLink *link)
{
	PGconn *connection = link->remote->connection;

	return connection == NULL ? PGINVALID_SOCKET : PQsocket(connection);
}

int
remote_events(const RemoteLink *link)
{
	return link->remote->events;
}

bool
remote_is_congested(const RemoteLink *link)
{
	return link->remote->is_ready && (link->remote->events & WL_SOCKET_WRITEABLE) != 0;
}

TimestampTz
remote_deadline(const RemoteLink *link)
{
	Remote *remote = link->remote;

	if (remote->is_ready && dlist_is_empty(&remote->calls))
		return DT_NOEND;
	return TimestampTzPlusMilliseconds(remote->heard_at, setting_remote_timeout);
}

Oid
remote_local_database(const RemoteLink *link)
{
	const Remote *remote = link->remote;
	PGPROC *process = remote->is_ready ? BackendPidGetProc(PQbackendPID(remote->connection)) : NULL;

	return process != NULL ? process->databaseId : InvalidOid;
}

const char *
remote_to_utf8(const char *text)
{
	return pg_server_to_any(text, (int) strlen(text), PG_UTF8);
}
