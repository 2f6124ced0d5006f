/*
 * dbqueue consume: prints a subscription's messages, and confirms them once they are written.
 *
 * No transaction is open while it writes, so a slow reader of the output holds no lock.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/database.h"
#include "cli/endpoint.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/session.h"
#include "client/error.h"

/* A message ends the wait at once. It has a limit only so that a silent server is noticed. */
#define WAIT_MS 10000

#define SQLSTATE_UNDEFINED_FUNCTION "42883"

/* The columns of a batch. */
enum
{
	COLUMN_JSON,
	COLUMN_RECEIPT
};

typedef struct Consumer
{
	Session session;
	char *subscription; /* as an SQL constant */
	int batch_size;
	int64_t printed;
	dbqueue_error error;
} Consumer;

/* Reads no message, but fails as the real calls would: for the subscription, and for each right. */
static int
check_subscription(Consumer *consumer)
{
	const char *name = consumer->subscription;
	PGresult *result =
		session_begin(&consumer->session, 0, &consumer->error,
					  "SELECT FROM dbqueue.consume(%s, 0);"
					  " SELECT dbqueue.confirm(%s, receipt) FROM dbqueue.peek(%s, 0); ROLLBACK",
					  name, name, name);

	if (result != NULL)
	{
		PQclear(result);
		return EXIT_OK;
	}
	if (strcmp(consumer->error.sqlstate, SQLSTATE_UNDEFINED_FUNCTION) == 0)
	{
		error_set(&consumer->error, SQLSTATE_UNDEFINED_FUNCTION,
				  "this database's version of dbqueue has no subscriptions");
		error_add_hint(&consumer->error, "Run ALTER EXTENSION dbqueue UPDATE.");
	}
	return report_error(NULL, &consumer->error);
}

/* Returns NULL after a failure. A signal ends the wait. */
static PGresult *
peek(Consumer *consumer, int count, int wait_ms)
{
	consumer->session.interrupt = wait_ms > 0 ? endpoint_stop_descriptor() : -1;
	return session_begin(
		&consumer->session, wait_ms, &consumer->error,
		"SELECT pg_catalog.row_to_json(ROW(msg_no, msg_id, msg_type, msg_subject, msg_priority,"
		" msg_time, msg_sender, msg_origin, msg_headers, msg_due, msg_expires, msg_attempts,"
		" body)::dbqueue.message), receipt FROM dbqueue.peek(%s, %d, wait => '%d ms'); COMMIT",
		consumer->subscription, count, wait_ms);
}

/* Confirms the first `count` messages of the batch. Returns 0 or -1. */
static int
confirm(Consumer *consumer, const PGresult *batch, int count)
{
	if (count == 0)
		return 0;
	consumer->session.interrupt = -1;

	char *receipt = session_quote(PQgetvalue(batch, count - 1, COLUMN_RECEIPT));
	PGresult *result =
		session_begin(&consumer->session, 0, &consumer->error, "SELECT dbqueue.confirm(%s, %s)",
					  consumer->subscription, receipt);
	int status = result != NULL ? session_commit(&consumer->session, &consumer->error) : -1;

	PQclear(result);
	free(receipt);
	return status;
}

/*
 * A new connection may lead to a promoted standby, where the old receipts do not fit. So this reads
 * the messages again, and confirms only as far as they are the ones that were printed.
 */
static int
confirm_again(Consumer *consumer, const PGresult *printed)
{
	PGresult *batch = peek(consumer, PQntuples(printed), 0);
	int same = 0;

	if (batch == NULL)
		return -1;
	while (same < PQntuples(batch) && strcmp(PQgetvalue(batch, same, COLUMN_JSON),
											 PQgetvalue(printed, same, COLUMN_JSON)) == 0)
		same++;

	int status = confirm(consumer, batch, same);

	PQclear(batch);
	return status;
}

/* After a failure, pauses and returns true if it is worth another try. */
static bool
recover(Consumer *consumer)
{
	session_roll_back(&consumer->session);
	if (endpoint_stop_signal() != 0 || !session_may_recover(&consumer->session, &consumer->error))
		return false;
	session_recover(&consumer->session, &consumer->error);
	return true;
}

static int
print_and_confirm(Consumer *consumer, const PGresult *batch)
{
	int status = EXIT_OK;
	size_t bytes = 0;

	for (int row = 0; status == EXIT_OK && row < PQntuples(batch); row++)
	{
		status = output_line(PQgetvalue(batch, row, COLUMN_JSON));
		bytes += (size_t) PQgetlength(batch, row, COLUMN_JSON);
	}
	if (status != EXIT_OK || output_sync() != EXIT_OK)
	{
		report("the last messages are not confirmed, and will come again");
		return EXIT_FAILED;
	}
	consumer->printed += PQntuples(batch);
	consumer->batch_size = output_next_batch_size(consumer->batch_size, bytes);

	bool has_failed = confirm(consumer, batch, PQntuples(batch)) < 0;

	while (has_failed && recover(consumer))
		has_failed = confirm_again(consumer, batch) < 0;
	return has_failed ? report_error("the last messages may come again", &consumer->error)
					  : EXIT_OK;
}

static int
pass_batch(Consumer *consumer, int64_t wanted)
{
	int count = wanted < consumer->batch_size ? (int) wanted : consumer->batch_size;

	/* After trouble it does not wait, so that the end of the trouble is reported at once. */
	PGresult *batch = peek(consumer, count, consumer->session.pause_ms == 0 ? WAIT_MS : 0);

	if (batch != NULL)
	{
		session_note_success(&consumer->session);

		int status = PQntuples(batch) > 0 ? print_and_confirm(consumer, batch) : EXIT_OK;

		PQclear(batch);
		return status;
	}
	if (recover(consumer) || endpoint_stop_signal() != 0)
		return EXIT_OK;

	/* One message that cannot be sent as UTF-8 fails its batch. Those before it are still due. */
	consumer->batch_size = 1;
	return count > 1 ? EXIT_OK : report_error(NULL, &consumer->error);
}

/* Only the first connection must succeed, so that a wrong host or password shows at once. */
int
run_consume(const Options *options)
{
	char *conninfo = database_conninfo(options);
	Consumer consumer = {.session = {.conninfo = conninfo, .interrupt = -1},
						 .subscription = session_quote(options->operands[0]),
						 .batch_size = 1};
	int64_t wanted = options->count > 0 ? options->count : INT64_MAX;
	int status = check_subscription(&consumer);

	endpoint_catch_signals(NULL);
	while (status == EXIT_OK && endpoint_stop_signal() == 0 && consumer.printed < wanted)
		status = pass_batch(&consumer, wanted - consumer.printed);
	session_close(&consumer.session);
	free(consumer.subscription);
	free(conninfo);
	return endpoint_final_status(options, consumer.printed, status);
}
