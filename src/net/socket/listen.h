/*
 * Opening, watching and closing the nng sockets that listen on a url. Only a QTM may have any,
 * since nng starts threads, and aborts in a forked child.
 *
 * In this folder a "listener" is nng's object that accepts connections, and a "pipe" is nng's name
 * for one connection.
 */
#ifndef DBQUEUE_LISTEN_H
#define DBQUEUE_LISTEN_H

#include <nng/nng.h>

/* Opens a socket of the wanted protocol. Returns 0, or nng's error. */
typedef int (*SocketOpener)(nng_socket *socket, void *argument);

/*
 * Returns a socket that listens on the url, and drops peers who send a message above
 * `receive_limit` bytes.
 */
extern nng_socket listen_on(const char *url, SocketOpener open_socket, void *argument,
							size_t receive_limit);

/*
 * Returns false if nng has not finished with the socket in time. Its callbacks may then still come.
 */
extern bool listen_close(nng_socket socket);

/*
 * Repairs the faults that watchdog.h finds. Call it about once a second. It raises an error if only
 * a new process can help, so the caller must not catch that.
 */
extern void listen_attend(void);

#endif
