#include "core/compat.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "message/message_row.h"
#include "queue/lane/lane.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/take/dead_letter.h"
#include "queue/take/message_state.h"
#include "queue/take/retire.h"

bool
retire_to(Queue *dead_letters, Queue *queue, TupleTableSlot *row, const char *reason, Ending ending,
		  bool wait)
{
	Message message;

	if (!row_remove(queue, row, wait))
		return false;
	history_record(queue, row, ending);

	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue dead letter", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	const text *holder = row_delivery(queue->def, row).holder;
	DeadLetterNote note = {.queue = queue->def->name,
						   .reason = reason,
						   .last_error =
							   ending.error == NULL ? NULL : text_to_cstring(ending.error),
						   .holder = holder == NULL ? NULL : text_to_cstring(holder)};

	message_from_row(&message, queue->def, row);
	dead_letter_add(dead_letters, &message, &note);
	transaction_of(queue)->counters.dead_lettered++;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return true;
}

static const char *
reason_to_retire(const QueueDef *queue, TupleTableSlot *row, TimestampTz now)
{
	Assert(row_delivery(queue, row).lease == 0 || row_delivery(queue, row).due <= now);
	if (column_is_null(row, MSG_DUE) && column_is_null(row, MSG_EXPIRES))
		return NULL;
	slot_getsomeattrs(row, HEADER_COLUMNS);

	if (message_is_spent(queue, row))
		return REASON_SPENT;
	if (message_has_expired(row, now))
		return REASON_EXPIRED;
	return NULL;
}

bool
retire_is_due(const QueueDef *queue, TupleTableSlot *row, TimestampTz now)
{
	return reason_to_retire(queue, row, now) != NULL;
}

/* Nothing is written when a lease runs out, so that failure is counted when the row leaves. */
static Retirement
note_retired(Queue *queue, TupleTableSlot *row, TimestampTz now)
{
	Delivery delivery = row_delivery(queue->def, row);

	transaction_of(queue)->counters.failed += delivery_has_run_out(&delivery, now);
	return RETIRE_DONE;
}

static Retirement
retire(Queue *queue, TupleTableSlot *row, TimestampTz now, bool only_safely)
{
	const char *reason = reason_to_retire(queue->def, row, now);

	if (reason == NULL)
		return RETIRE_NOT_DUE;

	Ending ending = {.outcome =
						 strcmp(reason, REASON_EXPIRED) == 0 ? OUTCOME_EXPIRED : OUTCOME_DEAD,
					 .error = row_last_error(queue->def, row, now)};

	if (queue->def->dead_letter == NULL)
	{
		if (!row_remove(queue, row, false))
			return RETIRE_LATER;
		history_record(queue, row, ending);
		transaction_of(queue)->counters.expired++;
		return note_retired(queue, row, now);
	}

	Queue *dead_letters = dead_letter_open(queue, false);

	if (dead_letters == NULL)
		return dead_letter_is_locked(queue) ? RETIRE_LATER : RETIRE_NOWHERE;

	if (only_safely && (dead_letters->def->has_other_indexes || row_is_large(row)))
	{
		queue_release(dead_letters);
		return RETIRE_LATER;
	}

	bool moved = retire_to(dead_letters, queue, row, reason, ending, false);

	queue_close(dead_letters);
	return moved ? note_retired(queue, row, now) : RETIRE_LATER;
}

Retirement
retire_if_due(Queue *queue, TupleTableSlot *row, TimestampTz now)
{
	return retire(queue, row, now, false);
}

Retirement
retire_in_passing(Queue *queue, TupleTableSlot *row, TimestampTz now)
{
	return retire(queue, row, now, true);
}
