/*
 * Running statements in another database without ever blocking. A process has one connection for
 * each distinct data source, and each of its users holds a link to it. Statements are pipelined and
 * rely on no session state, so a pooler may stand in between. All text travels as UTF-8.
 *
 * A connection that fails, or is silent for dbqueue.remote_timeout while it owes an answer, stays
 * failed. Its users release their links, and the next remote_open makes a new connection.
 */
#ifndef DBQUEUE_REMOTE_H
#define DBQUEUE_REMOTE_H

#include "core/clock.h"
#include "net/database/data_source.h"

/* One user's share of a connection. Its answers come in the order of its statements. */
typedef struct RemoteLink RemoteLink;

/*
 * Called when the link has an answer, or its connection has changed. That can happen in remote_pump
 * or remote_send for any link of the same connection.
 */
typedef void (*RemoteNotice)(void *argument);

typedef struct RemoteArgument
{
	const char *value; /* UTF-8 text, or NULL */
	int length;		   /* if not 0, the value is in binary form */
} RemoteArgument;

/* Call it in a transaction, as the role whose user mapping applies. `notice` may be NULL. */
extern RemoteLink *remote_open(const char *server, Access access, RemoteNotice notice,
							   void *argument);

/* The number of links that this process has, over all its connections. */
extern int remote_link_count(void);

/*
 * Both discard the link's answers, those still to come included, but a statement that has been sent
 * may still take effect. Neither raises an error.
 */
extern void remote_forget_statements(RemoteLink *link);
extern void remote_release(RemoteLink *link);

/* Closes the connection, so that an open transaction there is rolled back. All its links fail. */
extern void remote_abandon(RemoteLink *link);

/* The first few notices and warnings that come between these two calls are repeated here. */
extern void remote_keep_notices(RemoteLink *link);
extern void remote_report_notices(RemoteLink *link);

/* Does all the input and output that is possible now. Never raises an error. */
extern void remote_pump(RemoteLink *link);

/* Raises the connection's failure, if it has one. Otherwise says whether it is connected yet. */
extern bool remote_check(RemoteLink *link);

/* The link must be connected. The arguments are copied, but `sql` must stay valid. */
extern void remote_send(RemoteLink *link, const char *sql, const RemoteArgument *arguments,
						int count);

/*
 * Takes the answer to the oldest statement, or returns NULL if it has not come. The answer is the
 * first `columns` values of its one row, with NULL for a null. If `columns` is 0, the statement may
 * be a command. An error in the other database is raised here, with its SQLSTATE.
 */
extern char **remote_answer(RemoteLink *link, int columns);

/* Is some statement, of any link of this connection, still waiting to be sent? */
extern bool remote_is_congested(const RemoteLink *link);

/* What to wait for before the next pump. The socket may change with each pump. */
extern pgsocket remote_socket(const RemoteLink *link);
extern int remote_events(const RemoteLink *link);
extern Moment remote_deadline(const RemoteLink *link);

/* The database of this very server that the link is connected to, or InvalidOid. */
extern Oid remote_local_database(const RemoteLink *link);

/* Converts text from this database's encoding, for use as an argument. */
extern const char *remote_to_utf8(const char *text);

#endif
