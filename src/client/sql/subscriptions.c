/* The library's functions that read a subscription. */
#include "client/sql/answer.h"

static int
read_subscription(PGconn *conn, Statement *statement, const char *subscription, int max_messages,
				  int64_t wait_ms, dbqueue_messages *messages, dbqueue_error *error)
{
	statement_add(statement, "subscription", subscription);
	statement_add_wait(statement, wait_ms);
	if (max_messages != 0)
		statement_add_integer(statement, "max_messages", max_messages);
	return answer_messages(statement, conn, messages, error);
}

int
dbqueue_consume(PGconn *conn, const char *subscription, int max_messages, int64_t wait_ms,
				dbqueue_messages *messages, dbqueue_error *error)
{
	Statement statement = {.function = "consume"};

	return read_subscription(conn, &statement, subscription, max_messages, wait_ms, messages,
							 error);
}

int
dbqueue_peek(PGconn *conn, const char *subscription, int max_messages, int64_t wait_ms,
			 const char *after, dbqueue_messages *messages, dbqueue_error *error)
{
	Statement statement = {.function = "peek"};

	statement_add(&statement, "after", after);
	return read_subscription(conn, &statement, subscription, max_messages, wait_ms, messages,
							 error);
}

int
dbqueue_confirm(PGconn *conn, const char *subscription, const char *receipt, dbqueue_error *error)
{
	Statement statement = {.function = "confirm"};

	statement_add(&statement, "subscription", subscription);
	statement_add(&statement, "receipt", receipt);
	return answer_boolean(&statement, conn, error);
}
