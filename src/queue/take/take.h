/* Taking messages from a target queue, for good or on a lease, and waiting for them. */
#ifndef DBQUEUE_TAKE_H
#define DBQUEUE_TAKE_H

#include "queue/take/picker.h"
#include "queue/store/writer.h"

typedef struct Take Take;

struct Take
{
	Selector selector;
	int32 max_messages;

	/* Claims the row, which is not yet taken apart, and hands it on; false if another transaction
	 * got there first. */
	bool (*claim)(Take *take, Queue *queue, TupleTableSlot *row);
	void *argument;
	FunctionCallInfo call; /* for take_waiting */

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

/*
 * For a service: takes what it finds among a bounded number of rows, and returns how many. If the
 * resume is set afterwards it has found none yet, and the next call goes on from there.
 */
extern int32 take_in_steps(Take *take, Queue *queue, ResumeKeys *resume);

/* If nothing was taken and no resume is set: when to look again even without a signal. */
extern Alarm take_look_again(const Take *take);

/*
 * Waits until there is something or the time is up. Closes the queue, and opens it again after each
 * sleep: by its address if that is not NULL.
 */
extern void take_waiting(Take *take, Queue *queue, const char *address, int64 wait_us);

#endif
