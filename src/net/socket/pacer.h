/*
 * Tells a PUB socket's sender when to hold back. nng drops frames for a subscriber that is behind
 * and gives no sign of it, but its statistics count what each connection has sent.
 */
#ifndef DBQUEUE_PACER_H
#define DBQUEUE_PACER_H

#include "nodes/pg_list.h"

#include <nng/nng.h>

/* Start with all zeros. */
typedef struct Pacer
{
	List *subscribers;
	uint64 frames; /* given to the socket before the last look */
	bool is_holding;
} Pacer;

/*
 * Should the sender wait? `frames` is how many the socket has been given in all, and `depth` how
 * many it keeps for one subscriber.
 */
extern bool pacer_must_hold(Pacer *pacer, nng_socket socket, uint64 frames, int depth);
extern void pacer_free(Pacer *pacer);

#endif
