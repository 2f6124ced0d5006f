/* Places in a source queue that administrators name by other means than a number. */
#include "core/compat.h"

#include "utils/timestamp.h"

#include "queue/log/source.h"

PG_FUNCTION_INFO_V1(dbqueue_newest_place);

/* (queue) -> a cursor's place that every message committed from now on will lie beyond */
Datum
dbqueue_newest_place(PG_FUNCTION_ARGS)
{
	Queue *source = queue_open_table(PG_GETARG_OID(0), QUEUE_MAINTAIN);
	int64 place = numbering_watermark(source->state).number - 1;

	queue_close(source);
	PG_RETURN_INT64(place);
}

PG_FUNCTION_INFO_V1(dbqueue_first_message_since);

/*
 * (queue, time, last) -> the lowest number whose msg_time is at least that time, or NULL. It looks
 * no further than the first message after `last`. Times are not in the order of numbers, so it
 * reads from the oldest on.
 */
Datum
dbqueue_first_message_since(PG_FUNCTION_ARGS)
{
	Queue *source = queue_open_table(PG_GETARG_OID(0), QUEUE_MAINTAIN);
	SourceScan scan = source_begin_scan(source, 0);
	TupleTableSlot *row;
	int64 number = 0;
	bool is_found = false;
	bool isnull;

	while (!is_found && number <= PG_GETARG_INT64(2) && (row = source_next(&scan)) != NULL)
	{
		number = source_row_number(row);
		is_found = DatumGetTimestampTz(slot_getattr(row, MSG_TIME + 1, &isnull)) >=
				   PG_GETARG_TIMESTAMPTZ(1);
	}
	source_end_scan(&scan);
	queue_close(source);
	if (!is_found)
		PG_RETURN_NULL();
	PG_RETURN_INT64(number);
}
