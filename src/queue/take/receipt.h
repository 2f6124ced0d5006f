/*
 * A receipt is "MSG_NO:NONCE". The nonce is random and stored in the row, so a receipt fits one
 * lease only: not another queue's message, nor the next lease after a rollback.
 */
#ifndef DBQUEUE_RECEIPT_H
#define DBQUEUE_RECEIPT_H

typedef struct Receipt
{
	int64 number;
	int64 nonce; /* above zero */
} Receipt;

extern int64 receipt_new_nonce(void);
extern char *receipt_format(Receipt receipt);
extern Receipt receipt_parse(const char *text);

/* False unless the text is that many numbers above zero, with colons between them. */
extern bool receipt_parse_parts(const char *text, int64 *parts, int count);

#endif
