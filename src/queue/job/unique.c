#include "core/compat.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "message/dead_letter_header.h"
#include "message/message_row.h"
#include "queue/job/edit.h"
#include "queue/job/unique.h"
#include "queue/send/capacity.h"
#include "queue/send/enqueue.h"
#include "queue/send/own_messages.h"
#include "queue/store/numbering.h"
#include "queue/store/passed.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/table/row_status.h"
#include "queue/take/message_state.h"

/* Most messages are taken within this time of falling due, so one check of a key is enough. */
#define FIRST_CHECK_US (5 * USECS_PER_SEC)

/* One call, once it has found that its key has a row. */
typedef struct Conflict
{
	Queue *queue;
	Message *message;
	const UniqueCall *call;
	UniqueKey found;
	UniqueKey successor; /* what the key's row is to become, unless the call is skipped */
} Conflict;

static TimestampTz
time_of(const Message *message)
{
	return DatumGetTimestampTz(message->values[MSG_TIME]);
}

static TimestampTz
due_of(const Message *message)
{
	return DatumGetTimestampTz(message->values[message->nulls[MSG_DUE] ? MSG_TIME : MSG_DUE]);
}

static void
bound_delay(Message *message, const UniqueCall *call, TimestampTz first_call)
{
	if (call->max_delay_us < 0 || due_of(message) - first_call <= call->max_delay_us)
		return;

	TimestampTz latest = first_call + call->max_delay_us;

	message_set(message, MSG_DUE, TimestampTzGetDatum(latest), latest <= time_of(message));
}

static TimestampTz
check_time(const Queue *queue, TimestampTz window_end, TimestampTz due)
{
	TimestampTz taken_by = Min(due + FIRST_CHECK_US, END_TIMESTAMP - 1);

	return queue->def->is_source ? window_end : Max(window_end, taken_by);
}

static bool
is_message_of(const UniqueKey *key, TupleTableSlot *row)
{
	return DatumGetTimestampTz(row->tts_values[MSG_TIME]) == key->msg_time;
}

static bool
is_untouched(const Queue *queue, TupleTableSlot *row)
{
	return !row_delivery(queue->def, row).was_leased &&
		   !message_has_expired(row, GetCurrentTimestamp());
}

/* The key's message, if the active snapshot sees it and it is untouched. */
static TupleTableSlot *
find_untouched(const Queue *queue, IdScan *scan, const UniqueKey *key)
{
	TupleTableSlot *row;

	while ((row = id_scan_next(scan)) != NULL)
	{
		if (is_message_of(key, row))
			return is_untouched(queue, row) ? row : NULL;
	}
	return NULL;
}

/* Gives the call's message the identity of the one that it replaces. */
static void
inherit(Conflict *conflict)
{
	const UniqueKey *found = &conflict->found;

	message_set(conflict->message, MSG_ID, Int64GetDatum(found->msg_id), false);
	bound_delay(conflict->message, conflict->call, found->first_call);
	conflict->successor.msg_id = found->msg_id;
	conflict->successor.first_call = found->first_call;
	conflict->successor.check_at =
		check_time(conflict->queue, found->window_end, due_of(conflict->message));
}

/*
 * A message that absorbs a call must not expire before that call's own message would. If it would,
 * this fills in a copy of it with the later expiry.
 */
static bool
must_live_longer(const Conflict *conflict, TupleTableSlot *row, Message *copy)
{
	const Message *wanted = conflict->message;
	bool never_expires = wanted->nulls[MSG_EXPIRES];

	if (!message_has_expired(row, never_expires ? DT_NOEND
												: DatumGetTimestampTz(wanted->values[MSG_EXPIRES])))
		return false;
	message_from_row(copy, conflict->queue->def, row);
	message_set(copy, MSG_EXPIRES, wanted->values[MSG_EXPIRES], never_expires);
	return true;
}

static bool
absorb_in_spool(Conflict *conflict)
{
	OwnMessages own;
	Message copy;
	bool is_found = false;

	own_messages_begin(&own, conflict->queue, conflict->found.msg_id);
	while (!is_found && own_messages_next(&own))
		is_found = is_message_of(&conflict->found, own.row);
	is_found = is_found && is_untouched(conflict->queue, own.row);
	if (is_found && conflict->call->replaces)
	{
		own_messages_remove(&own);
		inherit(conflict);
		enqueue_message(conflict->queue, conflict->message);
	}
	else if (is_found && must_live_longer(conflict, own.row, &copy))
	{
		own_messages_remove(&own);
		enqueue_unchecked(conflict->queue, &copy);
	}
	own_messages_end(&own);
	return is_found;
}

static void
replace_row(Conflict *conflict, TupleTableSlot *row)
{
	Message *message = conflict->message;

	inherit(conflict);
	if (!message->nulls[MSG_DUE])
	{
		edit_withdraw(conflict->queue, row);
		capacity_keep(conflict->queue);
		enqueue_message(conflict->queue, message);

		/* To the statistics it is still the same message. */
		transaction_of(conflict->queue)->counters.enqueued--;
		return;
	}
	if (!message->nulls[MSG_HEADERS])
		dead_letter_header_check(message);
	conflict->successor.lowest_number = DatumGetInt64(row->tts_values[MSG_NO]);
	edit_rewrite(conflict->queue, row, message);
}

/* A version that this transaction has written is hidden from consumers already. */
static void
keep_row(Conflict *conflict, TupleTableSlot *row)
{
	Message copy;

	if (must_live_longer(conflict, row, &copy))
		edit_rewrite(conflict->queue, row, &copy);
	else if (!row_is_own(row))
		edit_rewrite(conflict->queue, row, NULL);
}

/* A key's row commits together with its message, so the latest snapshot sees both. */
static bool
absorb_in_table(Conflict *conflict)
{
	Queue *queue = conflict->queue;
	EditLock lock;

	do
	{
		PushActiveSnapshot(GetLatestSnapshot());

		IdScan scan = id_scan_begin(queue, conflict->found.msg_id, conflict->found.lowest_number,
									BackwardScanDirection);
		TupleTableSlot *row = find_untouched(queue, &scan, &conflict->found);

		/*
		 * A message that this transaction holds anyway is kept no longer by one more call. It needs
		 * no lock either, and one that no update follows can fail an assertion in heap_update.
		 */
		if (row == NULL || (!row_is_own(row) && passed_take(queue, conflict->found.msg_id)))
			lock = EDIT_UNAVAILABLE;
		else if (row_is_own(row))
			lock = EDIT_LOCKED;
		else
			lock = edit_lock(queue, row);
		if (lock == EDIT_LOCKED && conflict->call->replaces)
			replace_row(conflict, row);
		else if (lock == EDIT_LOCKED)
			keep_row(conflict, row);
		id_scan_end(&scan);
		PopActiveSnapshot();
	} while (lock == EDIT_OUTDATED);
	return lock == EDIT_LOCKED;
}

/*
 * A call with `within` goes by the window of the call that enqueued. If that had none, it goes by
 * its own, for as long as the message is untouched.
 */
static bool
may_be_absorbed(const Conflict *conflict)
{
	const UniqueKey *found = &conflict->found;
	TimestampTz now = time_of(conflict->message);

	if (conflict->call->window_end == DT_NOBEGIN)
		return true;
	return !conflict->queue->def->is_source && found->window_end == DT_NOBEGIN &&
		   now - found->first_call < conflict->call->window_end - now;
}

/* The caller holds the key. */
static bool
absorb(Conflict *conflict)
{
	return may_be_absorbed(conflict) &&
		   ((conflict->found.is_own && absorb_in_spool(conflict)) || absorb_in_table(conflict));
}

/* A sender may give an id again, and what was noted for its last message does not hold for this. */
static void
enqueue_anew(Queue *queue, Message *message)
{
	(void) passed_take(queue, DatumGetInt64(message->values[MSG_ID]));
	capacity_reserve(queue, 1);
	enqueue_message(queue, message);
}

static UniqueOutcome
resolve(UniqueKeys *keys, Conflict *conflict)
{
	const UniqueKey *found = &conflict->found;
	UniqueKey *successor = &conflict->successor;
	bool is_absorbed = absorb(conflict);

	if (is_absorbed && !conflict->call->replaces)
		return UNIQUE_SKIPPED;
	if (!is_absorbed)
		enqueue_anew(conflict->queue, conflict->message);

	/* A call without `within` does not end the window of an earlier one. */
	if (found->window_end > Max(successor->window_end, successor->msg_time))
	{
		successor->window_end = found->window_end;
		successor->check_at = Max(successor->check_at, found->window_end);
	}
	if (!unique_key_remove(keys, found))
		elog(ERROR, "a unique key of queue \"%s\" changed while it was held",
			 conflict->queue->def->name);
	unique_key_insert(keys, successor, found->version);
	return is_absorbed ? UNIQUE_REPLACED : UNIQUE_ENQUEUED;
}

static UniqueOutcome
claim_and_resolve(UniqueKeys *keys, Conflict *conflict)
{
	const UniqueKey *found = &conflict->found;

	do
	{
		if (!unique_key_find_or_insert(keys, &conflict->successor, &conflict->found))
		{
			enqueue_anew(conflict->queue, conflict->message);
			return UNIQUE_ENQUEUED;
		}
		if (conflict->call->window_end != DT_NOBEGIN &&
			found->window_end > time_of(conflict->message))
			return UNIQUE_SKIPPED;
	} while (!unique_key_lock(keys, found));
	return resolve(keys, conflict);
}

UniqueOutcome
unique_enqueue(Queue *queue, Message *message, const UniqueCall *call)
{
	enqueue_give_id(queue, message);
	bound_delay(message, call, time_of(message));

	UniqueKeys keys = unique_keys_open(queue);
	Conflict conflict = {
		.queue = queue,
		.message = message,
		.call = call,
		.successor = {.hash = unique_key_hash(call->key),
					  .msg_id = DatumGetInt64(message->values[MSG_ID]),
					  .msg_time = time_of(message),
					  .lowest_number = numbering_next(queue->state),
					  .first_call = time_of(message),
					  .window_end = call->window_end,
					  .check_at = check_time(queue, call->window_end, due_of(message))}};

	CommandCounterIncrement();

	UniqueOutcome outcome = claim_and_resolve(&keys, &conflict);

	if (outcome == UNIQUE_SKIPPED)
		message_set(message, MSG_ID, Int64GetDatum(conflict.found.msg_id), false);
	unique_keys_close(&keys);
	return outcome;
}

/* Each check waits as long again as the message has, so a long wait costs few of them. */
bool
unique_check_key(UniqueKeys *keys, const UniqueKey *key, TimestampTz now)
{
	Queue *queue = keys->queue;

	if (!unique_key_remove(keys, key))
		return false;
	if (queue->def->is_source)
		return true;

	PushActiveSnapshot(GetLatestSnapshot());

	IdScan scan = id_scan_begin(queue, key->msg_id, key->lowest_number, BackwardScanDirection);
	TupleTableSlot *row = find_untouched(queue, &scan, key);

	if (row != NULL)
	{
		TimestampTz due = Max(row_delivery(queue->def, row).due, key->msg_time);
		UniqueKey successor = *key;

		successor.check_at = check_time(queue, DT_NOBEGIN, Max(due, now + (now - due)));
		unique_key_insert(keys, &successor, key->version);
	}
	id_scan_end(&scan);
	PopActiveSnapshot();
	return true;
}
