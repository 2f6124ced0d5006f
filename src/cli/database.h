/* The command's connection, and its one transaction. */
#ifndef DBQUEUE_CLI_DATABASE_H
#define DBQUEUE_CLI_DATABASE_H

#include "cli/cli.h"

/*
 * Connects as psql does, or exits. From then on, SIGINT or SIGTERM cancels the query and ends the
 * process, so the server rolls back. `undone` tells the user what that means, such as "nothing was
 * enqueued". It may be NULL.
 */
extern PGconn *database_connect(const Options *options, const char *undone);

/*
 * Connects once, or exits, and returns a connection string that the caller frees. The string
 * includes the password if the user was asked for one.
 */
extern char *database_conninfo(const Options *options);

/* These report their failure, and return an exit status. */
extern int database_execute(PGconn *conn, const char *command);
extern int database_begin(PGconn *conn);
extern int database_commit(PGconn *conn);

/*
 * Disconnects, and returns `status`. After a failure it prints the `undone` text, or says that the
 * commit's outcome is unknown.
 */
extern int database_finish(PGconn *conn, int status);

#endif
