/* The state of one look at a queue with limits, and the step that takes one message within them. */
#ifndef DBQUEUE_LOOK_H
#define DBQUEUE_LOOK_H

#include "queue/limit/allowance.h"
#include "queue/limit/visit.h"
#include "queue/take/claim.h"

typedef struct Look
{
	Take *take;
	Queue *queue;
	Allowance allowance;
	Visit visit;
	int32 taken;
	List *marks; /* of ItemPointer: the marks that are to be deleted at the end */
} Look;

typedef enum LookResult
{
	LOOK_TAKEN,
	LOOK_NOTHING,
	LOOK_BUSY /* another consumer has the key's gate */
} LookResult;

extern void look_begin(Look *look, Take *take, Queue *queue);

/* Makes the caller's changes visible to its transaction, and returns how many it has taken. */
extern int32 look_end(Look *look);

/* False once the batch is full, or the queue's rate allows no more. */
extern bool look_wants_more(Look *look);

/* Visits a key, and takes its next message that the filter matches. */
extern LookResult look_at_key(Look *look, KeyHash key, bool wait);

/* Visits a key only to bring the directory up to date, unless someone else has its gate. */
extern void look_over_key(Look *look, KeyHash key);

/*
 * Takes a row that the picker has found, if the limits allow it. For an ordered key it takes the
 * head, which may be another row.
 */
extern LookResult look_at_row(Look *look, KeyHash key, TupleTableSlot *row);

#endif
