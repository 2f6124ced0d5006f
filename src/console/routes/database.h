/* The console's pool of database connections, which all of its threads share. */
#ifndef DBQUEUE_CONSOLE_DATABASE_H
#define DBQUEUE_CONSOLE_DATABASE_H

#include <stdbool.h>

#include <libpq-fe.h>

void database_init(const char *conninfo);

/* Opens a connection outside the pool. The caller checks its status, and closes it. */
PGconn *database_open(void);

/* Sleeps, and returns true. It wakes and returns false once database_interrupt has been called. */
bool database_pause(int seconds);

/* Cancels the running statements, and refuses new ones. */
void database_interrupt(void);
void database_fini(void);

/*
 * Lends a connection, on which the SQL in `begin` has just started a transaction. After a failure
 * it returns NULL and sets *failure to a result that the caller clears. That is NULL if the console
 * is shutting down.
 */
PGconn *database_take(const char *begin, PGresult **failure);

/* Returns a connection to the pool, and rolls back whatever is not committed. */
void database_give_back(PGconn *connection);

/* Closes a lent connection instead. A request to cancel may still be on its way to it. */
void database_discard(PGconn *connection);

/* Like database_take, for a read-only transaction whose statements have a time limit. */
PGconn *database_take_to_read(PGresult **failure);

/* Runs one statement in a read-only transaction, with a time limit. */
PGresult *database_read(const char *sql, int count, const char *const *parameters);

#endif
