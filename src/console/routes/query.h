/*
 * The queries in console/queries, one to a file.
 *
 * A file whose first line is like "-- GET /api/keys?queue&key" is also that route. The names stand
 * for $1, $2 and so on, and the query's one value is the answer. So PostgreSQL builds the JSON, and
 * gives as strings whatever a browser would round as a number.
 *
 * The console also serves a database whose extension has not been updated from 0.1.0. Where that
 * needs other SQL, a file has the lines "\if :is_updated", "\else" and "\endif", as for psql. They
 * do not nest.
 */
#ifndef DBQUEUE_CONSOLE_QUERY_H
#define DBQUEUE_CONSOLE_QUERY_H

#include <stdbool.h>

#include "console/routes/reply.h"

/* Runs the query of that name in the connection's transaction. */
PGresult *query_send(PGconn *connection, const char *name, int count,
					 const char *const *parameters);

/* Runs it in a read-only transaction of its own. */
PGresult *query_read(const char *name, int count, const char *const *parameters);

bool query_has_route(const char *path);
Reply query_answer(const char *path, const Request *request);

#endif
