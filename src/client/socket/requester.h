/*
 * The requesting end of nng's REQ/REP protocol, which listeners and workers share.
 *
 * Each request has its own nng context, so several threads can ask at once over one connection.
 * There must be only one, because a worker's leases depend on its connection. After a reconnection
 * nng sends a request again, and every operation is safe to repeat.
 */
#ifndef DBQUEUE_CLIENT_REQUESTER_H
#define DBQUEUE_CLIENT_REQUESTER_H

#include <jansson.h>

#include "client/socket/link.h"

typedef struct Requester
{
	Link *link;
	json_t *identity; /* the name and the secret, which go into every request */
} Requester;

/* `role` is "listener" or "worker". After a failure there is nothing to close. */
extern int requester_open(Requester *requester, const char *role, const char *url,
						  const dbqueue_socket_options *options, dbqueue_error *error);
extern void requester_close(Requester *requester);

/*
 * The next two functions send a request and wait for its reply. They release `request`, and report
 * a NULL one as being out of memory. They return 1 for a reply, -1 for an error, or 0 if the server
 * could not be asked before the deadline.
 */

/* Expects the reply {KEY: NUMBER}, and stores the number. */
extern int requester_ask_number(Requester *requester, json_t *request, Deadline deadline,
								const char *key, int64_t *number, dbqueue_error *error);

/* Fills an empty list with the reply's messages. It also returns 0 if none came in time. */
extern int requester_ask_messages(Requester *requester, json_t *request, Deadline deadline,
								  dbqueue_messages *messages, dbqueue_error *error);

/* Reports that the server did not answer in time, and returns -1. */
extern int requester_timed_out(const Requester *requester, dbqueue_error *error);

#endif
