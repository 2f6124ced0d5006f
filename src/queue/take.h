/* Taking messages from a target queue, for good or on a lease, and waiting for them. */
#ifndef DBQUEUE_TAKE_H
#define DBQUEUE_TAKE_H

#include "queue/queue.h"
#include "queue/selector.h"
#include "queue/writer.h"

typedef struct Take Take;

struct Take
{
	Selector selector;
	int32 max_messages;

	/* Claims the row, which is not yet taken apart, and hands it on; false if another transaction
	 * got there first. */
	bool (*claim)(Take *take, Queue *queue, TupleTableSlot *row);
	void *argument;

	/* For `claim`. The writer is there only if `changes_rows`. */
	bool changes_rows;
	Writer *writer;
	TimestampTz now;

	/* What the last look has found. */
	TimestampTz next_due;
	bool expects_change; /* one that will send no signal */
	bool has_retired;

	bool has_successor; /* other waiters may rely on this one to wake them */
	bool is_exhausted;	/* it is known that nothing more can be taken now */
};

/* Takes what there is, and returns how many. */
extern int32 take_available(Take *take, Queue *queue);

/* If nothing was taken: when to look again even without a signal. */
extern Alarm take_look_again(const Take *take);

/*
 * Waits until there is something or the time is up. Closes the queue, and opens it again after each
 * sleep: by its address if that is not NULL.
 */
extern void take_waiting(Take *take, Queue *queue, const char *address, int64 wait_us);

/* deq_NAME(max_messages, wait, subject, id, message_type) */
extern Datum take_rows(FunctionCallInfo fcinfo, Oid relid);

#endif
