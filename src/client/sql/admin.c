/* The library's administration functions, each of which is one call of an SQL function. */
#include "client/sql/statement.h"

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

	PGresult *result = statement_run(&statement, conn, error);

	if (result == NULL)
		return -1;
	PQclear(result);
	return 0;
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
