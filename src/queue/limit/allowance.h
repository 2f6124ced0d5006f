/*
 * What a queue's own limits allow one look: its concurrency and its rate. If it has either, the
 * look holds the queue's gate from beginning to end, so such looks take turns.
 */
#ifndef DBQUEUE_ALLOWANCE_H
#define DBQUEUE_ALLOWANCE_H

#include "queue/store/queue.h"

typedef struct Allowance
{
	Queue *queue;
	TimestampTz now; /* read under the gate */
	int64 free_places;

	/* When a limit that has refused a message may let one through, even without a signal. */
	Alarm frees_at;
	bool saw_open;
} Allowance;

extern void allowance_begin(Allowance *allowance, Queue *queue);
extern void allowance_end(Allowance *allowance);

extern bool allowance_is_within_rate(Allowance *allowance);
extern void allowance_spend(Allowance *allowance, bool takes_place);

/*
 * Whether the limits leave a place for a lease that has run out, and is to run again. The caller
 * holds the gate, and has an active snapshot.
 */
extern bool allowance_has_place_for(Queue *queue, KeyHash key, TimestampTz now);

#endif
