/*
 * The messages of a target queue that a consumer may take, in the order in which it gets them.
 *
 * The picker merges two scans. One is over the rows that never had a msg_due, by rank and number.
 * The other is over the rows whose msg_due has passed, by rank, msg_due and number. Of their two
 * next rows, the one with the lower rank goes first, or else the one with the lower number.
 * docs/guarantees.md states these rules for users.
 *
 * Once a consumer has passed a lapsed row, an empty range may cover it, so it costs one visit
 * however long the keeper takes (queue/lane/ranges.h).
 */
#ifndef DBQUEUE_PICKER_H
#define DBQUEUE_PICKER_H

#include "queue/store/scan.h"
#include "queue/take/selector.h"

/* Where the two scans go on after a look that ran out of budget. */
typedef struct ResumeKeys
{
	bool is_set;
	LaneKey ready;
	LaneKey due;
} ResumeKeys;

typedef struct Picker
{
	Queue *queue;
	const Selector *selector;
	TimestampTz now;
	Snapshot snapshot;
	LaneScan *ready;
	LaneScan *due; /* NULL when picking by id */
	LaneScan *current;
	ResumeKeys *resume; /* NULL if the look is not bounded */

	/* For a caller that found nothing and wants to wait. Complete after picker_close. */
	bool saw_uncommitted;
	TimestampTz next_due;
} Picker;

/* Takes a new snapshot. `expected` is how many rows the caller is likely to want. */
extern void picker_open(Picker *picker, Queue *queue, const Selector *selector, int64 expected);

/*
 * Limits how many index entries each scan looks at, and starts at the resume keys if they are set.
 * picker_close() sets them again if the budget has run out.
 */
extern void picker_bound(Picker *picker, int64 budget, ResumeKeys *resume);

/*
 * The next row, or NULL at the end. Answer each row with one of the three functions that follow.
 * With look_again, a waiting caller will look again soon, since another transaction has the row.
 */
extern TupleTableSlot *picker_next(Picker *picker);
extern void picker_taken(Picker *picker);
extern void picker_pass(Picker *picker, bool look_again);
extern void picker_pass_lapsed(Picker *picker);

/* Makes the caller's changes visible to its transaction. */
extern void picker_close(Picker *picker);

#endif
