/*
 * A link is an nng socket that keeps itself connected to one url.
 *
 * nng_close may never return, because nng 1.5 and 1.12 lose track of a connection that is closed
 * between two parts of a message. So a client hangs up between messages where it can. The socket is
 * then closed by a separate thread, which link_close abandons if it gets stuck. The link's memory
 * lives until that thread ends.
 */
#ifndef DBQUEUE_CLIENT_LINK_H
#define DBQUEUE_CLIENT_LINK_H

#include <nng/nng.h>

#include "client/deadline.h"
#include "dbqueue.h"

#define LINK_TEND_MS 1000

typedef struct Link
{
	nng_socket socket;
	char *url;
	char *ca_file; /* or NULL */
	void (*on_notice)(void *argument, const char *notice);
	void *notice_argument;

	/* If this is set, the closing thread calls it to end the connection before nng_close. */
	void (*hang_up)(struct Link *link);

	pthread_mutex_t lock;	/* guards the members below */
	pthread_cond_t changed; /* signalled when one changes, or a send or receive ends */
	int connections;
	bool is_accepted; /* the latest connection speaks the socket's protocol */
	nng_dialer dialer;
	Deadline redial_at; /* when to replace the dialer, if there is still no connection */
	bool is_closing;
	bool is_closed;	   /* nng_close has returned */
	bool is_abandoned; /* link_close has stopped waiting, so the closing thread frees the link */
	int notices_under_way; /* calls of on_notice that have not returned */
	char last_notice[1024];
} Link;

/* Starts to connect the socket, which now belongs to the link. Returns NULL after a failure. */
extern Link *link_open(nng_socket socket, const char *url, const dbqueue_socket_options *options,
					   dbqueue_error *error);

/*
 * Replaces the dialer if it seems to be stuck. A thread that waits on the socket must call this at
 * least every LINK_TEND_MS, without holding the link's lock.
 */
extern void link_tend(Link *link);

/* Stops the notices, and makes the requests that are under way wait only briefly for replies. */
extern void link_begin_closing(Link *link);

/* Closes and frees the link, within about a second. No request may still be under way. */
extern void link_close(Link *link);

/* Passes a notice to the application, unless it is the same as the last one. */
extern void link_notice(Link *link, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Reports an error code of nng as a connection failure, and returns -1. */
extern int link_error(const char *url, int failure, dbqueue_error *error);

#endif
