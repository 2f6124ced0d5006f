/*
 * Making a message from a call's arguments: first its header, and then its body. Rows are written
 * only at commit, so a message is checked here, where an error still points at the statement that
 * passed it. enqueue.h sends the result.
 */
#ifndef DBQUEUE_COMPOSE_H
#define DBQUEUE_COMPOSE_H

#include "message/message.h"
#include "queue/store/queue.h"

/* The positions of a function's arguments. The queue comes first, so 0 stands for one it lacks. */
typedef struct HeaderArguments
{
	int message_type;
	int subject;
	int id;
	int priority;
	int headers;
	int delay;
	int ttl;
	int run_at;
	int max_delay;
} HeaderArguments;

/* Starts a message with the default header. The type may be NULL if the queue takes only one. */
extern void compose_begin(Message *message, const Queue *queue, text *type);

/*
 * Starts a message with the header that the arguments and dbqueue.headers ask for. A null argument
 * has its default.
 */
extern void compose_header(Message *message, const Queue *queue, FunctionCallInfo fcinfo,
						   const HeaderArguments *at);

/* Sets and checks the body. It may be called again, for another message with the same header. */
extern void compose_body(Message *message, const Queue *queue, NullableDatum body);

/* Raises an error past dbqueue.max_message_size. */
extern void compose_check_size(const Queue *queue, const Message *message);

#endif
