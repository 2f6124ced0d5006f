/* Fills in the dbqueue_error that a failing function hands to its caller. */
#ifndef DBQUEUE_CLIENT_ERROR_H
#define DBQUEUE_CLIENT_ERROR_H

#include "dbqueue.h"

#define SQLSTATE_CANNOT_CONNECT "08001"
#define SQLSTATE_CONNECTION_FAILURE "08006"
#define SQLSTATE_PROTOCOL_VIOLATION "08P01"
#define SQLSTATE_INVALID_PARAMETER "22023"
#define SQLSTATE_NOT_IN_STATE "55000"
#define SQLSTATE_IO_ERROR "58030"
#define SQLSTATE_NO_RESOURCES "53000"

/* Each of these returns -1, for its caller to return in turn. `error` may be NULL. */
extern int error_set(dbqueue_error *error, const char *sqlstate, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
extern int error_add_hint(dbqueue_error *error, const char *hint);
extern int error_no_memory(dbqueue_error *error);
extern int error_from_result(dbqueue_error *error, PGconn *conn, const PGresult *result);

#endif
