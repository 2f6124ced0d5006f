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
	int failure; /* the error of getaddrinfo, if `count` is 0 */
	int count;
	char numeric[MAX_ADDRESSES][ADDRESS_BYTES];
} Addresses;

/* False for a numeric address, the place of a Unix socket, or an empty name. */
extern bool lookup_is_needed(const char *host);

/*
 * Returns a socket that will become readable, or PGINVALID_SOCKET with errno set. To give up, close
 * the socket.
 */
extern pgsocket lookup_start(const char *host);

/* Call it once the socket is readable. */
extern void lookup_read(pgsocket socket, Addresses *addresses);

/* Are so many lookups under way that lookup_start would fail? */
extern bool lookup_is_busy(void);

#endif
