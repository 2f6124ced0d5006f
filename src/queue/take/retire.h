/*
 * Retiring the messages that have expired or are spent (message_state.h). They move to the queue's
 * dead-letter queue. If it has none, an expired message is dropped.
 */
#ifndef DBQUEUE_RETIRE_H
#define DBQUEUE_RETIRE_H

#include "queue/history/history.h"

typedef enum Retirement
{
	RETIRE_NOT_DUE, /* the message lives on */
	RETIRE_DONE,
	RETIRE_LATER,  /* its row or the dead-letter queue is locked, or it is left to the keeper */
	RETIRE_NOWHERE /* the dead-letter queue is missing or cannot be used */
} Retirement;

/* Has the message lapsed? Here and in the next two, no running lease may hold the row. */
extern bool retire_is_due(const QueueDef *queue, TupleTableSlot *row, TimestampTz now);

/* Retires it if so. Never waits for a lock. */
extern Retirement retire_if_due(Queue *queue, TupleTableSlot *row, TimestampTz now);

/*
 * Likewise, for a consumer, whose transaction must not fail over another message. What is large, or
 * could be rejected by an index of the dead-letter queue, is left to the keeper.
 */
extern Retirement retire_in_passing(Queue *queue, TupleTableSlot *row, TimestampTz now);

/* Moves the row to the open dead-letter queue; false as for row_remove. */
extern bool retire_to(Queue *dead_letters, Queue *queue, TupleTableSlot *row, const char *reason,
					  Ending ending, bool wait);

/* The reasons that the engine writes into a dead letter's header. */
#define REASON_EXPIRED "expired"
#define REASON_SPENT "max_attempts"
#define REASON_REJECTED "rejected"

#endif
