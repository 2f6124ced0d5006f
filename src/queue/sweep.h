/* Dealing with expired messages and spent leases that no consumer comes across. */
#ifndef DBQUEUE_SWEEP_H
#define DBQUEUE_SWEEP_H

#include "queue/queue.h"

/*
 * Does a bounded share of the work in a target queue, and returns when to call again: DT_NOEND if
 * there is no need, since any commit that creates one calls roster_request_keeper().
 */
extern TimestampTz sweep_queue(Queue *queue);

#endif
