/* The library's administration functions, each of which is one call of an SQL function. */
#include "client/sql/answer.h"

#define ARGUMENTS(...) ((const dbqueue_argument[]){__VA_ARGS__, {NULL, NULL}})

PGresult *
dbqueue_call(PGconn *conn, const char *function, const dbqueue_argument *arguments,
			 dbqueue_error *error)
{
	Statement statement = {.function = function};

	statement_add_all(&statement, arguments);
	return statement_run(&statement, conn, error);
}

/* Calls the function with the arguments of both lists, and discards its result. */
static int
perform(PGconn *conn, const char *function, const dbqueue_argument *required,
		const dbqueue_argument *more, dbqueue_error *error)
{
	Statement statement = {.function = function};

	statement_add_all(&statement, required);
	statement_add_all(&statement, more);
	return answer_nothing(&statement, conn, error);
}

int
dbqueue_create_message_type(PGconn *conn, const char *name, const char *columns,
							const dbqueue_argument *more, dbqueue_error *error)
{
	return perform(conn, "create_message_type", ARGUMENTS({"name", name}, {"columns", columns}),
				   more, error);
}

int
dbqueue_create_queue(PGconn *conn, const char *name, const dbqueue_argument *more,
					 dbqueue_error *error)
{
	return perform(conn, "create_queue", ARGUMENTS({"name", name}), more, error);
}

int
dbqueue_drop_queue(PGconn *conn, const char *name, const dbqueue_argument *more,
				   dbqueue_error *error)
{
	return perform(conn, "drop_queue", ARGUMENTS({"name", name}), more, error);
}

int
dbqueue_create_transfer(PGconn *conn, const char *name, const char *source, const char *target,
						const dbqueue_argument *more, dbqueue_error *error)
{
	return perform(conn, "create_transfer",
				   ARGUMENTS({"name", name}, {"source", source}, {"target", target}), more, error);
}

int
dbqueue_create_cron(PGconn *conn, const char *name, const char *queue, const char *cron,
					const dbqueue_argument *more, dbqueue_error *error)
{
	return perform(conn, "create_cron", ARGUMENTS({"name", name}, {"queue", queue}, {"cron", cron}),
				   more, error);
}

int
dbqueue_create_subscription(PGconn *conn, const char *name, const char *queue,
							const dbqueue_argument *more, dbqueue_error *error)
{
	return perform(conn, "create_subscription", ARGUMENTS({"name", name}, {"queue", queue}), more,
				   error);
}

int
dbqueue_drop_service(PGconn *conn, const char *service, const dbqueue_argument *more,
					 dbqueue_error *error)
{
	return perform(conn, "drop_service", ARGUMENTS({"service", service}), more, error);
}

int
dbqueue_pause(PGconn *conn, const char *service, dbqueue_error *error)
{
	return perform(conn, "pause", ARGUMENTS({"service", service}), NULL, error);
}

int
dbqueue_resume(PGconn *conn, const char *service, dbqueue_error *error)
{
	return perform(conn, "resume", ARGUMENTS({"service", service}), NULL, error);
}

int
dbqueue_set_option(PGconn *conn, const char *kind, const char *name, const char *option,
				   const char *value, dbqueue_error *error)
{
	return perform(conn, "set_option",
				   ARGUMENTS({"kind", kind}, {"name", name}, {"option", option}, {"value", value}),
				   NULL, error);
}

int
dbqueue_define(PGconn *conn, const char *kind, const char *name, const char *options,
			   dbqueue_error *error)
{
	static const char *const outcomes[] = {[DBQUEUE_UNCHANGED] = "unchanged",
										   [DBQUEUE_CREATED] = "created",
										   [DBQUEUE_ALTERED] = "altered",
										   NULL};
	Statement statement = {.function = "define"};

	statement_add(&statement, "kind", kind);
	statement_add(&statement, "name", name);
	statement_add(&statement, "options", options != NULL ? options : "{}");

	PGresult *result = statement_run(&statement, conn, error);
	int outcome = result != NULL ? answer_choose(PQgetvalue(result, 0, 0), outcomes, error) : -1;

	PQclear(result);
	return outcome;
}

int64_t
dbqueue_rewind_to(PGconn *conn, const char *service, const char *at, dbqueue_error *error)
{
	Statement statement = {.function = "rewind_to"};

	statement_add(&statement, "service", service);
	statement_add(&statement, "at", at);
	return answer_number(&statement, conn, error);
}

int
dbqueue_rewind_listener(PGconn *conn, const char *publisher, const char *listener, int64_t msg_no,
						dbqueue_error *error)
{
	Statement statement = {.function = "rewind_listener"};

	statement_add(&statement, "publisher", publisher);
	statement_add(&statement, "listener", listener);
	statement_add_integer(&statement, "msg_no", msg_no);
	return answer_nothing(&statement, conn, error);
}

int
dbqueue_skip_message(PGconn *conn, const char *service, int64_t msg_no, dbqueue_error *error)
{
	Statement statement = {.function = "skip_message"};

	statement_add(&statement, "service", service);
	statement_add_integer(&statement, "msg_no", msg_no);
	return answer_nothing(&statement, conn, error);
}

int
dbqueue_take_over_domain(PGconn *conn, dbqueue_error *error)
{
	return perform(conn, "take_over_domain", NULL, NULL, error);
}

int
dbqueue_backfill(PGconn *conn, const char *capture, int batch_size, dbqueue_error *error)
{
	Statement statement = {.function = "backfill", .is_procedure = true};

	statement_add(&statement, "capture", capture);
	if (batch_size != 0)
		statement_add_integer(&statement, "batch_size", batch_size);
	return answer_nothing(&statement, conn, error);
}

PGresult *
dbqueue_keys(PGconn *conn, const char *queue, int max_keys, const char *key, dbqueue_error *error)
{
	Statement statement = {
		.function = "keys",
		.columns = "r.key, r.waiting, r.in_flight, (EXTRACT(epoch FROM r.oldest_age)"
				   " OPERATOR(pg_catalog.*) 1000)::bigint AS oldest_age_ms, r.blocked_by"};

	statement_add(&statement, "queue", queue);
	statement_add(&statement, "key", key);
	if (max_keys != 0)
		statement_add_integer(&statement, "max_keys", max_keys);
	return statement_run(&statement, conn, error);
}

PGresult *
dbqueue_cron_times(PGconn *conn, const char *cron, const char *time_zone, const char *after,
				   int count, dbqueue_error *error)
{
	Statement statement = {.function = "cron_times", .columns = ISO_8601("r") " AS at"};

	statement_add(&statement, "cron", cron);
	statement_add(&statement, "time_zone", time_zone);
	if (after != NULL)
		statement_add(&statement, "after", after);
	if (count != 0)
		statement_add_integer(&statement, "count", count);
	return statement_run(&statement, conn, error);
}

PGresult *
dbqueue_domain_health(PGconn *conn, int64_t wait_ms, dbqueue_error *error)
{
	Statement statement = {.function = "domain_health"};

	if (wait_ms != 0)
		statement_add_wait(&statement, wait_ms);
	return statement_run(&statement, conn, error);
}

PGresult *
dbqueue_definitions(PGconn *conn, dbqueue_error *error)
{
	return dbqueue_call(conn, "definitions", NULL, error);
}
