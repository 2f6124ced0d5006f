#include "core/compat.h"

#include "access/htup_details.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/builtins.h"

#include "queue/store/row.h"
#include "queue/table/row_status.h"
#include "queue/take/message_state.h"

static const char *const state_names[] = {
	[MESSAGE_READY] = "ready",	   [MESSAGE_DELAYED] = "delayed", [MESSAGE_LEASED] = "leased",
	[MESSAGE_EXPIRED] = "expired", [MESSAGE_SPENT] = "spent",
};

static MessageState
state_of(const QueueDef *queue, TupleTableSlot *row, TimestampTz now, bool by_mark)
{
	bool is_held_back = false;
	int64 lease = 0;

	slot_getsomeattrs(row, HEADER_COLUMNS);

	/* Only a row with a msg_due can have a lease, and those columns lie behind the body. */
	if (!row->tts_isnull[MSG_DUE])
	{
		bool isnull;
		Datum nonce = slot_getattr(row, queue->lease_column + 1, &isnull);

		lease = isnull ? 0 : DatumGetInt64(nonce);
		is_held_back = DatumGetTimestampTz(row->tts_values[MSG_DUE]) > now;
	}
	if (lease != 0 && is_held_back)
		return MESSAGE_LEASED;
	if (message_has_expired(row, now))
		return MESSAGE_EXPIRED;
	if (by_mark ? lease < 0 : message_is_spent(queue, row))
		return MESSAGE_SPENT;
	return is_held_back ? MESSAGE_DELAYED : MESSAGE_READY;
}

MessageState
message_state(const QueueDef *queue, TupleTableSlot *row, TimestampTz now)
{
	return state_of(queue, row, now, false);
}

const char *
message_state_name(MessageState state)
{
	return state_names[state];
}

MessageState
message_state_as_marked(const QueueDef *queue, TupleTableSlot *row, TimestampTz now)
{
	return state_of(queue, row, now, true);
}

/* The open transaction that is removing or changing the row, if there is one. */
static TransactionId
taker_of(TupleTableSlot *row)
{
	BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) row;
	HeapTupleHeader header = slot->base.tuple->t_data;

	LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
	TransactionId taker =
		(header->t_infomask & HEAP_XMAX_INVALID) || HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask)
			? InvalidTransactionId
			: HeapTupleHeaderGetUpdateXid(header);

	LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	return TransactionIdIsValid(taker) && TransactionIdIsInProgress(taker) ? taker
																		   : InvalidTransactionId;
}

MessageReport
message_state_report(const QueueDef *queue, TupleTableSlot *row, TimestampTz now)
{
	Delivery delivery = row_delivery(queue, row);
	MessageState state = state_of(queue, row, now, false);
	TransactionId taker = taker_of(row);
	MessageReport report = {state_names[state], delivery.holder, delivery.error,
							TransactionIdIsValid(taker)};

	/* Nothing is written when a lease runs out, so the row still names its last holder. */
	if (delivery.lease != 0 && state != MESSAGE_LEASED)
	{
		report.holder = NULL;
		report.error = cstring_to_text(LEASE_RAN_OUT);
	}
	if (report.is_changing && report.holder == NULL)
	{
		int pid = BackendXidGetPid(taker);

		if (!row_is_being_edited(row))
			report.state = "taken";
		report.holder = cstring_to_text(pid != 0 ? psprintf("transaction %u (pid %d)", taker, pid)
												 : psprintf("transaction %u", taker));
	}
	return report;
}
