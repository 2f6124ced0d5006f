#include "core/compat.h"

#include "common/int.h"
#include "common/pg_prng.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "queue/take/receipt.h"

#define MAX_RECEIPT_BYTES (2 * MAXINT8LEN + 1)

/* The high bits of a nonce count ticks, and go round in about four years. */
#define TICK_US (USECS_PER_SEC / 8)
#define RANDOM_BITS 33
#define TICK_MASK (PG_INT64_MAX >> RANDOM_BITS)

/* A lease may seem to begin this far in the future, on a standby or after the clock was set back.
 */
#define TICKS_AHEAD (USECS_PER_DAY / TICK_US)

int64
receipt_new_nonce(TimestampTz now)
{
	return ((now / TICK_US) & TICK_MASK) << RANDOM_BITS |
		   (int64) pg_prng_uint64_range(&pg_global_prng_state, 1,
										(UINT64CONST(1) << RANDOM_BITS) - 1);
}

TimestampTz
receipt_lease_start(int64 lease, TimestampTz sent, TimestampTz now)
{
	int64 tick = Max(lease, -lease) >> RANDOM_BITS;
	int64 ticks_ago = ((now / TICK_US + TICKS_AHEAD - tick) & TICK_MASK) - TICKS_AHEAD;

	return Min(Max((now / TICK_US - ticks_ago) * TICK_US, sent), now);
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
