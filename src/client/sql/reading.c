/* The library's functions that read a queue's messages and settle their leases through SQL. */
#include "client/sql/answer.h"

/* The three SQL functions that return messages. */
typedef enum Reading
{
	READ_DEQUEUE,
	READ_BROWSE,
	READ_RECEIVE
} Reading;

static void
add_read_options(Statement *statement, Reading reading, const dbqueue_read_options *options)
{
	statement_add(statement, "subject", options->subject);
	statement_add(statement, "message_type", options->message_type);
	if (options->id != NULL)
		statement_add_integer(statement, "id", *options->id);
	if (options->max_messages != 0)
		statement_add_integer(statement, "max_messages", options->max_messages);
	if (reading != READ_BROWSE)
		statement_add_wait(statement, options->wait_ms);
	if (reading == READ_BROWSE && options->after != 0)
		statement_add_integer(statement, "after", options->after);
	if (reading == READ_RECEIVE && options->lease_ms != 0)
		statement_add_interval(statement, "lease", options->lease_ms);
}

static int
read_messages(PGconn *conn, Reading reading, const char *queue, const dbqueue_read_options *options,
			  dbqueue_messages *messages, dbqueue_error *error)
{
	static const char *const functions[] = {
		[READ_DEQUEUE] = "dequeue", [READ_BROWSE] = "browse", [READ_RECEIVE] = "receive"};
	Statement statement = {.function = functions[reading]};

	statement_add(&statement, "queue", queue);
	if (options != NULL)
		add_read_options(&statement, reading, options);
	return answer_messages(&statement, conn, messages, error);
}

int
dbqueue_dequeue(PGconn *conn, const char *queue, const dbqueue_read_options *options,
				dbqueue_messages *messages, dbqueue_error *error)
{
	return read_messages(conn, READ_DEQUEUE, queue, options, messages, error);
}

int
dbqueue_browse(PGconn *conn, const char *queue, const dbqueue_read_options *options,
			   dbqueue_messages *messages, dbqueue_error *error)
{
	return read_messages(conn, READ_BROWSE, queue, options, messages, error);
}

int
dbqueue_receive(PGconn *conn, const char *queue, const dbqueue_read_options *options,
				dbqueue_messages *messages, dbqueue_error *error)
{
	return read_messages(conn, READ_RECEIVE, queue, options, messages, error);
}

/* Runs a call that takes a receipt. Returns 1 if the lease was still held, 0 if not, or -1. */
static int
act_on_lease(PGconn *conn, Statement *statement, const char *queue, const char *receipt,
			 dbqueue_error *error)
{
	statement_add(statement, "queue", queue);
	statement_add(statement, "receipt", receipt);
	return answer_boolean(statement, conn, error);
}

int
dbqueue_ack(PGconn *conn, const char *queue, const char *receipt, dbqueue_error *error)
{
	Statement statement = {.function = "ack"};

	return act_on_lease(conn, &statement, queue, receipt, error);
}

int
dbqueue_complete(PGconn *conn, const char *queue, const char *receipt, const char *result,
				 dbqueue_error *error)
{
	Statement statement = {.function = "complete"};

	statement_add(&statement, "result", result);
	return act_on_lease(conn, &statement, queue, receipt, error);
}

int
dbqueue_release(PGconn *conn, const char *queue, const char *receipt, int64_t delay_ms,
				dbqueue_error *error)
{
	Statement statement = {.function = "release"};

	statement_add_interval(&statement, "delay", delay_ms);
	return act_on_lease(conn, &statement, queue, receipt, error);
}

int
dbqueue_extend_lease(PGconn *conn, const char *queue, const char *receipt, int64_t lease_ms,
					 dbqueue_error *error)
{
	Statement statement = {.function = "extend_lease"};

	statement_add_interval(&statement, "lease", lease_ms);
	return act_on_lease(conn, &statement, queue, receipt, error);
}

int
dbqueue_nack(PGconn *conn, const char *queue, const char *receipt, int64_t delay_ms,
			 const char *reason, bool retry, dbqueue_error *error)
{
	Statement statement = {.function = "nack"};

	if (delay_ms >= 0)
		statement_add_interval(&statement, "delay", delay_ms);
	statement_add(&statement, "reason", reason);
	statement_add_boolean(&statement, "retry", retry);
	return act_on_lease(conn, &statement, queue, receipt, error);
}
