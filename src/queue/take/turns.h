/*
 * A look at a queue that has a key or a limit. It takes the place of the plain look in take.c.
 *
 * Keys take turns. The consumer visits the ready keys in the directory's order, takes one message
 * from each, and goes round again while its batch has room. While the directory is not complete, it
 * goes round the key lane instead. It passes over a key that another consumer is visiting, and
 * waits for that visit only if it would otherwise come away short. Last come the keys that its own
 * transaction has changed, which may be blocked for everyone else.
 *
 * A filter by id or subject has an index of its own, and so has a queue with limits but no key. The
 * picker then finds the rows, and the limits are checked for each. For a subject it is not known
 * which way is shorter, so the two take turns with growing budgets until one has reached its end.
 */
#ifndef DBQUEUE_TURNS_H
#define DBQUEUE_TURNS_H

#include "queue/take/claim.h"
#include "queue/take/picker.h"

/* Returns how many it has taken. With `resume`, the look is bounded as take_in_steps() says. */
extern int32 turns_take(Take *take, Queue *queue, ResumeKeys *resume);

#endif
