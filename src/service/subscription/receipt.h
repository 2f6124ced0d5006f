/*
 * The receipt that peek() gives with a message is "MSG_NO:COUNT:CHECK". It says where the cursor is
 * to go, and how many messages have been delivered by then.
 *
 * The check is a hash of those two and of the subscription's epoch, a random number that is drawn
 * anew when it is created or rewound. So a receipt that belongs to another subscription, is older
 * than a rewind, or has been altered, does not fit. This guards against mistakes; it is the rights
 * that guard against other roles.
 *
 * The epoch also depends on the server, its timeline and the database. A copy numbers its messages
 * apart from its original, so a receipt of one could move the other's cursor over unread messages.
 */
#ifndef DBQUEUE_SUBSCRIPTION_RECEIPT_H
#define DBQUEUE_SUBSCRIPTION_RECEIPT_H

#include "utils/builtins.h"

#include "service/subscription/subscription.h"

#define CURSOR_RECEIPT_BYTES (3 * (MAXINT8LEN + 1))

typedef struct CursorReceipt
{
	Progress place;
	int64 check;
} CursorReceipt;

extern int64 cursor_receipt_epoch(const Subscription *subscription);
extern void cursor_receipt_format(char text[CURSOR_RECEIPT_BYTES], Progress place, int64 epoch);

/* Raises an error if the text is not of that form. */
extern CursorReceipt cursor_receipt_parse(const char *text);

/* Does it fit the subscription, and lie between its cursor and the watermark? */
extern bool cursor_receipt_is_ahead(const CursorReceipt *receipt, const Subscription *subscription,
									const Queue *source);

#endif
