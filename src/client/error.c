/* Errors of the library's own, and errors taken from libpq. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client/error.h"

/* Copies as much as fits without splitting a character, and drops newlines at the end. */
static void
copy_text(char *target, size_t size, const char *text)
{
	size_t length = text != NULL ? strnlen(text, size - 1) : 0;

	while (length > 0 && ((text[length] & 0xC0) == 0x80 || text[length - 1] == '\n'))
		length--;
	if (length > 0)
		memcpy(target, text, length);
	target[length] = '\0';
}

int
error_set(dbqueue_error *error, const char *sqlstate, const char *format, ...)
{
	char message[sizeof(error->message) + 1];
	va_list arguments;

	if (error == NULL)
		return -1;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	copy_text(error->sqlstate, sizeof(error->sqlstate), sqlstate);
	copy_text(error->message, sizeof(error->message), message);
	error->detail[0] = error->hint[0] = '\0';
	return -1;
}

int
error_add_hint(dbqueue_error *error, const char *hint)
{
	if (error != NULL)
		copy_text(error->hint, sizeof(error->hint), hint);
	return -1;
}

int
error_no_memory(dbqueue_error *error)
{
	return error_set(error, "53200", "out of memory");
}

/*
 * An error that libpq itself raises has no SQLSTATE, so the connection's state decides on one.
 * After a failed write, libpq may call the connection good until it has read once more. That
 * happens after a crash, since the server's last words are then only a warning.
 */
static int
error_from_libpq(dbqueue_error *error, PGconn *conn)
{
	error_set(error, SQLSTATE_NOT_IN_STATE, "%s", PQerrorMessage(conn));
	if (PQstatus(conn) == CONNECTION_OK)
		(void) PQconsumeInput(conn);
	if (error != NULL && PQstatus(conn) != CONNECTION_OK)
		copy_text(error->sqlstate, sizeof(error->sqlstate), SQLSTATE_CONNECTION_FAILURE);
	return -1;
}

int
error_from_result(dbqueue_error *error, PGconn *conn, const PGresult *result)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	if (sqlstate == NULL)
		return error_from_libpq(error, conn);
	if (error == NULL)
		return -1;
	error_set(error, sqlstate, "%s", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
	copy_text(error->detail, sizeof(error->detail),
			  PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL));
	return error_add_hint(error, PQresultErrorField(result, PG_DIAG_MESSAGE_HINT));
}
