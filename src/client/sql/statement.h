/*
 * A call of one of the extension's functions, with named arguments. The library, the command and
 * the console all build the SQL of their calls here.
 *
 * When a statement runs, its values travel as parameters and are never part of the query's text.
 * The names of the function and of its arguments are, so they must be plain lower-case words.
 */
#ifndef DBQUEUE_CLIENT_STATEMENT_H
#define DBQUEUE_CLIENT_STATEMENT_H

#include <stdio.h>

#include "dbqueue.h"

#define STATEMENT_MAX_ARGUMENTS 32

typedef enum ArgumentKind
{
	ARGUMENT_TEXT, /* a value of any type in its text form, or NULL */
	ARGUMENT_BOOLEAN,
	ARGUMENT_INTEGER,
	ARGUMENT_BIGINT, /* an integer that needs more than 32 bits */
	ARGUMENT_LIST
} ArgumentKind;

typedef struct Argument
{
	const char *name;
	ArgumentKind kind;
	const char *text;			 /* the value, unless it is a list */
	const char *const *elements; /* the value of a list */
	size_t element_count;
	char digits[32]; /* where `text` points if the value was given as a number */
} Argument;

/*
 * To make one, set `function` and leave the rest zero, or set what you need. A statement copies no
 * string, so the names and values must outlive it. It must not be copied either.
 */
typedef struct Statement
{
	const char *function;

	/* What to select from the function's rows, which are named "r". NULL selects every column. */
	const char *columns;

	/* The function returns a single value, so the call needs no FROM clause. */
	bool is_scalar;

	/* It is a procedure, which is run by CALL and need return no row. */
	bool is_procedure;

	/*
	 * Booleans, integers and lists are sent with the types that they would have as constants.
	 * Otherwise the server takes each type from the function. It matters to set_option, whose value
	 * may be of any type.
	 */
	bool sends_types;

	/* Arguments beyond the limit share the last place, and the call is then refused. */
	int count;
	Argument arguments[STATEMENT_MAX_ARGUMENTS + 1];
} Statement;

/* Each of these adds an argument. A NULL value or element is SQL's NULL. */
extern void statement_add(Statement *statement, const char *name, const char *value);
extern void statement_add_boolean(Statement *statement, const char *name, bool value);
extern void statement_add_integer(Statement *statement, const char *name, int64_t value);
extern void statement_add_interval(Statement *statement, const char *name, int64_t milliseconds);
extern void statement_add_list(Statement *statement, const char *name, const char *const *elements,
							   size_t count);

/* Adds the argument "wait", which may be DBQUEUE_FOREVER. */
extern void statement_add_wait(Statement *statement, int64_t milliseconds);

/* Adds each argument of the list, which may be NULL. */
extern void statement_add_all(Statement *statement, const dbqueue_argument *arguments);

/* Runs the call and returns its rows, or NULL after any failure. */
extern PGresult *statement_run(const Statement *statement, PGconn *conn, dbqueue_error *error);

/*
 * Like statement_run, but returns the server's result even if that is an error. NULL means that
 * there is no result, and `error` then says why.
 */
extern PGresult *statement_send(const Statement *statement, PGconn *conn, dbqueue_error *error);

/* Runs SQL that is no call of dbqueue's, with at most one parameter, as statement_run does. */
extern PGresult *statement_run_text(PGconn *conn, const char *query, int count, const char *value,
									dbqueue_error *error);

/* Writes the call for a person to read, with its values as constants. Returns 0 or -1. */
extern int statement_print(const Statement *statement, FILE *out, dbqueue_error *error);

#endif
