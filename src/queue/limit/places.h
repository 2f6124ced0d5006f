/*
 * Counting the places that are in use, which key_concurrency and concurrency limit.
 *
 * Every place is a row, so the count is right after a crash and for prepared transactions. A place
 * is a lease that is still running, or a mark. A dequeue only deletes, and a row that is being
 * deleted could lie anywhere among the waiting ones. So the first dequeue of a key in a transaction
 * leaves a mark: it leases the row until MARK_DUE, and then deletes that version. Others see the
 * mark for as long as the transaction is open, and afterwards it is dead, whichever way that ends.
 *
 * A count goes by the rows' headers and not by a snapshot. A lease counts from when it is written
 * until its settlement commits, except that a transaction's own settlements count at once for
 * itself. The caller holds the gate (queue/store/gate.h).
 */
#ifndef DBQUEUE_PLACES_H
#define DBQUEUE_PLACES_H

#include "queue/store/queue.h"
#include "queue/table/row_status.h"

typedef struct Places
{
	int count;
	int own_settled;	   /* these count only for other transactions */
	TimestampTz first_end; /* of a running lease */
	bool saw_open;		   /* an open transaction may free a place */

	/* While a lease is being extended it has two versions, and these are the numbers of such rows.
	 */
	int64 *changing;
	int changing_count;
	int changing_allocated;
} Places;

#define NO_PLACES ((Places){.first_end = DT_NOEND})

/* For a mark, or a lease that is running, whatever has become of its row. */
extern void places_add(Places *places, int64 number, TimestampTz until, RowStatus status);

/* Makes the count final. */
extern void places_finish(Places *places);

/* For the whole of a queue that has a concurrency. The caller has an active snapshot. */
extern Places places_of_queue(Queue *queue, TimestampTz now);

#endif
