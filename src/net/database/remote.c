/*
 * Shares each connection among its links, and turns what comes back into values and errors of this
 * server. pipeline.c does the input and output.
 */
#include "core/compat.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/memutils.h"

#include "net/database/pipeline.h"
#include "net/database/remote.h"

/* A shared connection. It lasts as long as it has a link. */
typedef struct Remote
{
	Pipeline pipeline; /* first, so that a callback can cast it to the Remote */
	dlist_node node;
	DataSource *source;
	dlist_head links;
} Remote;

struct RemoteLink
{
	dlist_node node;
	Remote *remote;
	RemoteNotice notice;
	void *argument;
	dlist_head answers; /* its answered statements, the oldest first */
};

static dlist_head remotes = DLIST_STATIC_INIT(remotes);
static int link_count;

static void
notify_link(const RemoteLink *link)
{
	if (link->notice != NULL)
		link->notice(link->argument);
}

static void
notify_links(Pipeline *pipeline)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &((Remote *) pipeline)->links)
		notify_link(dlist_container(RemoteLink, node, iterator.cur));
}

static void
deliver_answer(RemoteStatement *statement)
{
	RemoteLink *link = statement->sender;

	dlist_push_tail(&link->answers, &statement->node);
	notify_link(link);
}

/* The memory is the caller's until nothing more can fail, so that an error frees it. */
static Remote *
find_or_connect(const char *server, Access access)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue connection", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	DataSource *source = data_source_lookup(server, access);
	dlist_iter iterator;

	MemoryContextSwitchTo(caller);
	dlist_foreach(iterator, &remotes)
	{
		Remote *other = dlist_container(Remote, node, iterator.cur);

		if (other->pipeline.failure_code == 0 && data_source_equal(other->source, source))
		{
			MemoryContextDelete(memory);
			return other;
		}
	}

	Remote *remote = MemoryContextAllocZero(memory, sizeof(Remote));

	remote->source = source;
	remote->pipeline.memory = memory;
	remote->pipeline.on_change = notify_links;
	remote->pipeline.on_answer = deliver_answer;
	dlist_init(&remote->links);
	pipeline_start(&remote->pipeline, source);
	MemoryContextSetParent(memory, TopMemoryContext);
	dlist_push_head(&remotes, &remote->node);
	return remote;
}

RemoteLink *
remote_open(const char *server, Access access, RemoteNotice notice, void *argument)
{
	Assert(IsTransactionState());

	Remote *remote = find_or_connect(server, access);
	RemoteLink *link = MemoryContextAlloc(remote->pipeline.memory, sizeof(RemoteLink));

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
	pipeline_forget(&link->remote->pipeline, link);
	pipeline_free_statements(&link->answers);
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
	pipeline_close(&remote->pipeline);
	dlist_delete(&remote->node);
	MemoryContextDelete(remote->pipeline.memory);
}

void
remote_abandon(RemoteLink *link)
{
	pipeline_abandon(&link->remote->pipeline);
}

void
remote_pump(RemoteLink *link)
{
	pipeline_pump(&link->remote->pipeline);
}

/* Makes an error's text safe to show, by replacing bytes that may be invalid in this database. */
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

void
remote_keep_notices(RemoteLink *link)
{
	Pipeline *pipeline = &link->remote->pipeline;

	if (pipeline->notices == NULL)
		pipeline->notices =
			MemoryContextAlloc(pipeline->memory, sizeof(PipelineNotice) * PIPELINE_MOST_NOTICES);
	pipeline->notice_count = 0;
}

void
remote_report_notices(RemoteLink *link)
{
	const Remote *remote = link->remote;

	for (int i = 0; i < remote->pipeline.notice_count; i++)
	{
		const PipelineNotice *notice = &remote->pipeline.notices[i];

		ereport(notice->is_warning ? WARNING : NOTICE,
				errmsg("server \"%s\" says: %s", remote->source->server, readable(notice->message)),
				notice->detail[0] != '\0' ? errdetail_internal("%s", readable(notice->detail)) : 0,
				notice->hint[0] != '\0' ? errhint("%s", readable(notice->hint)) : 0);
	}
}

bool
remote_check(RemoteLink *link)
{
	Remote *remote = link->remote;

	if (remote->pipeline.failure_code != 0)
		ereport(ERROR, errcode(remote->pipeline.failure_code),
				errmsg("could not reach server \"%s\": %s", remote->source->server,
					   readable(remote->pipeline.failure)),
				errhint("Check that it is running, and the options of the foreign server and the "
						"user mapping."));
	return remote->pipeline.connection != NULL;
}

void
remote_send(RemoteLink *link, const char *sql, const RemoteArgument *arguments, int count)
{
	Remote *remote = link->remote;
	RemoteStatement draft = {.sender = link, .sql = sql, .count = count};

	if (!remote_check(link) || count > MAX_ARGUMENTS)
		elog(ERROR, "invalid call to server \"%s\"", remote->source->server);
	for (int i = 0; i < count; i++)
	{
		draft.values[i] = arguments[i].value;
		draft.lengths[i] = arguments[i].length;
	}
	pipeline_add(&remote->pipeline, &draft);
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
	return dial_socket(link->remote->pipeline.dial);
}

int
remote_events(const RemoteLink *link)
{
	return link->remote->pipeline.events;
}

bool
remote_is_congested(const RemoteLink *link)
{
	return pipeline_is_congested(&link->remote->pipeline);
}

Moment
remote_deadline(const RemoteLink *link)
{
	return pipeline_deadline(&link->remote->pipeline);
}

Oid
remote_local_database(const RemoteLink *link)
{
	const PGconn *connection = link->remote->pipeline.connection;
	PGPROC *process = connection != NULL ? BackendPidGetProc(PQbackendPID(connection)) : NULL;

	return process != NULL ? process->databaseId : InvalidOid;
}

const char *
remote_to_utf8(const char *text)
{
	return pg_server_to_any(text, (int) strlen(text), PG_UTF8);
}
