/*
 * Keeping a queue within its option `capacity`. For a queue without one, each reservation succeeds.
 */
#ifndef DBQUEUE_CAPACITY_H
#define DBQUEUE_CAPACITY_H

#include "queue/store/queue.h"

/* Reserves up to `wanted` places until the transaction ends, and returns how many. */
extern int64 capacity_reserve_up_to(Queue *queue, int64 wanted);

/* Reserves one place, if that leaves `spare` places for others. */
extern bool capacity_reserve_leaving(Queue *queue, int64 spare);

/* Reserves all of them, or raises an error. */
extern void capacity_reserve(Queue *queue, int64 count);

/* For a message that takes the place of one that this transaction has just removed. Never fails. */
extern void capacity_keep(Queue *queue);

/* For a message that has been taken out of the spool again. */
extern void capacity_give_back(Queue *queue);

/* Turns this transaction's reservations into the rows that it has written. */
extern void capacity_note_written(Queue *queue, int64 count);

#endif
