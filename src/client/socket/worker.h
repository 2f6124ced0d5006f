/*
 * The two halves of dbqueue_worker_done and _fail. The command uses them apart, so that it can
 * settle a lease in another way if the server refuses the first.
 */
#ifndef DBQUEUE_CLIENT_WORKER_H
#define DBQUEUE_CLIENT_WORKER_H

#include "dbqueue.h"

/* The server keeps no more of a reason than this. */
#define MAX_REASON_BYTES 1024

/* The ways to end a lease. */
typedef enum Settlement
{
	SETTLE_DONE,
	SETTLE_FAIL,   /* the message is tried again, if it has an attempt left */
	SETTLE_REJECT, /* it becomes a dead letter at once */
	SETTLE_RELEASE /* it was not tried, so no attempt is counted; 0.1.0 cannot do this */
} Settlement;

static inline bool
settlement_has_reason(Settlement settlement)
{
	return settlement == SETTLE_FAIL || settlement == SETTLE_REJECT;
}

/* Returns 1, or 0 if the lease was no longer held, or -1. The message stays valid. */
extern int worker_settle(dbqueue_worker *worker, const dbqueue_message *message,
						 Settlement settlement, const char *reason, dbqueue_error *error);

/* Frees the message, and stops extending its lease. */
extern void worker_forget(dbqueue_worker *worker, const dbqueue_message *message);

#endif
