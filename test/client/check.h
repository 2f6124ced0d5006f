/* What the tests of libdbqueue on a connection share. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <dbqueue.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define ARGUMENTS(...) ((const dbqueue_argument[]){__VA_ARGS__, {NULL, NULL}})

static PGconn *conn;
static dbqueue_error error;

static inline void
check(bool holds, const char *condition, int line)
{
	if (holds)
		return;
	fprintf(stderr, "line %d: %s\nlast error: %s %s\n", line, condition, error.sqlstate,
			error.message);
	exit(EXIT_FAILURE);
}

static inline bool
equal(const char *text, const char *expected)
{
	return text != NULL && strcmp(text, expected) == 0;
}

static inline bool
yields(PGresult *result, const char *column, const char *expected)
{
	bool matches =
		PQntuples(result) == 1 && equal(PQgetvalue(result, 0, PQfnumber(result, column)), expected);

	PQclear(result);
	return matches;
}

#endif
