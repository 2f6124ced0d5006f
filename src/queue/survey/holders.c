/*
 * The open transactions that keep a queue's messages from others, for dbqueue.queue_activity and
 * dbqueue.health.
 *
 * A consumer reports what it has taken (queue/store/holdings.h). The other holders are found in the
 * rows at the front of the lanes: prepared transactions, row locks, plain DELETEs, and acks and
 * edits that are not committed. In a source queue, the holder is whoever keeps the watermark down.
 */
#include "core/compat.h"

#include "access/multixact.h"
#include "access/subtrans.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/backend_status.h"
#include "utils/snapmgr.h"

#include "core/locks.h"
#include "queue/survey/census.h"
#include "queue/store/holdings.h"
#include "queue/store/numbering.h"
#include "queue/store/row.h"
#include "queue/store/scan.h"
#include "queue/take/message_state.h"
#include "queue/take/receipt.h"

typedef struct Holder
{
	TransactionId transaction; /* invalid for one that is known by its report */
	int pid;				   /* 0 if it has no process here */
	int64 messages;
	int64 taken;	   /* those of them that dbqueue.inspect() calls so */
	TimestampTz began; /* DT_NOBEGIN if that is not known */
	TimestampTz since; /* it has held none for longer */
} Holder;

typedef struct Search
{
	Queue *queue;
	TimestampTz now;
	List *holders;
	TimestampTz free_since; /* when the oldest ready message that nobody holds became available */
} Search;

static Holder *
add_holder(Search *search, Holder holder)
{
	search->holders =
		lappend(search->holders, memcpy(palloc(sizeof(Holder)), &holder, sizeof(Holder)));
	return llast(search->holders);
}

static TimestampTz
start_of_transaction(TransactionId transaction)
{
	for (int i = 1; i <= pgstat_fetch_stat_numbackends(); i++)
	{
		const LocalPgBackendStatus *backend = backend_status_at(i);

		if (backend->backend_xid == transaction)
			return backend->backendStatus.st_xact_start_timestamp;
	}
	return DT_NOBEGIN;
}

/* NULL if its process has made a report, which is more exact. */
static Holder *
holder_for(Search *search, TransactionId subtransaction)
{
	TransactionId transaction = SubTransGetTopmostTransaction(subtransaction);
	ListCell *cell;

	foreach(cell, search->holders)
	{
		if (((Holder *) lfirst(cell))->transaction == transaction)
			return lfirst(cell);
	}

	int pid = BackendXidGetPid(transaction);

	foreach(cell, search->holders)
	{
		if (pid != 0 && ((Holder *) lfirst(cell))->pid == pid)
			return NULL;
	}
	return add_holder(search, (Holder){.transaction = transaction,
									   .pid = pid,
									   .began = start_of_transaction(transaction),
									   .since = DT_NOEND});
}

/* An open transaction that has locked, changed or removed the row, if there is one. */
static TransactionId
locker_of(TupleTableSlot *row)
{
	BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) row;
	MultiXactMember *members;

	LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
	uint16 flags = slot->base.tuple->t_data->t_infomask;
	TransactionId locker = HeapTupleHeaderGetRawXmax(slot->base.tuple->t_data);

	LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	if (flags & HEAP_XMAX_INVALID)
		return InvalidTransactionId;
	if (!(flags & HEAP_XMAX_IS_MULTI))
		return TransactionIdIsInProgress(locker) ? locker : InvalidTransactionId;

	int count = GetMultiXactIdMembers(locker, &members, HEAP_LOCKED_UPGRADED(flags),
									  HEAP_XMAX_IS_LOCKED_ONLY(flags));

	for (int i = 0; i < count; i++)
	{
		if (TransactionIdIsInProgress(members[i].xid))
			return members[i].xid;
	}
	return InvalidTransactionId;
}

static TimestampTz
time_sent(TupleTableSlot *row)
{
	bool isnull;

	return DatumGetTimestampTz(slot_getattr(row, MSG_TIME + 1, &isnull));
}

static void
examine_row(Search *search, TupleTableSlot *row, bool is_contended)
{
	const QueueDef *def = search->queue->def;
	Delivery delivery = row_delivery(def, row);
	MessageState state = message_state(def, row, search->now);
	TimestampTz available = state == MESSAGE_LEASED
								? receipt_lease_start(delivery.lease, time_sent(row), search->now)
								: Max(time_sent(row), delivery.due);
	TransactionId locker = locker_of(row);

	if (!TransactionIdIsValid(locker))
	{
		if (state == MESSAGE_READY)
			search->free_since = Min(search->free_since, available);
		return;
	}

	Holder *holder = holder_for(search, locker);

	if (holder == NULL)
		return;
	holder->messages++;
	holder->taken += is_contended && state != MESSAGE_LEASED && !row_is_being_edited(row);
	holder->since = Min(holder->since, Max(holder->began, available));
}

static void
search_lane(Search *search, Lane lane)
{
	LaneScan *scan =
		lane == LANE_NUMBER
			? scan_open_numbers(search->queue, PG_INT64_MIN, PG_INT64_MAX, GetActiveSnapshot())
			: scan_open(search->queue, lane, (Range){LANE_KEY_FIRST, LANE_KEY_LAST},
						GetActiveSnapshot());
	TupleTableSlot *row;

	scan->budget = CENSUS_LANE_BUDGET;
	while ((row = scan_peek(scan)) != NULL)
	{
		examine_row(search, row, scan->is_contended);
		scan_advance(scan, false);
	}
	if (scan->has_stopped)
		search->free_since = DT_NOBEGIN;
	scan_close(scan);
}

static void
search_target(Search *search)
{
	ListCell *cell;

	foreach(cell, holdings_list(search->queue->def->relid))
	{
		const Holding *holding = lfirst(cell);

		(void) add_holder(search, (Holder){.pid = holding->pid,
										   .messages = holding->messages,
										   .taken = holding->messages,
										   .since = holding->since});
	}
	search_lane(search, search->queue->def->by_priority ? LANE_PRIORITY : LANE_NUMBER);
	search_lane(search, LANE_DUE);
}

/* The open transaction that has written the row of that number, if there is one. */
static TransactionId
writer_of(Queue *queue, int64 number)
{
	IndexScanDesc scan = queue_scan_numbers(queue, SnapshotAny, number, number);
	TupleTableSlot *row = queue_row_slot(queue);
	TransactionId writer = InvalidTransactionId;

	if (index_getnext_slot(scan, ForwardScanDirection, row))
		writer = HeapTupleHeaderGetRawXmin(ExecFetchSlotHeapTuple(row, false, NULL)->t_data);
	ExecDropSingleTupleTableSlot(row);
	index_endscan(scan);
	return TransactionIdIsValid(writer) && TransactionIdIsInProgress(writer) ? writer
																			 : InvalidTransactionId;
}

static void
search_source(Search *search)
{
	int64 watermark = numbering_watermark(search->queue->state).number;
	TransactionId writer = writer_of(search->queue, watermark);

	if (!TransactionIdIsValid(writer))
		return;

	LaneScan *scan = scan_open_numbers(search->queue, watermark, PG_INT64_MAX, GetActiveSnapshot());
	Holder *holder = holder_for(search, writer);
	TupleTableSlot *row;

	scan->budget = CENSUS_LANE_BUDGET;
	holder->since = holder->began;
	while ((row = scan_peek(scan)) != NULL)
	{
		if (holder->messages++ == 0)
			holder->since = Max(holder->began, time_sent(row));
		scan_advance(scan, false);
	}

	/* Its own rows may fill the budget, and hide those that wait. */
	if (holder->messages == 0 && !scan->has_stopped)
		search->holders = NIL;
	scan_close(scan);
}

/* Whoever holds a row also has a lock on the table, so an idle queue need not be read. */
static bool
is_in_use(const Queue *queue)
{
	LOCKTAG tag;
	int others = 0;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, queue->def->relid);
	(void) GetLockConflicts(&tag, ExclusiveLock, &others);
	return others > 0 || lock_is_held_on_table(queue->def->relid, RowShareLock);
}

static void
show_holder(ReturnSetInfo *result, const Search *search, const Holder *holder)
{
	Datum values[] = {
		Int32GetDatum(holder->pid),			TransactionIdGetDatum(holder->transaction),
		Int64GetDatum(holder->messages),	Int64GetDatum(holder->taken),
		TimestampTzGetDatum(holder->since), TimestampTzGetDatum(search->free_since)};
	bool nulls[lengthof(values)] = {holder->pid == 0, !TransactionIdIsValid(holder->transaction)};

	/* This session's copy of the processes' statuses may be older than the transaction. */
	nulls[4] = holder->pid != 0 && holder->began == DT_NOBEGIN;
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(dbqueue_find_holders);

/* (queue); sql/queue/activity.sql describes the rows. */
Datum
dbqueue_find_holders(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open_if_usable(PG_GETARG_OID(0), QUEUE_OBSERVE);
	Search search = {.queue = queue, .free_since = DT_NOEND};
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (queue == NULL)
		return (Datum) 0;
	if (is_in_use(queue))
	{
		PushActiveSnapshot(GetLatestSnapshot());
		search.now = GetCurrentTimestamp();
		if (queue->def->is_source)
			search_source(&search);
		else
			search_target(&search);
		PopActiveSnapshot();
	}
	foreach(cell, search.holders)
		show_holder((ReturnSetInfo *) fcinfo->resultinfo, &search, lfirst(cell));
	queue_release(queue);
	return (Datum) 0;
}
