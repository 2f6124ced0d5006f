/* The part of dbqueue.skip() that keeps the skipped message as a dead letter. */
#include "core/compat.h"

#include "utils/builtins.h"

#include "message/message_row.h"
#include "queue/log/source.h"
#include "queue/store/transaction.h"
#include "queue/take/dead_letter.h"

PG_FUNCTION_INFO_V1(dbqueue_dead_letter_next);

/*
 * Takes (queue, after, msg_no, reason, service). If that message is the next one after the cursor,
 * it copies it to the queue's dead-letter queue and returns true. The message stays in the source,
 * for the other services.
 */
Datum
dbqueue_dead_letter_next(PG_FUNCTION_ARGS)
{
	Queue *source = queue_open_table(PG_GETARG_OID(0), QUEUE_MAINTAIN);
	Queue *dead_letters = dead_letter_open(source, true);
	SourceScan scan = source_begin_scan(source, PG_GETARG_INT64(1));
	TupleTableSlot *row = source_next(&scan);
	bool is_next = row != NULL && source_row_number(row) == PG_GETARG_INT64(2);

	if (is_next)
	{
		DeadLetterNote note = {.queue = source->def->name,
							   .reason = text_to_cstring(PG_GETARG_TEXT_PP(3)),
							   .service = text_to_cstring(PG_GETARG_TEXT_PP(4))};
		Message message;

		message_from_row(&message, source->def, row);
		dead_letter_add(dead_letters, &message, &note);
		transaction_of(source)->counters.dead_lettered++;
	}
	source_end_scan(&scan);
	queue_close(dead_letters);
	queue_close(source);
	PG_RETURN_BOOL(is_next);
}
