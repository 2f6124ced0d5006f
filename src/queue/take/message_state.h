/*
 * The state of a message. No column holds it: it follows from the row, the queue's options and the
 * time, so a message changes state without a write. The first line that fits gives the state:
 *
 *    leased    it has a lease, and its msg_due has not come
 *    expired   its msg_expires has come
 *    spent     it has had its last attempt
 *    delayed   its msg_due has not come
 *    ready     otherwise
 *
 * An expired or spent message has lapsed: it is not handed out again, and waits to be retired
 * (retire.h).
 *
 * There are two ways to tell that a message is spent. Its attempts can be compared with the queue's
 * max_attempts, which is what decides whether it is handed out. Or one can read the mark that a
 * last lease leaves in the row, a negative msg_lease, which is what the sweep lane indexes. They
 * differ only after max_attempts has changed, until the keeper has put the marks right (sweep.h).
 */
#ifndef DBQUEUE_MESSAGE_STATE_H
#define DBQUEUE_MESSAGE_STATE_H

#include "datatype/timestamp.h"
#include "executor/tuptable.h"
#include "utils/timestamp.h"

#include "catalog/queue_def.h"

typedef enum MessageState
{
	MESSAGE_READY,
	MESSAGE_DELAYED,
	MESSAGE_LEASED,
	MESSAGE_EXPIRED,
	MESSAGE_SPENT
} MessageState;

/* The row must have been taken apart up to the end of its header, here and in the next. */
static inline bool
message_has_expired(TupleTableSlot *row, TimestampTz now)
{
	return !row->tts_isnull[MSG_EXPIRES] &&
		   DatumGetTimestampTz(row->tts_values[MSG_EXPIRES]) <= now;
}

/* A dead letter arrives with its attempts and no msg_due, and still gets a try. */
static inline bool
message_is_spent(const QueueDef *queue, TupleTableSlot *row)
{
	return queue_def_is_last_attempt(queue, DatumGetInt32(row->tts_values[MSG_ATTEMPTS])) &&
		   queue->dead_letter != NULL && !row->tts_isnull[MSG_DUE];
}

/* Goes by max_attempts. */
extern MessageState message_state(const QueueDef *queue, TupleTableSlot *row, TimestampTz now);
extern const char *message_state_name(MessageState state);

/* Goes by the mark, so that the result agrees with the lanes that the row is in. */
extern MessageState message_state_as_marked(const QueueDef *queue, TupleTableSlot *row,
											TimestampTz now);

/* What dbqueue.inspect() says of a message. */
typedef struct MessageReport
{
	const char *state; /* or "taken", while an open transaction is taking the message */
	text *holder;	   /* or NULL */
	text *error;	   /* or NULL */
	bool is_changing;  /* an open transaction is removing or changing the row */
} MessageReport;

/* Goes by max_attempts. The row must lie in a buffer, as in a slot from queue_row_slot(). */
extern MessageReport message_state_report(const QueueDef *queue, TupleTableSlot *row,
										  TimestampTz now);

#endif
