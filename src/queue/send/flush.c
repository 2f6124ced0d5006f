#include "core/compat.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "queue/log/source.h"
#include "queue/send/capacity.h"
#include "queue/send/flush.h"
#include "queue/send/spool.h"
#include "queue/store/numbering.h"
#include "queue/store/transaction.h"
#include "queue/store/writer.h"

/* Rows held in memory at once, over all queues. */
#define CHUNK_BYTES ((Size) 512 * 1024)

/* A queue that the spool has messages for, and the numbers that have been reserved for them. */
typedef struct Destination
{
	Oid relid;
	Queue *queue; /* NULL if the transaction has dropped it */
	Writer *writer;
	int64 next_number;
	int64 numbers_left;
	uint32 checked_shape;
} Destination;

static bool is_flushing;

uint32
flush_shape_of(TupleDesc columns, int count)
{
	uint32 shape = count;

	for (int i = 0; i < Min(count, columns->natts); i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		shape = hash_combine(shape, column->atttypid ^ ((uint32) column->attnotnull << 31));
	}
	return shape;
}

void
flush_check_shape(const QueueDef *queue, uint32 shape, HeapTuple row)
{
	if (shape != flush_shape_of(queue->columns, HeapTupleHeaderGetNatts(row->t_data)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the columns of queue \"%s\" changed after this transaction enqueued to it",
					   queue->name),
				errhint("Alter the queue in a transaction of its own."));
}

static int
compare_destinations(const void *a, const void *b)
{
	Oid first = ((const Destination *) a)->relid;
	Oid second = ((const Destination *) b)->relid;

	return (first > second) - (first < second);
}

/* Only a source queue has a watermark, and a prepared transaction must not hold it. */
static int64
draw_numbers(Queue *queue, int64 count, bool is_preparing)
{
	if (!queue->def->is_source)
		return numbering_reserve(queue->state, count, NULL);
	if (is_preparing)
		return STAGED_NUMBER(numbering_reserve(queue->state, count, NULL));
	return numbering_reserve(queue->state, count, &transaction_of(queue)->open_run);
}

static Destination
open_destination(Oid relid, bool is_preparing)
{
	Destination destination = {.relid = relid, .numbers_left = transaction_spooled(relid)};

	if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)))
	{
		transaction_drop_spooled(relid);
		return destination;
	}

	Queue *queue = queue_open_table(relid, QUEUE_MAINTAIN);

	destination.queue = queue;
	destination.writer = writer_begin(queue, WRITE_NEW_MESSAGES);
	destination.next_number = draw_numbers(queue, destination.numbers_left, is_preparing);
	transaction_of(queue)->spooled -= destination.numbers_left;
	return destination;
}

static void
write_row(Destination *destination, const SpoolRecord *record, HeapTuple row)
{
	const QueueDef *def = destination->queue->def;

	if (record->shape != destination->checked_shape)
		flush_check_shape(def, record->shape, row);
	destination->checked_shape = record->shape;

	if (destination->numbers_left-- == 0)
		elog(ERROR, "more messages spooled for queue \"%s\" than were counted", def->name);

	/* msg_no is the first column, and never null. */
	memcpy(GETSTRUCT(row), &destination->next_number, sizeof(int64));
	destination->next_number++;
	writer_add(destination->writer, row);
}

static void
write_records(Destination *destinations, int count)
{
	MemoryContext chunk =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue chunk", ALLOCSET_DEFAULT_SIZES);
	SpoolRecord record;
	Size bytes = 0;

	while (spool_next(&record))
	{
		Destination key = {.relid = record.relid};
		Destination *destination =
			bsearch(&key, destinations, count, sizeof(Destination), compare_destinations);

		if (destination == NULL)
			elog(ERROR, "a message was spooled for a queue that has none counted");
		if (destination->queue == NULL)
		{
			spool_skip_row(&record);
			continue;
		}

		MemoryContext caller = MemoryContextSwitchTo(chunk);
		HeapTuple row = spool_read_row(&record);

		MemoryContextSwitchTo(caller);
		write_row(destination, &record, row);

		bytes += record.length;
		if (bytes < CHUNK_BYTES)
			continue;
		for (int i = 0; i < count; i++)
		{
			if (destinations[i].queue != NULL)
				writer_drain(destinations[i].writer);
		}
		MemoryContextReset(chunk);
		bytes = 0;
		CHECK_FOR_INTERRUPTS();
	}
}

static void
write_spool(bool is_preparing)
{
	List *relids = transaction_spooling_queues();
	int count = list_length(relids);
	Destination *destinations = palloc(sizeof(Destination) * count);

	for (int i = 0; i < count; i++)
		destinations[i] = open_destination(list_nth_oid(relids, i), is_preparing);
	qsort(destinations, count, sizeof(Destination), compare_destinations);

	write_records(destinations, count);

	for (int i = 0; i < count; i++)
	{
		if (destinations[i].queue == NULL)
			continue;
		Assert(destinations[i].numbers_left == 0);
		capacity_note_written(destinations[i].queue, writer_finish(destinations[i].writer));
		queue_close(destinations[i].queue);
	}
}

static void
flush(bool is_preparing)
{
	if (spool_is_empty())
		return;

	/* A function in a user's index runs during the flush, and could ask for another. */
	if (is_flushing)
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("cannot flush while messages are being written"));

	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue flush", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	PushActiveSnapshot(GetTransactionSnapshot());
	is_flushing = true;
	PG_TRY();
	{
		write_spool(is_preparing);
	}
	PG_FINALLY();
	{
		is_flushing = false;
	}
	PG_END_TRY();
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

void
flush_now(void)
{
	flush(false);
	CommandCounterIncrement();
}

/*
 * Stages the rows that were flushed into a source queue before PREPARE. Preparing gives up the
 * watermark, so services would otherwise move past these rows before they commit.
 */
static void
stage_flushed_rows(void)
{
	List *transactions = transaction_open_runs();
	ListCell *cell;

	foreach(cell, transactions)
	{
		const QueueTransaction *transaction = lfirst(cell);

		if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(transaction->relid)))
			continue;
		PushActiveSnapshot(GetTransactionSnapshot());

		Queue *queue = queue_open_table(transaction->relid, QUEUE_MAINTAIN);

		source_stage_own(queue, transaction->open_run);
		queue_close(queue);
		PopActiveSnapshot();
	}
}

void
flush_finally(bool is_preparing)
{
	spool_seal();
	flush(is_preparing);
	Assert(spool_is_empty());
	if (is_preparing)
		stage_flushed_rows();
	spool_close_file();
}

PG_FUNCTION_INFO_V1(dbqueue_flush);

Datum
dbqueue_flush(PG_FUNCTION_ARGS)
{
	flush_now();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dbqueue_flush_queue);

/* For a caller that is about to count or remove all that the queue holds. */
Datum
dbqueue_flush_queue(PG_FUNCTION_ARGS)
{
	if (transaction_spooled(PG_GETARG_OID(0)) > 0)
		flush_now();
	PG_RETURN_VOID();
}
