/*
 * A receipt is "MSG_NO:NONCE". The nonce is stored in the row, and is made of the time and a random
 * number. So a receipt fits one lease only: not another queue's message, nor the next lease after a
 * rollback. The time also gives a lease's age, for which a queue's table has no column.
 */
#ifndef DBQUEUE_RECEIPT_H
#define DBQUEUE_RECEIPT_H

#include "datatype/timestamp.h"

typedef struct Receipt
{
	int64 number;
	int64 nonce; /* above zero */
} Receipt;

extern int64 receipt_new_nonce(TimestampTz now);

/*
 * When a row's lease began, but not before its message was `sent`. That bound is mostly the answer
 * for a lease of version 0.1.0, whose nonce is all random.
 */
extern TimestampTz receipt_lease_start(int64 lease, TimestampTz sent, TimestampTz now);

extern char *receipt_format(Receipt receipt);
extern Receipt receipt_parse(const char *text);

/* False unless the text is that many numbers above zero, with colons between them. */
extern bool receipt_parse_parts(const char *text, int64 *parts, int count);

#endif
