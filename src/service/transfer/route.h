/*
 * The source queues that a message has passed through. They reveal a cycle of transfers that no
 * single catalog shows. The first one is the message's msg_origin. Its route is the addresses of
 * the later ones, with spaces between them, or NULL. A source queue has no leases, so it keeps the
 * route in msg_holder.
 */
#ifndef DBQUEUE_ROUTE_H
#define DBQUEUE_ROUTE_H

#include "message/message.h"
#include "queue/store/queue.h"

/* Notes that this row's message leaves the source, and returns its route from here on. */
extern char *route_leave(const QueueDef *source, text *source_address, TupleTableSlot *row,
						 Message *message);

/* Enqueues the message, or raises an error if it has been in the target before. */
extern void route_arrive(Queue *target, const char *target_address, Message *message,
						 const char *route);

#endif
