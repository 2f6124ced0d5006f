/*
 * How a backfill waits, for a lock or for room in its queue.
 *
 * It waits for a lock only between batches, when it holds none that a writer or DDL could want. So
 * it cannot make one of them the victim of a deadlock, even one that goes on to lock the whole
 * table. The exception is a row that writers hand straight on to one another, for which it has to
 * queue.
 *
 * A short lock_timeout would be simpler, but PostgreSQL reports a cancel that arrives together with
 * a timeout as that timeout alone, and the backfill would then go on.
 */
#ifndef DBQUEUE_BACKFILL_WAIT_H
#define DBQUEUE_BACKFILL_WAIT_H

#include "service/adapter/backfill_state.h"

extern void backfill_wait_for_room(Backfill *backfill);

/* It polls until the wait has been reported. Then it blocks, so that pg_locks shows on whom. */
extern void backfill_wait_for_lock(Backfill *backfill);

#endif
