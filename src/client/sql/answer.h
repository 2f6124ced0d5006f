/* Runs a statement, and turns its result into what a function of the library returns. */
#ifndef DBQUEUE_CLIENT_ANSWER_H
#define DBQUEUE_CLIENT_ANSWER_H

#include "client/sql/statement.h"

/* For a statement's `columns`: a time in the form that messages have, whatever DateStyle is. */
#define ISO_8601(time) "pg_catalog.to_json(" time ") OPERATOR(pg_catalog.#>>) '{}'"

/* The server sends each message as JSON, so that one decoder serves both SQL and the sockets. */
#define MESSAGE_AS_JSON "pg_catalog.row_to_json(r)"

/* Each of these returns -1 after a failure. */

/* Returns 0. */
extern int answer_nothing(const Statement *statement, PGconn *conn, dbqueue_error *error);

/* Returns 1 or 0. */
extern int answer_boolean(const Statement *statement, PGconn *conn, dbqueue_error *error);

/* For a number that cannot be negative. Returns it, or 0 for NULL. */
extern int64_t answer_number(const Statement *statement, PGconn *conn, dbqueue_error *error);

/* Fills the list and returns its length. After a failure it is empty. */
extern int answer_messages(Statement *statement, PGconn *conn, dbqueue_messages *messages,
						   dbqueue_error *error);

/* Returns the place of the server's word among the choices, which end with NULL. */
extern int answer_choose(const char *word, const char *const *choices, dbqueue_error *error);

#endif
