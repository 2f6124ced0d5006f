/* Calls of the extension's functions. Values travel as parameters, never in the query's text. */
#ifndef DBQUEUE_CLIENT_STATEMENT_H
#define DBQUEUE_CLIENT_STATEMENT_H

#include "dbqueue.h"

#define STATEMENT_MAX_ARGUMENTS 32

typedef struct Statement
{
	const char *function;
	const char *columns; /* of the result, which is named "r"; NULL for all */
	int count;			 /* may pass the limit, which statement_run then reports */
	const char *names[STATEMENT_MAX_ARGUMENTS];
	const char *values[STATEMENT_MAX_ARGUMENTS];
	char numbers[STATEMENT_MAX_ARGUMENTS][40];
} Statement;

/* A NULL value is SQL's NULL. */
extern void statement_add(Statement *statement, const char *name, const char *value);
extern void statement_add_all(Statement *statement, const dbqueue_argument *arguments);
extern void statement_add_integer(Statement *statement, const char *name, int64_t value);
extern void statement_add_interval(Statement *statement, const char *name, int64_t milliseconds);

extern PGresult *statement_run(const Statement *statement, PGconn *conn, dbqueue_error *error);

#endif
