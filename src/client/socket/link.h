/*
 * An nng socket that keeps itself connected to one url.
 *
 * nng_close may never return: nng 1.5 and 1.12 lose track of a connection that is closed between
 * two parts of a message. So a client hangs up between messages where it can, and the socket is
 * closed by a thread that can be left behind. The link lives until that thread ends.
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
	void (*hang_up)(struct Link *link); /* or NULL; the closing thread calls it first */

	pthread_mutex_t lock;	/* guards the rest */
	pthread_cond_t changed; /* any of the rest has changed, or an exchange ended */
	int connections;
	bool is_accepted; /* the latest connection speaks the socket's protocol */
	nng_dialer dialer;
	Deadline redial_at; /* if there is no connection by then */
	bool is_closing;
	bool is_closed;	   /* nng_close has returned */
	bool is_abandoned; /* nobody waits for that any more */
	int notices_under_way;
	char last_notice[1024];
} Link;

/* Takes over the socket. Returns NULL after a failure. */
extern Link *link_open(nng_socket socket, const char *url, const dbqueue_socket_options *options,
					   dbqueue_error *error);

/* Whoever waits on the socket calls this at least every LINK_TEND_MS, without the lock. */
extern void link_tend(Link *link);

/* From now on there are no notices, and exchanges wait only briefly for their replies. */
extern void link_begin_closing(Link *link);

/* Once no exchange is under way. It takes a second at most, and frees the link. */
extern void link_close(Link *link);

/* Says nothing if it would repeat itself. */
extern void link_notice(Link *link, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns -1. */
extern int link_error(const char *url, int failure, dbqueue_error *error);

#endif
