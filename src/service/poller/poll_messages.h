/*
 * Turning polled rows into messages. Each row is a message of its own, unless the poller's
 * max_raise_size is above 1. Then a message is an array of up to that many rows, called a group.
 */
#ifndef DBQUEUE_POLL_MESSAGES_H
#define DBQUEUE_POLL_MESSAGES_H

#include "message/message.h"
#include "queue/store/queue.h"

typedef struct PollMessages
{
	Queue *queue;
	const char *subject;
	const char *message_type;
	const char *status_column; /* or NULL */
	int64 raise_size;
	Bitmapset *left_out; /* the columns of a row that are no part of its message */
	Size bytes;			 /* of all the rows added */

	/* The row that was converted last. */
	Jsonb *body;	 /* as an object; or in an array of one, if messages are arrays */
	Message message; /* with that body */

	/* The bodies that wait to be sent as one array. */
	MemoryContext group_memory;
	List *group;
	Size group_bytes;
} PollMessages;

extern void poll_messages_init(PollMessages *messages, Queue *queue, Jsonb *options);

/* Before the first row of each pass over the table. `columns` are those of the poll's query. */
extern void poll_messages_begin(PollMessages *messages, TupleDesc columns);

/* Makes a row's message and checks it, or raises an error. It writes nothing. */
extern void poll_messages_convert(PollMessages *messages, TupleTableSlot *row);

/*
 * Enqueues the converted row, or adds it to the group. If the queue has no room it returns false,
 * or for the poll's first row raises an error.
 */
extern bool poll_messages_add(PollMessages *messages, bool is_first);

/* These enqueue the group if it has any rows, or forget it. */
extern void poll_messages_send_group(PollMessages *messages);
extern void poll_messages_forget_group(PollMessages *messages);

#endif
