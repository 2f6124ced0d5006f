/* Writes the SQL of a call, and runs it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/error.h"
#include "client/sql/quote.h"
#include "client/sql/statement.h"

#define MAX_NAME_BYTES 63

/* This stands in for DBQUEUE_FOREVER, since the end of a wait must fit in a timestamp. */
#define CENTURY_MS (INT64_C(100) * 365 * 24 * 60 * 60 * 1000)

/* A printed call with more arguments than this has each on a line of its own. */
#define MAX_ARGUMENTS_IN_LINE 2

/* The OIDs of built-in types, which never change. With 0 the server infers the type. */
static const Oid type_of_kind[] = {[ARGUMENT_TEXT] = 0,
								   [ARGUMENT_BOOLEAN] = 16,
								   [ARGUMENT_INTEGER] = 23,
								   [ARGUMENT_BIGINT] = 20,
								   [ARGUMENT_LIST] = 1009};

static Argument *
add(Statement *statement, const char *name, ArgumentKind kind, const char *text)
{
	int place =
		statement->count < STATEMENT_MAX_ARGUMENTS ? statement->count : STATEMENT_MAX_ARGUMENTS;

	statement->count++;
	statement->arguments[place] = (Argument){.name = name, .kind = kind, .text = text};
	return &statement->arguments[place];
}

void
statement_add(Statement *statement, const char *name, const char *value)
{
	add(statement, name, ARGUMENT_TEXT, value);
}

void
statement_add_all(Statement *statement, const dbqueue_argument *arguments)
{
	for (; arguments != NULL && arguments->name != NULL; arguments++)
		statement_add(statement, arguments->name, arguments->value);
}

void
statement_add_boolean(Statement *statement, const char *name, bool value)
{
	add(statement, name, ARGUMENT_BOOLEAN, value ? "true" : "false");
}

static void
set_number(Argument *argument, int64_t value, const char *unit)
{
	snprintf(argument->digits, sizeof(argument->digits), "%" PRId64 "%s", value, unit);
	argument->text = argument->digits;
}

void
statement_add_integer(Statement *statement, const char *name, int64_t value)
{
	bool is_big = value < INT32_MIN || value > INT32_MAX;

	set_number(add(statement, name, is_big ? ARGUMENT_BIGINT : ARGUMENT_INTEGER, NULL), value, "");
}

void
statement_add_interval(Statement *statement, const char *name, int64_t milliseconds)
{
	set_number(add(statement, name, ARGUMENT_TEXT, NULL), milliseconds, " ms");
}

void
statement_add_wait(Statement *statement, int64_t milliseconds)
{
	bool is_endless = milliseconds == DBQUEUE_FOREVER || milliseconds > CENTURY_MS;

	statement_add_interval(statement, "wait", is_endless ? CENTURY_MS : milliseconds);
}

void
statement_add_list(Statement *statement, const char *name, const char *const *elements,
				   size_t count)
{
	Argument *argument = add(statement, name, ARGUMENT_LIST, NULL);

	argument->elements = elements;
	argument->element_count = count;
}

static int
check_name(const char *name, dbqueue_error *error)
{
	size_t length = name != NULL ? strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") : 0;

	if (length > 0 && length <= MAX_NAME_BYTES && name[length] == '\0')
		return 0;
	return error_set(error, "42602",
					 "\"%s\" is not the name of a function, view or argument of dbqueue",
					 name != NULL ? name : "");
}

static int
check_statement(const Statement *statement, dbqueue_error *error)
{
	if (statement->count > STATEMENT_MAX_ARGUMENTS)
		return error_set(error, "54023", "a call takes at most %d arguments",
						 STATEMENT_MAX_ARGUMENTS);

	int status = check_name(statement->function, error);

	for (int i = 0; status == 0 && i < statement->count; i++)
		status = check_name(statement->arguments[i].name, error);
	return status;
}

static void
write_text(FILE *out, const char *text)
{
	if (text != NULL)
		quote_text(out, text);
	else
		fputs("NULL", out);
}

static void
write_constant(FILE *out, const Argument *argument)
{
	if (argument->kind == ARGUMENT_TEXT)
		write_text(out, argument->text);
	else if (argument->kind != ARGUMENT_LIST)
		fputs(argument->text, out);
	else
	{
		fputs("ARRAY[", out);
		for (size_t i = 0; i < argument->element_count; i++)
		{
			fputs(i > 0 ? ", " : "", out);
			write_text(out, argument->elements[i]);
		}
		fputs(argument->element_count > 0 ? "]" : "]::text[]", out);
	}
}

/*
 * Writes a call whose names have been checked. For the server, each value is a parameter and each
 * name is quoted, in case it is a keyword. For a reader, each value is a constant.
 */
static void
write_call(FILE *out, const Statement *statement, bool is_for_reader)
{
	const char *quote = is_for_reader ? "" : "\"";
	bool breaks_lines = is_for_reader && statement->count > MAX_ARGUMENTS_IN_LINE;

	fputs(statement->is_procedure ? "CALL " : "SELECT ", out);
	if (!statement->is_scalar && !statement->is_procedure)
		fprintf(out, "%s FROM ", statement->columns != NULL ? statement->columns : "*");
	fprintf(out, "dbqueue.%s%s%s(%s", quote, statement->function, quote,
			breaks_lines ? "\n    " : "");
	for (int i = 0; i < statement->count; i++)
	{
		if (i > 0)
			fputs(breaks_lines ? ",\n    " : ", ", out);
		fprintf(out, "%s%s%s => ", quote, statement->arguments[i].name, quote);
		if (is_for_reader)
			write_constant(out, &statement->arguments[i]);
		else
			fprintf(out, "$%d", i + 1);
	}
	fputs(statement->columns != NULL ? ") r" : ")", out);
}

int
statement_print(const Statement *statement, FILE *out, dbqueue_error *error)
{
	if (check_statement(statement, error) < 0)
		return -1;
	write_call(out, statement, true);
	fputc(';', out);
	return 0;
}

/* Returns the SQL for the server, which the caller frees, or NULL if memory runs out. */
static char *
query_of(const Statement *statement)
{
	char *query = NULL;
	size_t size;
	FILE *out = open_memstream(&query, &size);

	if (out == NULL)
		return NULL;
	write_call(out, statement, false);

	bool has_failed = ferror(out) != 0;

	if (fclose(out) == 0 && !has_failed)
		return query;
	free(query);
	return NULL;
}

static int
check_connection(const PGconn *conn, dbqueue_error *error)
{
	if (PQstatus(conn) != CONNECTION_OK)
		return error_set(error, SQLSTATE_CONNECTION_FAILURE, "no connection to the server");
	if (strcmp(pg_encoding_to_char(PQclientEncoding(conn)), "UTF8") == 0)
		return 0;
	error_set(error, SQLSTATE_INVALID_PARAMETER, "the connection's encoding is not UTF8");
	return error_add_hint(error, "Connect with client_encoding=UTF8.");
}

/* Like PQexecParams, but it fills in `error` whenever it returns NULL. */
static PGresult *
execute(PGconn *conn, const char *query, int count, const Oid *types, const char *const *values,
		dbqueue_error *error)
{
	if (check_connection(conn, error) < 0)
		return NULL;

	PGresult *result = PQexecParams(conn, query, count, types, values, NULL, NULL, 0);

	if (result == NULL)
		error_from_result(error, conn, NULL);
	return result;
}

PGresult *
statement_send(const Statement *statement, PGconn *conn, dbqueue_error *error)
{
	if (check_statement(statement, error) < 0)
		return NULL;

	const char *values[STATEMENT_MAX_ARGUMENTS];
	Oid types[STATEMENT_MAX_ARGUMENTS];
	char *arrays[STATEMENT_MAX_ARGUMENTS] = {0};
	char *query = query_of(statement);
	bool has_memory = query != NULL;
	PGresult *result = NULL;

	for (int i = 0; has_memory && i < statement->count; i++)
	{
		const Argument *argument = &statement->arguments[i];

		types[i] = statement->sends_types ? type_of_kind[argument->kind] : 0;
		values[i] = argument->text;
		if (argument->kind == ARGUMENT_LIST)
		{
			values[i] = arrays[i] = quote_array(argument->elements, argument->element_count);
			has_memory = arrays[i] != NULL;
		}
	}
	if (has_memory)
		result = execute(conn, query, statement->count, types, values, error);
	else
		error_no_memory(error);
	for (int i = 0; i < statement->count; i++)
		free(arrays[i]);
	free(query);
	return result;
}

/* Passes on the result of a success. Any other becomes an error, and is freed. */
static PGresult *
require_success(PGconn *conn, PGresult *result, dbqueue_error *error)
{
	if (result == NULL || PQresultStatus(result) == PGRES_TUPLES_OK ||
		PQresultStatus(result) == PGRES_COMMAND_OK)
		return result;
	error_from_result(error, conn, result);
	PQclear(result);
	return NULL;
}

PGresult *
statement_run(const Statement *statement, PGconn *conn, dbqueue_error *error)
{
	return require_success(conn, statement_send(statement, conn, error), error);
}

PGresult *
statement_run_text(PGconn *conn, const char *query, int count, const char *value,
				   dbqueue_error *error)
{
	return require_success(conn, execute(conn, query, count, NULL, &value, error), error);
}

PGresult *
dbqueue_view(PGconn *conn, const char *view, dbqueue_error *error)
{
	char query[sizeof("SELECT * FROM dbqueue.\"\"") + MAX_NAME_BYTES];

	if (check_name(view, error) < 0)
		return NULL;
	snprintf(query, sizeof(query), "SELECT * FROM dbqueue.\"%s\"", view);
	return statement_run_text(conn, query, 0, NULL, error);
}
