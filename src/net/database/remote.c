#include "core/compat.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "mb/pg_wchar.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/memutils.h"

#include "core/settings.h"
#include "net/database/data_source.h"
#include "net/database/dial.h"
#include "net/database/remote.h"

#define MAX_ARGUMENTS 12
#define FAILURE_BYTES 1024

typedef struct RemoteStatement
{
	dlist_node node;  /* in the connection's lists, and then in the link's */
	RemoteLink *link; /* NULL once that is released */
	PGresult *result;

	/* Until it is sent. */
	const char *sql;
	int count;
	const char *values[MAX_ARGUMENTS];
	int lengths[MAX_ARGUMENTS]; /* 0 for text */
	char *copies;				/* where the values are */
} RemoteStatement;

struct Remote
{
	dlist_node node;
	MemoryContext memory;
	DataSource *source;
	Dial *dial;
	PGconn *connection; /* NULL until it is ready, and once it has failed */
	bool is_in_doubt;	/* the call being answered has committed, perhaps without its standby */
	int events;
	Moment heard_at;
	dlist_head links;
	dlist_head sent;

	/* libpq moves its whole buffer after each partial write, so calls wait here until it is empty.
	 */
	dlist_head unsent;

	int failure_code; /* 0 until it has failed */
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
static int link_count;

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
free_copies(RemoteStatement *statement)
{
	if (statement->copies != NULL)
		pfree(statement->copies);
	statement->copies = NULL;
}

static void
free_statement(RemoteStatement *statement)
{
	free_copies(statement);
	PQclear(statement->result);
	pfree(statement);
}

static void
free_statements(dlist_head *sent)
{
	while (!dlist_is_empty(sent))
		free_statement(dlist_container(RemoteStatement, node, dlist_pop_head_node(sent)));
}

static void
disconnect(Remote *remote)
{
	dial_hang_up(remote->dial);
	remote->connection = NULL;
	free_statements(&remote->sent);
	free_statements(&remote->unsent);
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
	fail(remote, ERRCODE_CONNECTION_FAILURE, PQerrorMessage(remote->connection));
}

/* A commit whose wait for a synchronous standby is cancelled succeeds, with only a warning. */
static void
take_notice(void *argument, const PGresult *notice)
{
	const char *function = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);

	if (function != NULL && strcmp(function, "SyncRepWaitForLSN") == 0)
		((Remote *) argument)->is_in_doubt = true;
}

static void
go_on_connecting(Remote *remote)
{
	DialProgress progress = dial_advance(remote->dial);

	remote->events = dial_events(remote->dial);
	if (progress == DIAL_FAILED)
	{
		int code;
		const char *reason = dial_failure(remote->dial, &code);

		fail(remote, code, reason);
	}
	else if (progress == DIAL_CONNECTED)
	{
		remote->connection = dial_connection(remote->dial);
		remote->events = WL_SOCKET_READABLE;
		(void) PQsetNoticeReceiver(remote->connection, take_notice, remote);
		if (PQsetnonblocking(remote->connection, 1) != 0 ||
			!PQenterPipelineMode(remote->connection))
			fail_as_libpq_says(remote);
	}
	if (progress != DIAL_UNCHANGED)
		notify_links(remote);
}

static Remote *
find_or_connect(const char *server)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue connection", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	DataSource *source = data_source_lookup(server);
	dlist_iter iterator;

	MemoryContextSwitchTo(caller);
	dlist_foreach(iterator, &remotes)
	{
		Remote *other = dlist_container(Remote, node, iterator.cur);

		if (other->failure_code == 0 && data_source_equal(other->source, source))
		{
			MemoryContextDelete(memory);
			return other;
		}
	}

	Remote *remote = MemoryContextAllocZero(memory, sizeof(Remote));

	MemoryContextSwitchTo(memory);
	remote->dial = dial_create(source);
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(memory, TopMemoryContext);
	remote->memory = memory;
	remote->source = source;
	dlist_init(&remote->links);
	dlist_init(&remote->sent);
	dlist_init(&remote->unsent);
	dlist_push_head(&remotes, &remote->node);
	go_on_connecting(remote);
	return remote;
}

RemoteLink *
remote_open(const char *server, RemoteNotice notice, void *argument)
{
	Assert(IsTransactionState());

	Remote *remote = find_or_connect(server);
	RemoteLink *link = MemoryContextAlloc(remote->memory, sizeof(RemoteLink));

	*link = (RemoteLink){.remote = remote, .notice = notice, .argument = argument};
	dlist_init(&link->answers);
	dlist_push_tail(&remote->links, &link->node);
	link_count++;
	return link;
}

int
remote_link_count(void)
{
	return link_count;
}

void
remote_forget_statements(RemoteLink *link)
{
	Remote *remote = link->remote;
	dlist_mutable_iter iterator;

	dlist_foreach_modify(iterator, &remote->sent)
	{
		RemoteStatement *statement = dlist_container(RemoteStatement, node, iterator.cur);

		if (statement->link == link)
			statement->link = NULL;
	}
	dlist_foreach_modify(iterator, &remote->unsent)
	{
		RemoteStatement *statement = dlist_container(RemoteStatement, node, iterator.cur);

		if (statement->link != link)
			continue;
		dlist_delete(&statement->node);
		free_statement(statement);
	}
	free_statements(&link->answers);
}

void
remote_release(RemoteLink *link)
{
	Remote *remote = link->remote;

	remote_forget_statements(link);
	dlist_delete(&link->node);
	pfree(link);
	link_count--;

	if (!dlist_is_empty(&remote->links))
		return;
	disconnect(remote);
	dlist_delete(&remote->node);
	MemoryContextDelete(remote->memory);
}

/* A call's rows arrive before its commit, which can still fail. Only the sync ends it. */
static void
take_result(Remote *remote, PGresult *result)
{
	RemoteStatement *statement = dlist_head_element(RemoteStatement, node, &remote->sent);

	remote->heard_at = clock_now();
	if (PQresultStatus(result) != PGRES_PIPELINE_SYNC)
	{
		bool has_failed =
			statement->result != NULL && PQresultStatus(statement->result) != PGRES_TUPLES_OK;

		PQclear(has_failed ? result : statement->result);
		if (!has_failed)
			statement->result = result;
		return;
	}

	PQclear(result);
	dlist_delete(&statement->node);
	if (statement->link == NULL)
	{
		free_statement(statement);
		return;
	}
	dlist_push_tail(&statement->link->answers, &statement->node);
	if (statement->link->notice != NULL)
		statement->link->notice(statement->link->argument);
}

/* Answers as PQflush does. Unless libpq then has something left to send, no call is unsent. */
static int
send_statements(Remote *remote)
{
	int unsent = PQflush(remote->connection);

	while (unsent == 0 && !dlist_is_empty(&remote->unsent))
	{
		RemoteStatement *statement =
			dlist_container(RemoteStatement, node, dlist_pop_head_node(&remote->unsent));
		int formats[MAX_ARGUMENTS];

		for (int i = 0; i < statement->count; i++)
			formats[i] = statement->lengths[i] != 0;
		dlist_push_tail(&remote->sent, &statement->node);
		if (!PQsendQueryParams(remote->connection, statement->sql, statement->count, NULL,
							   statement->values, statement->lengths, formats, 0) ||
			!PQpipelineSync(remote->connection))
			return -1;
		free_copies(statement);
		unsent = PQflush(remote->connection);
	}
	return unsent;
}

static void
exchange(Remote *remote)
{
	PGconn *connection = remote->connection;
	int unsent = send_statements(remote);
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
	while (!PQisBusy(connection) && !dlist_is_empty(&remote->sent) &&
		   PQstatus(connection) == CONNECTION_OK)
	{
		PGresult *result = PQgetResult(connection);

		if (result == NULL && was_null)
			break;
		if (remote->is_in_doubt)
		{
			PQclear(result);
			fail(remote, ERRCODE_CONNECTION_FAILURE,
				 "its wait for a synchronous standby was cancelled");
			return;
		}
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

	if (remote->connection == NULL && remote->failure_code == 0)
		go_on_connecting(remote);
	if (remote->connection == NULL)
		return;

	/* Room in a socket that was full is a sign of life, or a large call would need a fast network.
	 */
	if (remote_is_congested(link) && dial_socket_is_ready(remote->dial, WL_SOCKET_WRITEABLE))
		remote->heard_at = clock_now();
	exchange(remote);
	if (remote->connection != NULL && clock_now() >= remote_deadline(link))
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

	if (remote->failure_code != 0)
		ereport(ERROR, errcode(remote->failure_code),
				errmsg("could not reach server \"%s\": %s", remote->source->server,
					   readable(remote->failure)),
				errhint("Check that it is running, and the options of the foreign server and the "
						"user mapping."));
	return remote->connection != NULL;
}

static Size
value_size(const RemoteStatement *statement, int i)
{
	if (statement->values[i] == NULL)
		return 0;
	return statement->lengths[i] != 0 ? (Size) statement->lengths[i]
									  : strlen(statement->values[i]) + 1;
}

static void
copy_values(RemoteStatement *statement, MemoryContext memory)
{
	Size total = 0;

	for (int i = 0; i < statement->count; i++)
		total += value_size(statement, i);

	char *next = statement->copies = MemoryContextAllocHuge(memory, total);

	for (int i = 0; i < statement->count; i++)
	{
		Size size = value_size(statement, i);

		if (size > 0)
			statement->values[i] = memcpy(next, statement->values[i], size);
		next += size;
	}
}

void
remote_send(RemoteLink *link, const char *sql, const RemoteArgument *arguments, int count)
{
	Remote *remote = link->remote;
	RemoteStatement draft = {.link = link, .sql = sql, .count = count};

	if (!remote_check(link) || count > MAX_ARGUMENTS)
		elog(ERROR, "invalid call to server \"%s\"", remote->source->server);
	for (int i = 0; i < count; i++)
	{
		draft.values[i] = arguments[i].value;
		draft.lengths[i] = arguments[i].length;
	}
	copy_values(&draft, remote->memory);

	RemoteStatement *statement = memcpy(MemoryContextAlloc(remote->memory, sizeof(RemoteStatement)),
										&draft, sizeof(RemoteStatement));

	if (dlist_is_empty(&remote->sent))
		remote->heard_at = clock_now();
	dlist_push_tail(&remote->unsent, &statement->node);
	exchange(remote);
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

	if (columns == 0 && PQresultStatus(result) == PGRES_COMMAND_OK)
		return values;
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

	RemoteStatement *statement =
		dlist_container(RemoteStatement, node, dlist_pop_head_node(&link->answers));
	PGresult *result = statement->result;
	char **volatile values = NULL;

	pfree(statement);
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
	return dial_socket(link->remote->dial);
}

int
remote_events(const RemoteLink *link)
{
	return link->remote->events;
}

bool
remote_is_congested(const RemoteLink *link)
{
	return link->remote->connection != NULL && (link->remote->events & WL_SOCKET_WRITEABLE) != 0;
}

Moment
remote_deadline(const RemoteLink *link)
{
	Remote *remote = link->remote;

	if (remote->connection == NULL)
		return dial_deadline(remote->dial);
	if (dlist_is_empty(&remote->sent))
		return MOMENT_NEVER;
	return clock_after(remote->heard_at, setting_remote_timeout);
}

Oid
remote_local_database(const RemoteLink *link)
{
	const Remote *remote = link->remote;
	PGPROC *process =
		remote->connection != NULL ? BackendPidGetProc(PQbackendPID(remote->connection)) : NULL;

	return process != NULL ? process->databaseId : InvalidOid;
}

const char *
remote_to_utf8(const char *text)
{
	return pg_server_to_any(text, (int) strlen(text), PG_UTF8);
}
