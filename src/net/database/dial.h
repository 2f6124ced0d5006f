/*
 * Makes a connection to the first of a foreign server's hosts that will do, without waiting.
 *
 * libpq leaves the time limit to a caller that does not wait, and cannot be told to go on to its
 * next host. So it is given one address at a time, and each has a deadline of its own.
 * That holds too for hosts that come from a service file or from the server's environment.
 */
#ifndef DBQUEUE_DIAL_H
#define DBQUEUE_DIAL_H

#include "libpq-fe.h"

#include "core/clock.h"
#include "net/database/data_source.h"

typedef struct Dial Dial;

typedef enum DialProgress
{
	DIAL_UNCHANGED,
	DIAL_MOVED, /* the socket, or the events to wait for, may have changed */
	DIAL_CONNECTED,
	DIAL_FAILED
} DialProgress;

/* Allocates in the current memory context. No other function here does so, or raises an error. */
extern Dial *dial_create(const DataSource *given);

/* Does what is possible now. The first call begins with the first host. */
extern DialProgress dial_advance(Dial *dial);

/* While it is connecting, these say what to wait for before the next dial_advance. */
extern pgsocket dial_socket(const Dial *dial);
extern int dial_events(const Dial *dial);
extern Moment dial_deadline(const Dial *dial);

/* After DIAL_CONNECTED. The connection lasts until dial_hang_up. */
extern PGconn *dial_connection(const Dial *dial);

/* After DIAL_FAILED: what went wrong with each host, and the SQLSTATE of the last. */
extern const char *dial_failure(const Dial *dial, int *code);

/* Closes the connection, or gives up the attempt that is under way. */
extern void dial_hang_up(Dial *dial);

/* Is the socket ready for one of these WL_SOCKET_* events? */
extern bool dial_socket_is_ready(const Dial *dial, int events);

#endif
