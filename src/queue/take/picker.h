/*
 * The messages of a target queue that a consumer may take, in the order in which it gets them.
 *
 * There are two streams: rows that never had a msg_due, by rank and number; and rows whose msg_due
 * has passed, by rank, msg_due and number. The head with the lower rank, or else the lower number,
 * goes first; docs/guarantees.md states the rules.
 *
 * Lapsed rows count as empty in these lanes once a consumer has passed them, so each costs one
 * visit however long the keeper takes. Those ranges are forgotten when a change of options, or of
 * the clock, may have revived a row.
 */
#ifndef DBQUEUE_PICKER_H
#define DBQUEUE_PICKER_H

#include "queue/store/scan.h"
#include "queue/take/selector.h"

/* Where a look that ran out of budget goes on. */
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

extern void picker_open(Picker *picker, Queue *queue, const Selector *selector, int64 expected);

/* Starts at the resume, if that is set. picker_close sets it if the budget has run out. */
extern void picker_bound(Picker *picker, int64 budget, ResumeKeys *resume);

/* NULL at the end. Answer each row with one of the three that follow. */
extern TupleTableSlot *picker_next(Picker *picker);
extern void picker_taken(Picker *picker);
extern void picker_pass(Picker *picker, bool look_again);
extern void picker_pass_lapsed(Picker *picker);

/* Makes the caller's changes visible to its transaction. */
extern void picker_close(Picker *picker);

#endif
