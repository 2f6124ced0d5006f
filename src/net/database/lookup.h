/*
 * Finds a host name's addresses without waiting. libpq would block for as long as the resolver
 * takes, so a thread asks instead, and sends what it finds through a socket.
 */
#ifndef DBQUEUE_LOOKUP_H
#define DBQUEUE_LOOKUP_H

#define MAX_ADDRESSES 16
#define ADDRESS_BYTES 64

typedef struct Addresses
{
	int failure; /* of getaddrinfo, if there are none */
	int count;
	char numeric[MAX_ADDRESSES][ADDRESS_BYTES];
} Addresses;

/* False for an address, or the directory of a Unix socket. */
extern bool lookup_is_needed(const char *host);

/* Returns a socket that will become readable, or else sets errno. Closing it gives up. */
extern pgsocket lookup_start(const char *host);

/* Once the socket is readable. */
extern void lookup_read(pgsocket socket, Addresses *addresses);

#endif
