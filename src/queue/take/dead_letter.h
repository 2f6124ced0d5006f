#ifndef DBQUEUE_DEAD_LETTER_H
#define DBQUEUE_DEAD_LETTER_H

#include "message/message.h"
#include "queue/store/queue.h"

/*
 * Opens the queue's dead-letter queue, on the strength of its owner's right to enqueue there. If
 * there is none that can be used: an error if `required`, else NULL, without waiting for a lock.
 */
extern Queue *dead_letter_open(const Queue *queue, bool required);

/* Whether opening it would have to wait. */
extern bool dead_letter_is_locked(const Queue *queue);

/* Enqueues a copy, even beyond the capacity. `service` is the one that skipped it, or NULL. */
extern void dead_letter_add(Queue *dead_letters, const Queue *from, Message *message,
							const char *reason, const char *service);

#endif
