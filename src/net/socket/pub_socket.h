/* PUB sockets, one for each url, shared by the publishers of a process. */
#ifndef DBQUEUE_PUB_SOCKET_H
#define DBQUEUE_PUB_SOCKET_H

typedef struct PubSocket PubSocket;

/* The socket opens with its first user, and closes when the last one has released it. */
extern PubSocket *pub_socket_acquire(const char *url);
extern void pub_socket_release(PubSocket *socket);

extern const char *pub_socket_url(const PubSocket *socket);

/* Should more frames wait, because a subscriber is far behind but is catching up? */
extern bool pub_socket_is_congested(PubSocket *socket);

/* Never waits: a subscriber that is too far behind loses frames. */
extern void pub_socket_send(PubSocket *socket, char *frame, size_t length);

#endif
