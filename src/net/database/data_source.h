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
	bool needs_password;
} DataSource;

/* For the current user, whose right to use the server it checks. */
extern DataSource *data_source_lookup(const char *server);

extern bool data_source_equal(const DataSource *a, const DataSource *b);

#endif
