/* Counting what a queue holds. */
#ifndef DBQUEUE_CENSUS_H
#define DBQUEUE_CENSUS_H

#include "queue/store/queue.h"

/*
 * Never fewer than the messages that are there, or will be if open transactions commit or not.
 * `own_removals` is how many of those this transaction has removed, by whatever means.
 */
extern int64 census_count_stored(Queue *queue, int64 *own_removals);

#endif
