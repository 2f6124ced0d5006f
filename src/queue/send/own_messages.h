/*
 * Finding the transaction's own messages in the spool, so that it can replace, cancel or track them
 * without drawing their numbers early. The index for that is built only once it is asked for.
 */
#ifndef DBQUEUE_OWN_MESSAGES_H
#define DBQUEUE_OWN_MESSAGES_H

#include "queue/store/queue.h"

/* A walk over the spooled messages of one queue and id, the newest first. */
typedef struct OwnMessages
{
	Queue *queue;
	int64 next;			 /* the entry of the index to look at next, or -1 */
	int64 offset;		 /* of the current message in the spool */
	TupleTableSlot *row; /* the current message, with 0 for its msg_no */
} OwnMessages;

extern void own_messages_begin(OwnMessages *own, Queue *queue, int64 id);

/* Messages that have been enqueued since the walk began are not part of it. */
extern bool own_messages_next(OwnMessages *own);

/* Takes the current message out of the spool, but keeps its place in the capacity. */
extern void own_messages_remove(OwnMessages *own);

extern void own_messages_end(OwnMessages *own);

#endif
