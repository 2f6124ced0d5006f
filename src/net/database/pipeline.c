/* Sending statements over one libpq connection and collecting their results; see pipeline.h. */
#include "core/compat.h"

#include "storage/latch.h"
#include "utils/memutils.h"

#include "core/settings.h"
#include "net/database/pipeline.h"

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

void
pipeline_free_statements(dlist_head *statements)
{
	while (!dlist_is_empty(statements))
		free_statement(dlist_container(RemoteStatement, node, dlist_pop_head_node(statements)));
}

void
pipeline_close(Pipeline *pipeline)
{
	dial_hang_up(pipeline->dial);
	pipeline->connection = NULL;
	pipeline_free_statements(&pipeline->sent);
	pipeline_free_statements(&pipeline->unsent);
}

/* Keeps the first line of the reason. */
static void
fail(Pipeline *pipeline, int code, const char *reason)
{
	strlcpy(pipeline->failure, reason, Min(strcspn(reason, "\n") + 1, PIPELINE_FAILURE_BYTES));
	pipeline->failure_code = code;
	pipeline_close(pipeline);
	pipeline->on_change(pipeline);
}

void
pipeline_abandon(Pipeline *pipeline)
{
	if (pipeline->failure_code == 0)
		fail(pipeline, ERRCODE_CONNECTION_FAILURE, "the connection was given up");
}

static void
fail_as_libpq_says(Pipeline *pipeline)
{
	fail(pipeline, ERRCODE_CONNECTION_FAILURE, PQerrorMessage(pipeline->connection));
}

static void
copy_field(char *to, const PGresult *notice, int field)
{
	const char *value = PQresultErrorField(notice, field);

	strlcpy(to, value != NULL ? value : "", PIPELINE_FAILURE_BYTES);
}

static void
keep_notice(PipelineNotice *kept, const PGresult *notice)
{
	const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);

	kept->is_warning = severity != NULL && strcmp(severity, "WARNING") == 0;
	copy_field(kept->message, notice, PG_DIAG_MESSAGE_PRIMARY);
	copy_field(kept->detail, notice, PG_DIAG_MESSAGE_DETAIL);
	copy_field(kept->hint, notice, PG_DIAG_MESSAGE_HINT);
}

/*
 * A commit whose wait for a synchronous standby is cancelled succeeds, with only a warning. A
 * failover could still undo it, so its answer must not be believed.
 */
static void
take_notice(void *argument, const PGresult *notice)
{
	Pipeline *pipeline = argument;
	const char *function = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);

	if (function != NULL && strcmp(function, "SyncRepWaitForLSN") == 0)
		pipeline->is_in_doubt = true;
	else if (pipeline->notices != NULL && pipeline->notice_count < PIPELINE_MOST_NOTICES)
		keep_notice(&pipeline->notices[pipeline->notice_count++], notice);
}

static void
go_on_connecting(Pipeline *pipeline)
{
	DialProgress progress = dial_advance(pipeline->dial);

	pipeline->events = dial_events(pipeline->dial);
	if (progress == DIAL_FAILED)
	{
		int code;
		const char *reason = dial_failure(pipeline->dial, &code);

		fail(pipeline, code, reason);
	}
	else if (progress == DIAL_CONNECTED)
	{
		pipeline->connection = dial_connection(pipeline->dial);
		pipeline->events = WL_SOCKET_READABLE;
		(void) PQsetNoticeReceiver(pipeline->connection, take_notice, pipeline);
		if (PQsetnonblocking(pipeline->connection, 1) != 0 ||
			!PQenterPipelineMode(pipeline->connection))
			fail_as_libpq_says(pipeline);
	}
	if (progress != DIAL_UNCHANGED)
		pipeline->on_change(pipeline);
}

void
pipeline_start(Pipeline *pipeline, const DataSource *source)
{
	MemoryContext caller = MemoryContextSwitchTo(pipeline->memory);

	pipeline->dial = dial_create(source);
	MemoryContextSwitchTo(caller);
	dlist_init(&pipeline->sent);
	dlist_init(&pipeline->unsent);
	go_on_connecting(pipeline);
}

/* A statement's rows arrive before its commit, which can still fail. So only the sync ends it. */
static void
take_result(Pipeline *pipeline, PGresult *result)
{
	RemoteStatement *statement = dlist_head_element(RemoteStatement, node, &pipeline->sent);

	pipeline->heard_at = clock_now();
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
	if (statement->sender == NULL)
		free_statement(statement);
	else
		pipeline->on_answer(statement);
}

/* Returns, as PQflush does, 0 if everything is sent, 1 if something is left, and -1 on failure. */
static int
send_statements(Pipeline *pipeline)
{
	int left = PQflush(pipeline->connection);

	while (left == 0 && !dlist_is_empty(&pipeline->unsent))
	{
		RemoteStatement *statement =
			dlist_container(RemoteStatement, node, dlist_pop_head_node(&pipeline->unsent));
		int formats[MAX_ARGUMENTS];

		for (int i = 0; i < statement->count; i++)
			formats[i] = statement->lengths[i] != 0;
		dlist_push_tail(&pipeline->sent, &statement->node);
		if (!PQsendQueryParams(pipeline->connection, statement->sql, statement->count, NULL,
							   statement->values, statement->lengths, formats, 0) ||
			!PQpipelineSync(pipeline->connection))
			return -1;
		free_copies(statement);
		left = PQflush(pipeline->connection);
	}
	return left;
}

/* Sends what the socket takes, and then takes the results that have come. */
static void
exchange(Pipeline *pipeline)
{
	PGconn *connection = pipeline->connection;
	int left = send_statements(pipeline);
	bool was_null = false;

	if (left < 0 || !PQconsumeInput(connection))
	{
		fail_as_libpq_says(pipeline);
		return;
	}

	int events = WL_SOCKET_READABLE | (left > 0 ? WL_SOCKET_WRITEABLE : 0);

	if (events != pipeline->events)
		pipeline->on_change(pipeline);
	pipeline->events = events;

	/* PQisBusy parses the input. It comes first, so that an idle connection notices a goodbye. */
	while (!PQisBusy(connection) && !dlist_is_empty(&pipeline->sent) &&
		   PQstatus(connection) == CONNECTION_OK)
	{
		PGresult *result = PQgetResult(connection);

		/* One NULL ends the results of a statement. A second means that there is nothing more. */
		if (result == NULL && was_null)
			break;
		if (pipeline->is_in_doubt)
		{
			PQclear(result);
			fail(pipeline, ERRCODE_CONNECTION_FAILURE,
				 "its wait for a synchronous standby was cancelled");
			return;
		}
		was_null = result == NULL;
		if (result != NULL)
			take_result(pipeline, result);
	}
	if (PQstatus(connection) != CONNECTION_OK)
		fail_as_libpq_says(pipeline);
}

void
pipeline_pump(Pipeline *pipeline)
{
	if (pipeline->connection == NULL && pipeline->failure_code == 0)
		go_on_connecting(pipeline);
	if (pipeline->connection == NULL)
		return;

	/*
	 * Room in a socket that was full counts as a sign of life. Otherwise a large statement would
	 * time out on a slow network.
	 */
	if (pipeline_is_congested(pipeline) &&
		dial_socket_is_ready(pipeline->dial, WL_SOCKET_WRITEABLE))
		pipeline->heard_at = clock_now();
	exchange(pipeline);
	if (pipeline->connection != NULL && clock_now() >= pipeline_deadline(pipeline))
		fail(pipeline, ERRCODE_CONNECTION_FAILURE, "no answer within dbqueue.remote_timeout");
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
pipeline_add(Pipeline *pipeline, const RemoteStatement *draft)
{
	RemoteStatement copy = *draft;

	Assert(pipeline->connection != NULL);
	copy_values(&copy, pipeline->memory);

	RemoteStatement *statement = MemoryContextAlloc(pipeline->memory, sizeof(RemoteStatement));

	*statement = copy;

	/* Silence counts only while the server owes an answer. */
	if (dlist_is_empty(&pipeline->sent))
		pipeline->heard_at = clock_now();
	dlist_push_tail(&pipeline->unsent, &statement->node);
	exchange(pipeline);
}

void
pipeline_forget(Pipeline *pipeline, const void *sender)
{
	dlist_mutable_iter iterator;

	dlist_foreach_modify(iterator, &pipeline->sent)
	{
		RemoteStatement *statement = dlist_container(RemoteStatement, node, iterator.cur);

		if (statement->sender == sender)
			statement->sender = NULL;
	}
	dlist_foreach_modify(iterator, &pipeline->unsent)
	{
		RemoteStatement *statement = dlist_container(RemoteStatement, node, iterator.cur);

		if (statement->sender != sender)
			continue;
		dlist_delete(&statement->node);
		free_statement(statement);
	}
}

bool
pipeline_is_congested(const Pipeline *pipeline)
{
	return pipeline->connection != NULL && (pipeline->events & WL_SOCKET_WRITEABLE) != 0;
}

Moment
pipeline_deadline(Pipeline *pipeline)
{
	if (pipeline->connection == NULL)
		return dial_deadline(pipeline->dial);
	if (dlist_is_empty(&pipeline->sent))
		return MOMENT_NEVER;
	return clock_after(pipeline->heard_at, setting_remote_timeout);
}
