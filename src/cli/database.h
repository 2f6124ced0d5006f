/* The command's connection, and its one transaction. */
#ifndef DBQUEUE_CLI_DATABASE_H
#define DBQUEUE_CLI_DATABASE_H

#include "cli/cli.h"

/*
 * Connects as psql does, or exits. From then on a signal cancels the query and ends the process,
 * which says `undone` (or nothing, for NULL). The server rolls back.
 */
extern PGconn *database_connect(const Options *options, const char *undone);

/* The same connection's parameters as one string, with the password if one had to be asked for. */
extern char *database_conninfo(const Options *options);

/* These report their failure, and return an exit status. */
extern int database_execute(PGconn *conn, const char *command);
extern int database_begin(PGconn *conn);
extern int database_commit(PGconn *conn);

/* After a failure, says `undone` unless the outcome is unknown. Returns the exit status. */
extern int database_finish(PGconn *conn, int status);

#endif
