#include "core/compat.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "queue/send/flush.h"
#include "queue/send/own_messages.h"
#include "queue/send/spool.h"
#include "queue/store/transaction.h"

#define NONE_OLDER (-1)

/* The messages of one queue and id. Keys are compared as bytes, so this has no padding. */
typedef struct NamesakeKey
{
	int64 relid;
	int64 id;
} NamesakeKey;

typedef struct Namesakes
{
	NamesakeKey key;
	int64 newest;
} Namesakes;

/* One for each record of the spool, in the same order. */
typedef struct Entry
{
	int64 offset;
	int64 older; /* the entry before it among its namesakes */
	Namesakes *namesakes;
} Entry;

static struct SpoolIndex
{
	HTAB *namesakes;
	Entry *entries;
	int64 count;
	int64 allocated;
	int64 end; /* how far it has read the spool */
	MemoryContextCallback at_end;
} spool_index;

static void
forget_index(void *argument)
{
	spool_index = (struct SpoolIndex){0};
}

static void
create_index(void)
{
	HASHCTL control = {.keysize = sizeof(NamesakeKey),
					   .entrysize = sizeof(Namesakes),
					   .hcxt = TopTransactionContext};
	Entry *entries = MemoryContextAlloc(TopTransactionContext, sizeof(Entry) * 16);
	HTAB *namesakes =
		hash_create("dbqueue own messages", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	spool_index = (struct SpoolIndex){
		.namesakes = namesakes, .entries = entries, .allocated = 16, .at_end.func = forget_index};
	MemoryContextRegisterResetCallback(TopTransactionContext, &spool_index.at_end);
}

static void
add_entry(const SpoolRecord *record)
{
	bool found;

	if (spool_index.count == spool_index.allocated)
	{
		spool_index.entries =
			repalloc_huge(spool_index.entries, sizeof(Entry) * spool_index.allocated * 2);
		spool_index.allocated *= 2;
	}

	Namesakes *namesakes = hash_search(
		spool_index.namesakes, &(NamesakeKey){record->relid, record->id}, HASH_ENTER, &found);

	spool_index.entries[spool_index.count] =
		(Entry){spool_index.end, found ? namesakes->newest : NONE_OLDER, namesakes};
	namesakes->newest = spool_index.count++;
	spool_index.end += (int64) (sizeof(SpoolRecord) + record->length);
}

/* Drops the entries of records that a rollback has taken back, and adds those of new ones. */
static void
catch_up(void)
{
	SpoolRecord record;

	if (spool_index.namesakes == NULL)
		create_index();

	int64 unchanged = spool_unchanged_up_to();

	spool_index.end = Min(spool_index.end, unchanged);
	while (spool_index.count > 0 &&
		   spool_index.entries[spool_index.count - 1].offset >= spool_index.end)
	{
		const Entry *gone = &spool_index.entries[--spool_index.count];

		gone->namesakes->newest = gone->older;
	}
	while (spool_record_at(spool_index.end, &record))
	{
		CHECK_FOR_INTERRUPTS();
		add_entry(&record);
	}
}

void
own_messages_begin(OwnMessages *own, Queue *queue, int64 id)
{
	*own = (OwnMessages){.queue = queue, .next = NONE_OLDER};
	if (transaction_spooled(queue->def->relid) == 0)
		return;
	catch_up();

	const Namesakes *namesakes =
		hash_search(spool_index.namesakes, &(NamesakeKey){queue->def->relid, id}, HASH_FIND, NULL);

	if (namesakes != NULL)
		own->next = namesakes->newest;
}

static void
read_row(OwnMessages *own)
{
	const QueueDef *def = own->queue->def;
	SpoolRecord record;

	(void) spool_record_at(own->offset, &record);

	HeapTuple row = spool_row_at(own->offset, &record);

	flush_check_shape(def, record.shape, row);
	if (own->row == NULL)
		own->row = MakeSingleTupleTableSlot(def->columns, &TTSOpsHeapTuple);
	ExecStoreHeapTuple(row, own->row, true);
	slot_getallattrs(own->row);
}

bool
own_messages_next(OwnMessages *own)
{
	while (own->next != NONE_OLDER)
	{
		const Entry *entry = &spool_index.entries[own->next];

		CHECK_FOR_INTERRUPTS();
		own->next = entry->older;
		own->offset = entry->offset;
		if (spool_is_pending(own->offset))
		{
			read_row(own);
			return true;
		}
	}
	return false;
}

void
own_messages_remove(OwnMessages *own)
{
	QueueTransaction *transaction = transaction_of(own->queue);

	spool_strike(own->offset);
	transaction->spooled--;
	transaction->counters.enqueued--;
}

void
own_messages_end(OwnMessages *own)
{
	if (own->row != NULL)
		ExecDropSingleTupleTableSlot(own->row);
}
