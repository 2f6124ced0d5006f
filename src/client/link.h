/* An nng socket that keeps itself connected to one url. */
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

	pthread_mutex_t lock;	/* guards the rest */
	pthread_cond_t changed; /* a connection came or went, or an exchange ended */
	int connections;
	bool is_accepted; /* the latest connection speaks the socket's protocol */
	nng_dialer dialer;
	Deadline redial_at; /* if there is no connection by then */
	bool is_closing;
	char last_notice[1024];
} Link;

/* Takes over the socket. After a failure there is nothing to close. */
extern int link_open(Link *link, nng_socket socket, const char *url,
					 const dbqueue_socket_options *options, dbqueue_error *error);

/* Whoever waits on the socket calls this at least every LINK_TEND_MS, without the lock. */
extern void link_tend(Link *link);

/* Ends the exchanges of other threads. link_close must follow, once they have returned. */
extern void link_interrupt(Link *link);
extern void link_close(Link *link);

/* Says nothing if it would repeat itself. */
extern void link_notice(Link *link, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns -1. */
extern int link_error(const char *url, int failure, dbqueue_error *error);

#endif
