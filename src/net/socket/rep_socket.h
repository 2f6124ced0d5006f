/* A REP socket that holds many requests at once, and answers them in any order without waiting. */
#ifndef DBQUEUE_REP_SOCKET_H
#define DBQUEUE_REP_SOCKET_H

#include "lib/stringinfo.h"

/* A peer who sends more is disconnected. */
#define MAX_REQUEST_BYTES (64 * 1024)

/* A further connection displaces the oldest one that is not trusted. If all are, it is closed. */
#define MAX_CONNECTIONS 512

typedef struct RepSocket RepSocket;

/* One request, and the way back to its sender. It ends with rep_reply or rep_abandon. */
typedef struct Exchange Exchange;

/* Identifies a peer's connection. It is never 0. */
typedef uint32 ConnectionId;

extern RepSocket *rep_open(const char *url);

/* The caller must first end every exchange that it has received. */
extern void rep_close(RepSocket *socket);

extern const char *rep_url(const RepSocket *socket);

/*
 * A descriptor that is readable once a request has come or a connection has ended, until
 * rep_clear_signal.
 */
extern pgsocket rep_signal(const RepSocket *socket);
extern void rep_clear_signal(RepSocket *socket);

/* A connection may be gone before its last request has been received. */
extern bool rep_is_connected(RepSocket *socket, ConnectionId connection);

/* Marks a connection that has shown a valid secret, so that no other displaces it. */
extern void rep_trust(RepSocket *socket, ConnectionId connection);

/*
 * Puts the next request into `request`, or returns NULL if none is waiting. Only after a NULL is
 * the next request sure to raise the signal.
 */
extern Exchange *rep_receive(RepSocket *socket, StringInfo request, ConnectionId *connection);

/*
 * These end an exchange, with a reply or without. Neither raises an error. If the reply cannot be
 * sent, the connection is closed, and the peer asks again.
 */
extern void rep_reply(RepSocket *socket, Exchange *exchange, const char *reply, size_t length);
extern void rep_abandon(Exchange *exchange);

#endif
