/*
 * Leases, by which a consumer holds a message across transactions.
 *
 * A lease is an update of the row. It sets msg_due to the end of the lease, msg_lease to a new
 * nonce and msg_holder to the consumer, and counts an attempt. Nobody takes a message before its
 * msg_due, so nothing else is needed to keep others away. On the message's last attempt the nonce
 * is stored negated, which puts the row into the sweep lane for the keeper.
 *
 * The holder gets a receipt with the nonce, and settles the lease with it: an ack deletes the row,
 * and a nack clears the lease and sets a new msg_due, or makes the message a dead letter. A
 * release clears the lease too, and takes back its attempt. The invariant is that a receipt acts
 * only on a row that still has its nonce. So a late ack cannot touch the next holder's lease.
 *
 * When a lease runs out, nothing is written. The message is simply due again, and the receipt still
 * works until someone else takes it.
 *
 * A lease lives in the row alone. So it belongs to no connection and survives a crash, and an abort
 * undoes a grant or a settlement like any other update.
 *
 * Unlike a consumer, the holder of a running lease waits for the row's lock. A batch of receipts
 * locks its rows by rising msg_no, so two batches cannot deadlock.
 */
#ifndef DBQUEUE_LEASE_H
#define DBQUEUE_LEASE_H

#include "utils/jsonb.h"

#include "queue/take/receipt.h"
#include "queue/take/take.h"

/* For a Take's `claim`. On success, fills in the receipt. */
extern bool lease_grant(Take *take, Queue *queue, TupleTableSlot *row, TimestampTz until,
						text *holder, Receipt *receipt);

/* The arguments of a nack. */
typedef struct Refusal
{
	bool has_due; /* if not, the delay grows with the attempts */
	TimestampTz due;
	text *reason; /* or NULL */
	bool retry;	  /* if not, the message becomes a dead letter at once */
} Refusal;

/* Each returns how many of the receipts still held their message. */
extern int lease_acknowledge(Queue *queue, Receipt *receipts, int count);
extern int lease_refuse(Queue *queue, Receipt *receipts, int count, const Refusal *refusal);
extern int lease_release(Queue *queue, Receipt *receipts, int count, TimestampTz due);
extern int lease_extend(Queue *queue, Receipt *receipts, int count, TimestampTz until);

/* An ack with a result for the history, which may be NULL. */
extern bool lease_complete(Queue *queue, Receipt receipt, Jsonb *result);

#endif
