/*
 * How to reach another database: a foreign server of the dbqueue wrapper, and a user mapping.
 *
 * As with postgres_fdw, an ordinary role must log in with a password of its own, or else it could
 * borrow the identity of the server: its operating-system user, password file or certificate.
 */
#ifndef DBQUEUE_DATA_SOURCE_H
#define DBQUEUE_DATA_SOURCE_H

typedef struct DataSource
{
	const char *server;
	const char **keywords; /* for libpq, ending with NULL */
	const char **values;
	bool needs_password; /* a connection counts only if the other server asked for the password */
} DataSource;

/* A role for monitoring may have read-only sessions, which would not do for writing. */
typedef enum Access
{
	ACCESS_READ,
	ACCESS_WRITE
} Access;

/* Uses the current user's mapping, and checks that user's right to use the server. */
extern DataSource *data_source_lookup(const char *server, Access access);

/* If two are equal, they can share a connection. */
extern bool data_source_equal(const DataSource *a, const DataSource *b);

#endif
