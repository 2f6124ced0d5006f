/* The life of nng sockets. Only a QTM may have any: nng starts threads, and aborts in a forked
 * child. */
#ifndef DBQUEUE_LISTEN_H
#define DBQUEUE_LISTEN_H

#include <nng/nng.h>

typedef int (*SocketOpener)(nng_socket *socket, void *argument);

/* A socket that listens on the url, and drops peers who send more than `receive_limit` at once. */
extern nng_socket listen_on(const char *url, SocketOpener open_socket, void *argument,
							size_t receive_limit);

/* False if nng has not finished with the socket, whose callbacks may then still come. */
extern bool listen_close(nng_socket socket);

/* Mends what net/socket/watchdog.h finds. Its errors are meant to end the process. */
extern void listen_attend(void);

#endif
