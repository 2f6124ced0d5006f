/*
 * A lease is a row's msg_due in the future, with a nonce. It lives in the row alone, so it survives
 * a crash and belongs to no connection. When it runs out nothing is written: the message is simply
 * due again, and the receipt still works until someone else takes it.
 */
#ifndef DBQUEUE_LEASE_H
#define DBQUEUE_LEASE_H

#include "queue/take/receipt.h"
#include "queue/take/take.h"

/* For a Take's `claim`. On success, fills in the receipt. */
extern bool lease_grant(Take *take, Queue *queue, TupleTableSlot *row, TimestampTz until,
						text *holder, Receipt *receipt);

typedef struct Refusal
{
	bool has_due; /* else it backs off */
	TimestampTz due;
	text *reason; /* or NULL */
	bool retry;
} Refusal;

/* Each returns how many of the receipts still held their message. */
extern int lease_acknowledge(Queue *queue, Receipt *receipts, int count);
extern int lease_refuse(Queue *queue, Receipt *receipts, int count, const Refusal *refusal);
extern int lease_extend(Queue *queue, Receipt *receipts, int count, TimestampTz until);

#endif
