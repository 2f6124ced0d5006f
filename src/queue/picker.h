/*
 * The messages of a target queue that a consumer may take, in the order in which it gets them.
 *
 * There are two streams: rows that never had a msg_due, by rank and number; and rows whose msg_due
 * has passed, by rank, msg_due and number. The head with the lower rank, or else the lower number,
 * goes first. So a message that comes back is ahead of those enqueued after it.
 */
#ifndef DBQUEUE_PICKER_H
#define DBQUEUE_PICKER_H

#include "queue/cursor.h"
#include "queue/selector.h"

typedef struct Picker
{
	Queue *queue;
	const Selector *selector;
	TimestampTz now;
	Snapshot snapshot;
	Cursor *ready;
	Cursor *due; /* NULL when picking by id */
	Cursor *current;

	/* For a caller that found nothing and wants to wait. Complete after picker_close. */
	bool saw_uncommitted;
	TimestampTz next_due;
} Picker;

extern void picker_open(Picker *picker, Queue *queue, const Selector *selector, int64 expected);

/* NULL at the end. Answer each row with picker_taken or picker_pass. */
extern TupleTableSlot *picker_next(Picker *picker);
extern void picker_taken(Picker *picker);
extern void picker_pass(Picker *picker, bool look_again);

/* Makes the caller's changes visible to its transaction. */
extern void picker_close(Picker *picker);

#endif
