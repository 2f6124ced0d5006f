/*
 * Gates, which make checking a limit and claiming a message one step.
 *
 * Whoever counts the places of a key holds its gate, and so does whoever gives one of its rows a
 * new version. So a count sees the new version's index entry, or else the old version unchanged. A
 * queue with a limit of its own has one gate for all its keys.
 *
 * A gate is a heavyweight lock, so an error releases it and a wait for it can be cancelled. It is
 * held for one step only, and a process holds one at a time, so no batch fills the lock table. A
 * row may be locked before the gate is taken, but its holder never waits for a row.
 */
#ifndef DBQUEUE_GATE_H
#define DBQUEUE_GATE_H

#include "message/key.h"
#include "queue/store/queue.h"

static inline bool
gate_is_for_queue(const Queue *queue)
{
	return queue->def->limits.concurrency > 0 || queue->def->limits.rate.count > 0;
}

/* These nest. */
extern void gate_enter(Queue *queue, KeyHash key);
extern bool gate_try(Queue *queue, KeyHash key);
extern void gate_leave(Queue *queue, KeyHash key);

/* KEY_HASH_NONE if the queue or the message has no key. */
extern KeyHash gate_key_of(Queue *queue, TupleTableSlot *row);

#endif
