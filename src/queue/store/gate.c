/* The locks under which limits are checked; see gate.h. */
#include "core/compat.h"

#include "common/hashfn.h"

#include "core/locks.h"
#include "queue/store/gate.h"

/* Keys that share a lock only wait for each other now and then. */
static uint32
lock_key_of(const Queue *queue, KeyHash key)
{
	return gate_is_for_queue(queue) ? queue->def->relid
									: hash_combine(queue->def->relid, (uint32) key);
}

void
gate_enter(Queue *queue, KeyHash key)
{
	lock_acquire(LOCK_GATE, lock_key_of(queue, key), ExclusiveLock);
}

bool
gate_try(Queue *queue, KeyHash key)
{
	return lock_try(LOCK_GATE, lock_key_of(queue, key), ExclusiveLock);
}

void
gate_leave(Queue *queue, KeyHash key)
{
	lock_release(LOCK_GATE, lock_key_of(queue, key), ExclusiveLock);
}

/* The key may lie in a large body, which a claim should not have to unpack for it. */
KeyHash
gate_key_of(Queue *queue, TupleTableSlot *row)
{
	if (queue->is_claiming)
		return queue->claimed_key;
	return limits_have_key(&queue->def->limits) ? key_hash_of_row(&queue->def->limits.key, row)
												: KEY_HASH_NONE;
}
