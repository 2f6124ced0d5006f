/*
 * A subscription: a service whose cursor its consumers move, from their own transactions.
 *
 * A reader takes the messages between the cursor and the watermark (queue/store/numbering.h), so
 * none can appear behind it. To move the cursor is to append one row to dbqueue._progress, as any
 * service does. That row commits with the consumer's own work, and the QTM trims behind it.
 *
 * Whoever moves the cursor holds three locks until its transaction ends, prepared or not. It takes
 * them in this order, after the lock on the queue's table:
 *
 *    LOCK_CONSUMER  exclusive; keeps out other consumers
 *    LOCK_CURSOR    shared; keeps out administrators, but not the QTM's steps
 *    LOCK_MOVER     exclusive; keeps out the QTM, which passes what the filter leaves out
 *
 * The first two may be held for long, so they are only tried, and a caller that waits for one holds
 * nothing meanwhile. The QTM holds the third for a moment only, so that one is waited for. The
 * cursor is read after all three, with a new snapshot.
 *
 * A peek takes none of them. It reads the cursor and the epoch with one snapshot, and its receipts
 * name that epoch (receipt.h).
 */
#ifndef DBQUEUE_SUBSCRIPTION_H
#define DBQUEUE_SUBSCRIPTION_H

#include "service/subscription/definition.h"

/*
 * Takes the locks, and reads the subscription again. False if another transaction has it, or if it
 * has been made again meanwhile. `has_turn` says that the caller has LOCK_CONSUMER from
 * subscription_await_turn().
 */
extern bool subscription_hold(Subscription *subscription, bool has_turn);

/* Gives the locks back, for a caller that has not moved the cursor. */
extern void subscription_let_go(const Subscription *subscription);

/*
 * Waits for whoever has the subscription, at most until the deadline, and in slices so that the
 * caller can see to other things. Returns true with LOCK_CONSUMER held.
 */
extern bool subscription_await_turn(const Subscription *subscription, Moment deadline);

extern void subscription_give_up_turn(const Subscription *subscription);

/* The caller holds the subscription. */
extern void subscription_move(const Subscription *subscription, Queue *queue, Progress to);

#endif
