#include "core/compat.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "json/json.h"
#include "queue/store/numbering.h"
#include "queue/take/receipt.h"
#include "service/subscription/receipt.h"

int64
cursor_receipt_epoch(const Subscription *subscription)
{
	const uint64 home[] = {GetSystemIdentifier(), GetWALInsertionTimeLine(), MyDatabaseId};

	return (int64) hash_bytes_extended((const unsigned char *) home, sizeof(home),
									   json_get_integer(subscription->options, "epoch", 0));
}

/* Above zero, as each part of a receipt is. */
static int64
check_of(Progress place, int64 epoch)
{
	const int64 parts[] = {place.msg_no, place.delivered};

	return (int64) (hash_bytes_extended((const unsigned char *) parts, sizeof(parts), epoch) >> 1 |
					1);
}

void
cursor_receipt_format(char text[CURSOR_RECEIPT_BYTES], Progress place, int64 epoch)
{
	int length = pg_lltoa(place.msg_no, text);

	text[length++] = ':';
	length += pg_lltoa(place.delivered, text + length);
	text[length++] = ':';
	(void) pg_lltoa(check_of(place, epoch), text + length);
}

CursorReceipt
cursor_receipt_parse(const char *text)
{
	int64 parts[3];

	if (!receipt_parse_parts(text, parts, lengthof(parts)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid receipt \"%.*s\"",
					   pg_mbcliplen(text, (int) strlen(text), CURSOR_RECEIPT_BYTES), text),
				errhint("Pass the receipt as dbqueue.peek() returned it."));
	return (CursorReceipt){{parts[0], parts[1]}, parts[2]};
}

bool
cursor_receipt_is_ahead(const CursorReceipt *receipt, const Subscription *subscription,
						const Queue *source)
{
	return receipt->place.msg_no > subscription->cursor.msg_no &&
		   receipt->place.msg_no < numbering_watermark(source->state).number &&
		   receipt->check == check_of(receipt->place, cursor_receipt_epoch(subscription));
}
