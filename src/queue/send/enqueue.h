/* Adding a message to the current transaction. commit.h follows it from there to its table. */
#ifndef DBQUEUE_ENQUEUE_H
#define DBQUEUE_ENQUEUE_H

#include "utils/jsonb.h"

#include "message/message.h"
#include "queue/store/queue.h"

/*
 * Adds a message to the transaction, header as it is; it gets its msg_no at the next flush. The
 * caller has checked that the queue accepts it, and has reserved its place.
 */
extern void enqueue_message(Queue *queue, Message *message);

/* Likewise, with a value for msg_holder, where a source queue keeps a message's route. */
extern void enqueue_held_message(Queue *queue, Message *message, const char *holder);

/* Likewise, for a message whose dead_letter header is the engine's own, or has been checked. */
extern void enqueue_unchecked(Queue *queue, Message *message);

/*
 * Makes and checks a message as dbqueue.enqueue() does, but without dbqueue.headers. The type and
 * the subject may be NULL.
 */
extern void enqueue_compose(Message *message, const Queue *queue, const char *type,
							const char *subject, Jsonb *body);

/* Gives the message an id if it has none. */
extern void enqueue_give_id(Queue *queue, Message *message);

/* Does that, and then enqueue_message. Returns the id. */
extern Datum enqueue_send(Queue *queue, Message *message);

#endif
