/*
 * The root of the extension's shared memory. It is created at first use, from the server's spare
 * memory, and everything else hangs off it in one dynamic area. All of it can be rebuilt from the
 * tables, so a restart loses nothing but speed and statistics.
 *
 * Unless the library is preloaded, a package upgrade brings two builds of it into one server. The
 * memory belongs to the build that came first, and the other refuses to attach.
 */
#ifndef DBQUEUE_SHARED_H
#define DBQUEUE_SHARED_H

#include "lib/dshash.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "utils/dsa.h"

#include "core/clock.h"

typedef struct Shared
{
	char build[64]; /* first in every version */
	LWLock lock;	/* guards this struct and the roster; never held with a queue's lock */
	int tranche;
	uint64 life; /* random, so it differs after a restart or a crash */
	bool has_area;
	dsa_handle area;
	dshash_table_handle queue_states;
	int queue_state_count;
	int queue_state_sweep_at;	/* count at which to look for the states of dropped queues */
	pg_atomic_uint64 key_bytes; /* what the directories of keys use together */
	dsa_pointer roster;
	dsa_pointer statistics;
	dsa_pointer takers;		   /* see queue/store/holdings.h */
	dsa_pointer token_holders; /* see service/adapter/token_group.c */
	Latch *launcher;
	Moment launcher_requested_at;
} Shared;

/* Both attach on first use, or raise an error if the memory is another build's. */
extern Shared *shared_root(void);
extern dsa_area *shared_area(void);

static inline void *
shared_address(dsa_pointer pointer)
{
	return dsa_get_address(shared_area(), pointer);
}

#endif
