/*
 * The source queues that a message has passed, which is how a cycle of transfers is found where no
 * catalog shows it. The first is its msg_origin. The route is the later ones, with spaces between
 * them, or NULL; a source queue has no leases, and keeps it in msg_holder.
 */
#ifndef DBQUEUE_ROUTE_H
#define DBQUEUE_ROUTE_H

#include "message/message.h"
#include "queue/store/queue.h"

/* Notes that the message of this row leaves the source, and returns its route from here on. */
extern char *route_leave(const QueueDef *source, text *source_address, TupleTableSlot *row,
						 Message *message);

/* Enqueues the message, unless it has been in the target before. */
extern void route_arrive(Queue *target, const char *target_address, Message *message,
						 const char *route);

#endif
