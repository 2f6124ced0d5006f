/*
 * A database connection that is made again whenever it is lost, for one thread at a time.
 *
 * It keeps no state in the server between transactions, so a pooler may stand in between. No call
 * waits for ever on a silent server, except where it says so.
 */
#ifndef DBQUEUE_CLI_SESSION_H
#define DBQUEUE_CLI_SESSION_H

#include "dbqueue.h"

/* The server cancels a statement that takes this much longer than it was meant to wait. */
#define SESSION_STATEMENT_MS 10000

typedef struct Session
{
	const char *conninfo;
	PGconn *conn;  /* NULL while there is none */
	int interrupt; /* a descriptor that ends waits and pauses once it is readable, or -1 */
	int pause_ms;  /* the latest pause after a failure; 0 after a success */
} Session;

/* Connects to a server that can write, unless it is connected. Returns 0 or -1. */
extern int session_connect(Session *session, dbqueue_error *error);
extern void session_close(Session *session);

/*
 * Each of the next two sends SQL, and returns the last result that has columns, or else an empty
 * one. They return NULL after a failure. If that is in the connection, or is an interrupt, the
 * connection is closed, so a transaction that was not told to commit is rolled back.
 */

/* Begins a READ COMMITTED transaction with these statements, which may wait for `wait_ms`. */
extern PGresult *session_begin(Session *session, int wait_ms, dbqueue_error *error,
							   const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Goes on in that transaction. */
extern PGresult *session_continue(Session *session, dbqueue_error *error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/*
 * Returns 0 or -1. It waits for as long as the connection lasts, whatever the interrupt says, since
 * the server may be waiting for a synchronous standby.
 */
extern int session_commit(Session *session, dbqueue_error *error);

/* Ends the transaction that a failure has left open, if there is one. */
extern void session_roll_back(Session *session);

/* Whether the failure is trouble that may pass, such as a lost connection, a lock or a full disk.
 */
extern bool session_may_recover(const Session *session, const dbqueue_error *error);

/* Reports such trouble, and pauses for longer each time, until session_note_success is called. */
extern void session_recover(Session *session, const dbqueue_error *error);
extern void session_note_success(Session *session);

/* Returns the text as an SQL constant, which the caller frees. It exits if memory runs out. */
extern char *session_quote(const char *text);

#endif
