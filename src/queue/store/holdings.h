/*
 * How many messages each open transaction has taken, and since when, for the views.
 *
 * The rows cannot tell that. They have no time of taking, and a consumer hides its own removals
 * behind empty ranges. So each process that takes messages has a small record in shared memory.
 * Only that process writes it, so consumers share no cache line for it.
 *
 * A prepared transaction has left the record, but has also given up its ranges. Its rows show it.
 */
#ifndef DBQUEUE_HOLDINGS_H
#define DBQUEUE_HOLDINGS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef struct Holding
{
	Oid queue;
	int pid;
	int64 messages;
	TimestampTz since;
} Holding;

extern void holdings_add(Oid queue, int64 messages, TimestampTz now);

/* For the end of a transaction or a savepoint. It raises no error. */
extern void holdings_subtract(Oid queue, int64 messages);

/* Copies of the Holdings on one queue of this database, or on all for InvalidOid. */
extern List *holdings_list(Oid queue);

#endif
