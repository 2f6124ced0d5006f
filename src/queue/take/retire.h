/* Messages that must not be handed out again: expired ones, and those whose attempts are spent. */
#ifndef DBQUEUE_RETIRE_H
#define DBQUEUE_RETIRE_H

#include "queue/store/queue.h"

typedef enum Retirement
{
	RETIRE_NOT_DUE, /* the message lives on */
	RETIRE_DONE,
	RETIRE_LATER,  /* its row, or the dead-letter queue, cannot be had just now */
	RETIRE_NOWHERE /* the dead-letter queue is missing or cannot be used */
} Retirement;

/* For a row that no lease holds. */
extern bool retire_is_due(const QueueDef *queue, TupleTableSlot *row, TimestampTz now);

/* Likewise. Never waits. */
extern Retirement retire_if_due(Queue *queue, TupleTableSlot *row, TimestampTz now);

/*
 * Likewise, for a consumer, whose transaction must not fail over another message. What is large, or
 * could be rejected by an index of the dead-letter queue, is left to the keeper.
 */
extern Retirement retire_in_passing(Queue *queue, TupleTableSlot *row, TimestampTz now);

/* Moves the row to the open dead-letter queue; false as for row_remove. */
extern bool retire_to(Queue *dead_letters, Queue *queue, TupleTableSlot *row, const char *reason,
					  bool wait);

#define REASON_EXPIRED "expired"
#define REASON_SPENT "max_attempts"
#define REASON_REJECTED "rejected"

#endif
