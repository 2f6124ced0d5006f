#ifndef DBQUEUE_CONSOLE_DATABASE_H
#define DBQUEUE_CONSOLE_DATABASE_H

#include <stdbool.h>

#include <libpq-fe.h>

void database_init(const char *conninfo);

/* Sleeps, and returns false as soon as database_interrupt has been called. */
bool database_pause(int seconds);

/* Cancels the running statements, and refuses new ones. */
void database_interrupt(void);
void database_fini(void);

/*
 * Lends a connection that has just answered, in a transaction that `begin` has started. On failure
 * it returns NULL, and the caller clears *failure, which may be NULL too.
 */
PGconn *database_take(const char *begin, PGresult **failure);

/* Rolls back whatever is not committed. */
void database_give_back(PGconn *connection);

/* Runs one statement in a read-only transaction, with a time limit. */
PGresult *database_read(const char *sql, int count, const char *const *parameters);

#endif
