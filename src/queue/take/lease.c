#include "core/compat.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "common/pg_prng.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/limit/allowance.h"
#include "queue/store/gate.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/take/dead_letter.h"
#include "queue/take/lease.h"
#include "queue/take/retire.h"

#define FIRST_BACKOFF_US USECS_PER_SEC
#define LONGEST_BACKOFF_US (10 * USECS_PER_MINUTE)
#define MAX_DOUBLINGS 20

#define FIRST_VERSIONS 8

/* Reading past this many numbers is cheaper than searching the index again. */
#define NEAR 16

typedef struct LeaseAction LeaseAction;

/* What a holder does with its receipts: an ack, a nack, a release or an extension. */
struct LeaseAction
{
	Queue *queue;
	bool (*apply)(LeaseAction *action, TupleTableSlot *row, bool wait);
	const Refusal *refusal;
	Jsonb *result;
	TimestampTz until;
	Writer *writer;
	TimestampTz now;
};

bool
lease_grant(Take *take, Queue *queue, TupleTableSlot *row, TimestampTz until, text *holder,
			Receipt *receipt)
{
	Delivery delivery = row_delivery(queue->def, row);
	bool has_run_out = delivery_has_run_out(&delivery, take->now);

	*receipt = (Receipt){DatumGetInt64(row->tts_values[MSG_NO]), receipt_new_nonce(take->now)};
	Assert(take->writer != NULL && delivery.due <= take->now && receipt->nonce > 0);
	if (delivery.lease != 0)
		delivery.error = cstring_to_text(LEASE_RAN_OUT);
	if (delivery.attempts < PG_INT32_MAX)
		delivery.attempts++;
	delivery.due = take->leased_until = until;
	delivery.holder = holder;
	delivery.lease =
		queue_def_is_last_attempt(queue->def, delivery.attempts) ? -receipt->nonce : receipt->nonce;
	if (!row_change(queue, take->writer, row, &delivery, false))
		return false;
	if (has_run_out)
		transaction_of(queue)->counters.failed++;
	return true;
}

static int
compare_receipts(const void *a, const void *b)
{
	const Receipt *first = a;
	const Receipt *second = b;

	if (first->number != second->number)
		return first->number < second->number ? -1 : 1;
	return (first->nonce > second->nonce) - (first->nonce < second->nonce);
}

/*
 * Applies the action if the row still has the receipt's nonce. Returns true if another transaction
 * has changed the row, which must then be looked up again with a new snapshot.
 *
 * While a lease runs, only its holder or an administrator can be changing the row, so they are
 * waited for. Once it has run out, the other transaction is a consumer that is taking the message,
 * and the receipt has come too late.
 */
static bool
act_on_row(LeaseAction *action, TupleTableSlot *row, Receipt receipt, int *held)
{
	Delivery delivery = row_delivery(action->queue->def, row);
	bool is_running = delivery.due > action->now;

	if (delivery.lease != receipt.nonce && delivery.lease != -receipt.nonce)
		return false;
	if (action->apply(action, row, is_running))
	{
		(*held)++;
		return false;
	}
	if (is_running)
		row_require_fresh_snapshots(action->queue);
	return is_running;
}

typedef struct Version
{
	int64 number;
	ItemPointerData place;
} Version;

/* The index entries of a run of numbers, in order. */
typedef struct Versions
{
	IndexScanDesc scan;
	Version *items;
	int allocated;
	int count;
	int passed;
} Versions;

static void
find_versions(Versions *versions, Queue *queue, int64 first, int64 last)
{
	bool isnull;

	if (versions->scan == NULL)
		versions->scan = queue_scan_numbers(queue, SnapshotAny, first, last);
	else
		queue_rescan_numbers(versions->scan, first, last);
	versions->count = versions->passed = 0;

	IndexScanDesc scan = versions->scan;

	while (index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (versions->count == versions->allocated)
		{
			versions->allocated *= 2;
			versions->items = repalloc(versions->items, sizeof(Version) * versions->allocated);
		}
		versions->items[versions->count++] =
			(Version){DatumGetInt64(index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, &isnull)),
					  scan->xs_heaptid};
	}
}

/*
 * Fetches the visible version of a message. Call it with rising numbers. A message's last entry is
 * mostly its newest, so trying that first spares reading the others.
 */
static bool
fetch_version(Versions *versions, int64 number, TupleTableSlot *row)
{
	while (versions->passed < versions->count && versions->items[versions->passed].number <= number)
		versions->passed++;
	for (int i = versions->passed - 1; i >= 0 && versions->items[i].number == number; i--)
	{
		if (row_fetch(versions->scan, versions->items[i].place, row))
			return true;
	}
	return false;
}

/* Stops at the first receipt that needs a new snapshot, and returns how many came before it. */
static int
act_with_one_snapshot(LeaseAction *action, Receipt *receipts, int count, int *held)
{
	Queue *queue = action->queue;
	TupleTableSlot *row = queue_row_slot(queue);
	Versions versions = {.items = palloc(sizeof(Version) * FIRST_VERSIONS),
						 .allocated = FIRST_VERSIONS};
	int done = 0;

	for (int end = 0; done == end && done < count;)
	{
		/* Receipts of one batch are mostly neighbours, which one scan serves. */
		for (end++; end < count && receipts[end].number - receipts[end - 1].number <= NEAR;)
			end++;

		find_versions(&versions, queue, receipts[done].number, receipts[end - 1].number);
		for (; done < end; done++)
		{
			CHECK_FOR_INTERRUPTS();
			if (fetch_version(&versions, receipts[done].number, row) &&
				act_on_row(action, row, receipts[done], held))
				break;
		}
	}
	index_endscan(versions.scan);
	pfree(versions.items);
	ExecDropSingleTupleTableSlot(row);
	return done;
}

/*
 * Goes by rising msg_no, so that batches cannot deadlock and dead letters keep their order. Returns
 * how many receipts still held their message.
 */
static int
act_on_receipts(LeaseAction action, Receipt *receipts, int count, bool changes_rows)
{
	int held = 0;

	qsort(receipts, count, sizeof(Receipt), compare_receipts);
	count = (int) qunique(receipts, count, sizeof(Receipt), compare_receipts);
	CommandCounterIncrement();
	for (int done = 0; done < count;)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		action.now = GetCurrentTimestamp();
		if (changes_rows)
			action.writer = writer_begin(action.queue, WRITE_NEW_VERSIONS);
		done += act_with_one_snapshot(&action, receipts + done, count - done, &held);
		if (changes_rows)
			(void) writer_finish(action.writer);
		PopActiveSnapshot();
		CommandCounterIncrement();
	}
	return held;
}

static bool
acknowledge(LeaseAction *action, TupleTableSlot *row, bool wait)
{
	if (!row_remove(action->queue, row, wait))
		return false;
	history_record(
		action->queue, row,
		(Ending){.outcome = OUTCOME_DONE, .is_by_holder = true, .result = action->result});
	transaction_of(action->queue)->counters.dequeued++;
	return true;
}

int
lease_acknowledge(Queue *queue, Receipt *receipts, int count)
{
	return act_on_receipts((LeaseAction){.queue = queue, .apply = acknowledge}, receipts, count,
						   false);
}

bool
lease_complete(Queue *queue, Receipt receipt, Jsonb *result)
{
	return act_on_receipts((LeaseAction){.queue = queue, .apply = acknowledge, .result = result},
						   &receipt, 1, false) == 1;
}

/*
 * Unless the queue has its own waits, the delay doubles with each attempt. It is partly random, so
 * that messages that failed together do not all return together.
 */
static int64
backoff(const QueueDef *queue, int32 attempts)
{
	if (queue->backoff_count > 0)
	{
		int64 wait = queue->backoff_us[Min(Max(attempts, 1), queue->backoff_count) - 1];

		return (int64) pg_prng_uint64_range(&pg_global_prng_state, wait, wait + wait / 10);
	}

	int doublings = Min(Max(attempts - 1, 0), MAX_DOUBLINGS);
	int64 longest = Min(FIRST_BACKOFF_US << doublings, LONGEST_BACKOFF_US);

	return (int64) pg_prng_uint64_range(&pg_global_prng_state, longest / 2, longest);
}

static bool
refuse(LeaseAction *action, TupleTableSlot *row, bool wait)
{
	Queue *queue = action->queue;
	const Refusal *refusal = action->refusal;
	Delivery delivery = row_delivery(queue->def, row);

	if (!refusal->retry || queue_def_is_last_attempt(queue->def, delivery.attempts))
	{
		Queue *dead_letters = dead_letter_open(queue, true);
		const char *reason = refusal->reason != NULL ? text_to_cstring(refusal->reason)
							 : refusal->retry		 ? REASON_SPENT
													 : REASON_REJECTED;
		bool moved = retire_to(
			dead_letters, queue, row, reason,
			(Ending){.outcome = OUTCOME_DEAD, .is_by_holder = true, .error = refusal->reason},
			wait);

		queue_close(dead_letters);
		return moved;
	}

	delivery.due =
		refusal->has_due ? refusal->due : action->now + backoff(queue->def, delivery.attempts);
	delivery.lease = 0;
	delivery.holder = NULL;
	delivery.error = refusal->reason;
	return row_change(queue, action->writer, row, &delivery, wait);
}

int
lease_refuse(Queue *queue, Receipt *receipts, int count, const Refusal *refusal)
{
	int held = act_on_receipts((LeaseAction){.queue = queue, .apply = refuse, .refusal = refusal},
							   receipts, count, true);

	if (held > 0)
		transaction_of(queue)->counters.failed += held;
	return held;
}

/*
 * The message is owed the try that it has not had. So it is left one attempt, even if it came as a
 * dead letter with more than the queue allows, or if max_attempts has been lowered.
 */
static bool
release(LeaseAction *action, TupleTableSlot *row, bool wait)
{
	const QueueDef *def = action->queue->def;
	Delivery delivery = row_delivery(def, row);

	if (queue_def_is_last_attempt(def, delivery.attempts))
		delivery.attempts = def->max_attempts;
	delivery.attempts = Max(delivery.attempts - 1, 0);
	delivery.due = action->until;
	delivery.lease = 0;
	delivery.holder = NULL;
	return row_change(action->queue, action->writer, row, &delivery, wait);
}

int
lease_release(Queue *queue, Receipt *receipts, int count, TimestampTz due)
{
	return act_on_receipts((LeaseAction){.queue = queue, .apply = release, .until = due}, receipts,
						   count, true);
}

static bool
extend(LeaseAction *action, TupleTableSlot *row, bool wait)
{
	Delivery delivery = row_delivery(action->queue->def, row);

	delivery.due = action->until;
	return row_change(action->queue, action->writer, row, &delivery, wait);
}

/*
 * A lease that has run out has given up its place. Whether it has is decided under the gate, by the
 * clock as it is then, since a consumer may have counted the places a moment before.
 */
static bool
extend_within_limits(LeaseAction *action, TupleTableSlot *row, bool wait)
{
	Queue *queue = action->queue;
	KeyHash key = gate_key_of(queue, row);

	if (wait && !row_lock(queue, row, true))
		return false;
	gate_enter(queue, key);

	TimestampTz now = GetCurrentTimestamp();
	bool has_place = row_delivery(queue->def, row).due > now || action->until <= now ||
					 allowance_has_place_for(queue, key, now);
	bool is_extended = has_place && extend(action, row, false);

	gate_leave(queue, key);
	return is_extended;
}

int
lease_extend(Queue *queue, Receipt *receipts, int count, TimestampTz until)
{
	return act_on_receipts(
		(LeaseAction){.queue = queue,
					  .apply = queue->def->limits.is_set ? extend_within_limits : extend,
					  .until = until},
		receipts, count, true);
}
