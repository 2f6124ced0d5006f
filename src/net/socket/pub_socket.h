/* PUB sockets, one for each url, shared by the publishers of a process. */
#ifndef DBQUEUE_PUB_SOCKET_H
#define DBQUEUE_PUB_SOCKET_H

typedef struct PubSocket PubSocket;

extern PubSocket *pub_socket_acquire(const char *url);
extern void pub_socket_release(PubSocket *socket);

extern const char *pub_socket_url(const PubSocket *socket);

/* Is a subscriber that keeps up still so far behind that more frames had better wait? */
extern bool pub_socket_is_congested(PubSocket *socket);

/* Never waits: a subscriber that is too far behind loses frames. */
extern void pub_socket_send(PubSocket *socket, char *frame, size_t length);

#endif
