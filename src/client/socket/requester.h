/*
 * The REQ end that listeners and workers share. Each request has an nng context of its own, so
 * threads can ask at the same time over the one connection, on which a worker's leases depend.
 * nng sends a request again after a reconnection; every operation is safe to repeat.
 */
#ifndef DBQUEUE_CLIENT_REQUESTER_H
#define DBQUEUE_CLIENT_REQUESTER_H

#include <jansson.h>

#include "client/socket/link.h"

typedef struct Requester
{
	Link *link;
	json_t *identity; /* the name and the secret */
} Requester;

/* `role` is "listener" or "worker". After a failure there is nothing to close. */
extern int requester_open(Requester *requester, const char *role, const char *url,
						  const dbqueue_socket_options *options, dbqueue_error *error);
extern void requester_close(Requester *requester);

/*
 * These take over `request`, which may be NULL for want of memory. They return 1, -1, or 0 if the
 * server could not be asked before the deadline.
 */

/* The reply is {KEY: NUMBER}. */
extern int requester_ask_number(Requester *requester, json_t *request, Deadline deadline,
								const char *key, int64_t *number, dbqueue_error *error);

/* Fills an empty list. It also returns 0 if no message came before the deadline. */
extern int requester_ask_messages(Requester *requester, json_t *request, Deadline deadline,
								  dbqueue_messages *messages, dbqueue_error *error);

/* For a caller to whom 0 is a failure. Returns -1. */
extern int requester_timed_out(const Requester *requester, dbqueue_error *error);

#endif
