/*
 * A connection to another database that never blocks. Calls are pipelined, each in a transaction of
 * its own, and use no session state, so a pooler may stand in between. All text is UTF-8.
 *
 * A connection that fails, or is silent for dbqueue.remote_timeout while it owes an answer, stays
 * failed: its users release it, and the next remote_open makes a new one.
 */
#ifndef DBQUEUE_REMOTE_H
#define DBQUEUE_REMOTE_H

#include "libpq-fe.h"

#include "core/clock.h"

typedef struct Remote Remote;

/* One user's share of a connection. Its answers come in the order of its calls. */
typedef struct RemoteLink RemoteLink;

/* Called from remote_pump when the link has an answer, or its connection has changed. */
typedef void (*RemoteNotice)(void *argument);

typedef struct RemoteArgument
{
	const char *value; /* UTF-8 text, or NULL */
	int length;		   /* if not 0, the value is in binary form */
} RemoteArgument;

/* In a transaction, as the role whose user mapping applies. Equal settings share a connection. */
extern RemoteLink *remote_open(const char *server, RemoteNotice notice, void *argument);

/* Of this process, over all its connections. */
extern int remote_link_count(void);

/* Calls under way may still take effect. Neither raises an error. */
extern void remote_forget_statements(RemoteLink *link);
extern void remote_release(RemoteLink *link);

/* Does all the input and output that is possible now. Never raises an error. */
extern void remote_pump(RemoteLink *link);

/* Raises the connection's failure, if it has one. Otherwise: can it take calls? */
extern bool remote_check(RemoteLink *link);

/* The statement must last; the arguments are copied. */
extern void remote_send(RemoteLink *link, const char *sql, const RemoteArgument *arguments,
						int count);

/*
 * Takes the answer to the oldest call, if it has come: the `columns` values of its one row, NULL
 * for a null; with 0 columns the call may be a command. An error in the other database is raised
 * here, with its SQLSTATE.
 */
extern char **remote_answer(RemoteLink *link, int columns);

/* Is some call, of any link, still waiting to be sent? */
extern bool remote_is_congested(const RemoteLink *link);

/* What to wait for before the next pump. The socket may change with each pump. */
extern pgsocket remote_socket(const RemoteLink *link);
extern int remote_events(const RemoteLink *link);
extern Moment remote_deadline(const RemoteLink *link);

/* The database of this very server that the link is connected to, or invalid. */
extern Oid remote_local_database(const RemoteLink *link);

extern const char *remote_to_utf8(const char *text);

#endif
