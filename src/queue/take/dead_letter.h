/* Putting a message into the dead-letter queue of the queue that gives it up. */
#ifndef DBQUEUE_DEAD_LETTER_H
#define DBQUEUE_DEAD_LETTER_H

#include "message/dead_letter_header.h"
#include "queue/store/queue.h"

/*
 * Opens the queue's dead-letter queue. It is the queue's owner, and not the caller, who needs the
 * right to enqueue there. If `required`, it waits for the lock and raises an error if there is no
 * usable one. Otherwise it never waits, and returns NULL.
 */
extern Queue *dead_letter_open(const Queue *queue, bool required);

/* Whether opening it would have to wait. */
extern bool dead_letter_is_locked(const Queue *queue);

/* Enqueues a copy, even beyond the capacity. */
extern void dead_letter_add(Queue *dead_letters, Message *message, const DeadLetterNote *note);

#endif
