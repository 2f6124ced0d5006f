/* What a consumer asks of a look, and what the look tells it (take.h). */
#ifndef DBQUEUE_CLAIM_H
#define DBQUEUE_CLAIM_H

#include "queue/store/row.h"
#include "queue/take/selector.h"

typedef struct Take Take;

struct Take
{
	Selector selector;
	int32 max_messages;

	/*
	 * Deletes or leases the row, and hands it on. False if another transaction got there first. The
	 * row has not been taken apart yet.
	 */
	bool (*claim)(Take *take, Queue *queue, TupleTableSlot *row);
	void *argument;
	bool ignores_limits;   /* for a caller that hands nothing out */
	FunctionCallInfo call; /* for take_waiting: the SQL function that is being run */

	/* For `claim`. The writer is there if `changes_rows`. */
	bool changes_rows;
	Writer *writer;
	TimestampTz now;
	TimestampTz leased_until; /* lease_grant() sets it */
	bool leaves_mark;		  /* for claim_remove() */
	ItemPointerData mark;

	/* What the last look has found. */
	TimestampTz next_due;  /* when the next message falls due */
	bool expects_change;   /* a message may become available without a signal */
	Moment rate_allows_at; /* if the queue's rate has stopped it */
	bool has_retired;

	bool has_successor; /* other waiters may rely on this one to wake them */
	bool is_exhausted;	/* it is known that nothing more can be taken now */
};

/* For a `claim` that takes the row for good. */
static inline bool
claim_remove(Take *take, Queue *queue, TupleTableSlot *row)
{
	return take->leaves_mark ? row_mark(queue, take->writer, row, &take->mark)
							 : row_remove(queue, row, false);
}

#endif
