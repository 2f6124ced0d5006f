/* The library's functions that follow a job, or change one that waits. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/decode.h"
#include "client/error.h"
#include "client/sql/answer.h"

/* What is selected from track and history. Only history has the last column. */
enum
{
	COLUMN_NO,
	COLUMN_STATE,
	COLUMN_ATTEMPTS,
	COLUMN_DUE,
	COLUMN_LAST_ERROR,
	COLUMN_RESULT,
	COLUMN_FINISHED_AT,
	COLUMN_MESSAGE
};

#define ENDING_COLUMNS ", r.last_error, r.result, " ISO_8601("r.finished_at")
#define TRACK_COLUMNS "r.msg_no, r.state, r.attempts, " ISO_8601("r.due") ENDING_COLUMNS
#define HISTORY_COLUMNS \
	"r.msg_no, r.outcome, r.msg_attempts, NULL" ENDING_COLUMNS ", " MESSAGE_AS_JSON

/* Copies the value into the free space at *room, and moves *room past it. */
static const char *
store_value(char **room, const PGresult *result, int row, int column)
{
	char *copy = *room;

	if (PQgetisnull(result, row, column))
		return NULL;
	*room = stpcpy(copy, PQgetvalue(result, row, column)) + 1;
	return copy;
}

/* A job and its texts are one allocation, and its message is another. */
static dbqueue_job *
read_job(const PGresult *result, int row, dbqueue_error *error)
{
	size_t size = sizeof(dbqueue_job);

	for (int column = 0; column < COLUMN_MESSAGE; column++)
		size += (size_t) PQgetlength(result, row, column) + 1;

	dbqueue_job *job = calloc(1, size);

	if (job == NULL)
	{
		error_no_memory(error);
		return NULL;
	}

	char *room = (char *) (job + 1);

	job->no = strtoll(PQgetvalue(result, row, COLUMN_NO), NULL, 10);
	job->state = store_value(&room, result, row, COLUMN_STATE);
	job->attempts = (int) strtol(PQgetvalue(result, row, COLUMN_ATTEMPTS), NULL, 10);
	job->due = store_value(&room, result, row, COLUMN_DUE);
	job->last_error = store_value(&room, result, row, COLUMN_LAST_ERROR);
	job->result = store_value(&room, result, row, COLUMN_RESULT);
	job->finished_at = store_value(&room, result, row, COLUMN_FINISHED_AT);
	if (PQnfields(result) <= COLUMN_MESSAGE)
		return job;

	const char *json = PQgetvalue(result, row, COLUMN_MESSAGE);

	job->message =
		decode_message((Span){json, json + PQgetlength(result, row, COLUMN_MESSAGE)}, NULL, error);
	if (job->message != NULL)
		return job;
	free(job);
	return NULL;
}

static int
read_jobs(PGconn *conn, const Statement *statement, dbqueue_jobs *jobs, dbqueue_error *error)
{
	PGresult *result = statement_run(statement, conn, error);
	int count = result != NULL ? PQntuples(result) : -1;

	jobs->count = 0;
	jobs->items = count > 0 ? calloc((size_t) count, sizeof(*jobs->items)) : NULL;
	if (count > 0 && jobs->items == NULL)
	{
		error_no_memory(error);
		count = -1;
	}
	for (int row = 0; row < count; row++)
	{
		dbqueue_job *job = read_job(result, row, error);

		if (job != NULL)
			jobs->items[jobs->count++] = job;
		else
		{
			dbqueue_jobs_free(jobs);
			count = -1;
		}
	}
	PQclear(result);
	return count;
}

void
dbqueue_jobs_free(dbqueue_jobs *jobs)
{
	for (size_t i = 0; i < jobs->count; i++)
	{
		free((dbqueue_message *) jobs->items[i]->message);
		free(jobs->items[i]);
	}
	free(jobs->items);
	*jobs = (dbqueue_jobs){0};
}

int
dbqueue_track(PGconn *conn, const char *queue, int64_t id, int64_t wait_ms, dbqueue_jobs *jobs,
			  dbqueue_error *error)
{
	Statement statement = {.function = "track", .columns = TRACK_COLUMNS};

	statement_add(&statement, "queue", queue);
	statement_add_integer(&statement, "id", id);
	statement_add_wait(&statement, wait_ms);
	return read_jobs(conn, &statement, jobs, error);
}

int
dbqueue_history(PGconn *conn, const char *queue, const dbqueue_history_options *options,
				dbqueue_jobs *jobs, dbqueue_error *error)
{
	Statement statement = {.function = "history", .columns = HISTORY_COLUMNS};

	statement_add(&statement, "queue", queue);
	if (options != NULL)
	{
		statement_add(&statement, "before", options->before);
		statement_add(&statement, "subject", options->subject);
		statement_add(&statement, "outcome", options->outcome);
		if (options->id != NULL)
			statement_add_integer(&statement, "id", *options->id);
		if (options->max_messages != 0)
			statement_add_integer(&statement, "max_messages", options->max_messages);
	}
	return read_jobs(conn, &statement, jobs, error);
}

int
dbqueue_cancel(PGconn *conn, const char *queue, int64_t id, dbqueue_error *error)
{
	Statement statement = {.function = "cancel"};

	statement_add(&statement, "queue", queue);
	statement_add_integer(&statement, "id", id);
	return (int) answer_number(&statement, conn, error);
}

int
dbqueue_reschedule(PGconn *conn, const char *queue, int64_t id, const char *run_at,
				   dbqueue_error *error)
{
	Statement statement = {.function = "reschedule"};

	statement_add(&statement, "queue", queue);
	statement_add_integer(&statement, "id", id);
	statement_add(&statement, "run_at", run_at);
	return (int) answer_number(&statement, conn, error);
}

/* Returns the text form of the array, which the caller frees, or NULL if memory runs out. */
static char *
array_of_numbers(const int64_t *numbers, size_t count)
{
	char *array = calloc(count + 1, sizeof("-9223372036854775808,"));
	char *at = array;

	if (array == NULL)
		return NULL;
	*at++ = '{';
	for (size_t i = 0; i < count; i++)
		at += sprintf(at, "%s%" PRId64, i > 0 ? "," : "", numbers[i]);
	*at = '}';
	return array;
}

int64_t
dbqueue_redrive_messages(PGconn *conn, const char *queue, const int64_t *msg_nos, size_t count,
						 const char *to_queue, dbqueue_error *error)
{
	Statement statement = {.function = "redrive_messages"};
	char *array = array_of_numbers(msg_nos, count);

	if (array == NULL)
		return error_no_memory(error);
	statement_add(&statement, "queue", queue);
	statement_add(&statement, "msg_nos", array);
	statement_add(&statement, "to_queue", to_queue);

	int64_t moved = answer_number(&statement, conn, error);

	free(array);
	return moved;
}
