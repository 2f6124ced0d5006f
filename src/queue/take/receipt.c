#include "core/compat.h"

#include "common/int.h"
#include "common/pg_prng.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "queue/take/receipt.h"

#define MAX_RECEIPT_BYTES (2 * MAXINT8LEN + 1)

int64
receipt_new_nonce(void)
{
	return (int64) pg_prng_uint64_range(&pg_global_prng_state, 1, PG_INT64_MAX);
}

char *
receipt_format(Receipt receipt)
{
	char *text = palloc(MAX_RECEIPT_BYTES + 1);
	int length = pg_lltoa(receipt.number, text);

	text[length] = ':';
	(void) pg_lltoa(receipt.nonce, text + length + 1);
	return text;
}

/* 0 unless the text starts with a number above zero, followed by `end`. */
static int64
parse_part(const char *text, char end)
{
	int64 value = 0;

	for (; *text >= '0' && *text <= '9'; text++)
	{
		if (pg_mul_s64_overflow(value, 10, &value) ||
			pg_add_s64_overflow(value, *text - '0', &value))
			return 0;
	}
	return *text == end ? value : 0;
}

bool
receipt_parse_parts(const char *text, int64 *parts, int count)
{
	for (int i = 0; i < count - 1; i++, text = strchr(text, ':') + 1)
	{
		if ((parts[i] = parse_part(text, ':')) == 0)
			return false;
	}
	parts[count - 1] = parse_part(text, '\0');
	return parts[count - 1] != 0;
}

Receipt
receipt_parse(const char *text)
{
	int64 parts[2];

	if (!receipt_parse_parts(text, parts, lengthof(parts)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid receipt \"%.*s\"",
					   pg_mbcliplen(text, (int) strlen(text), MAX_RECEIPT_BYTES), text),
				errhint("Pass the receipt as dbqueue.receive() returned it."));
	return (Receipt){parts[0], parts[1]};
}
