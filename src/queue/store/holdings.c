#include "core/compat.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/spin.h"
#include "utils/memutils.h"

#include "core/roster.h"
#include "queue/store/holdings.h"

#define QUEUES_IN_A_RECORD 8

typedef struct Holdings
{
	int count;
	Holding each[QUEUES_IN_A_RECORD];
} Holdings;

/*
 * A record of one process, which claims as many as it needs. Its last transaction leaves them
 * empty, and they then wait for the next process that gets the same PGPROC.
 */
typedef struct Taker
{
	dsa_pointer next; /* the roster's lock guards the list, and the next two */
	const PGPROC *process;
	Oid database;
	slock_t mutex; /* its own process reads the holdings without it */
	Holdings holdings;
} Taker;

static List *my_records;

static Taker *
claim_record(void)
{
	dsa_pointer *link = &shared_root()->takers;
	Taker *taker;

	roster_lock(LW_EXCLUSIVE);
	while ((taker = shared_address(*link)) != NULL &&
		   (taker->process != MyProc || list_member_ptr(my_records, taker)))
		link = &taker->next;
	if (taker == NULL)
	{
		*link = dsa_allocate0(shared_area(), sizeof(Taker));
		taker = shared_address(*link);
		taker->process = MyProc;
		SpinLockInit(&taker->mutex);
	}
	Assert(taker->holdings.count == 0);
	taker->database = MyDatabaseId;
	roster_unlock();

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	my_records = lappend(my_records, taker);
	MemoryContextSwitchTo(caller);
	return taker;
}

static Taker *
record_with_room(void)
{
	ListCell *cell;

	foreach(cell, my_records)
	{
		if (((Taker *) lfirst(cell))->holdings.count < QUEUES_IN_A_RECORD)
			return lfirst(cell);
	}
	return claim_record();
}

/* Also gives the record that it is in. */
static Holding *
find_holding(Oid queue, Taker **record)
{
	ListCell *cell;

	foreach(cell, my_records)
	{
		*record = lfirst(cell);
		for (int i = 0; i < (*record)->holdings.count; i++)
		{
			if ((*record)->holdings.each[i].queue == queue)
				return &(*record)->holdings.each[i];
		}
	}
	return NULL;
}

void
holdings_add(Oid queue, int64 messages, TimestampTz now)
{
	Taker *record = NULL;
	Holding *holding = find_holding(queue, &record);

	if (holding == NULL)
		record = record_with_room();
	SpinLockAcquire(&record->mutex);
	if (holding != NULL)
		holding->messages += messages;
	else
		record->holdings.each[record->holdings.count++] =
			(Holding){queue, MyProcPid, messages, now};
	SpinLockRelease(&record->mutex);
}

void
holdings_subtract(Oid queue, int64 messages)
{
	Taker *record = NULL;
	Holding *holding = find_holding(queue, &record);

	if (holding == NULL)
		return;
	SpinLockAcquire(&record->mutex);
	holding->messages -= messages;
	if (holding->messages <= 0)
		*holding = record->holdings.each[--record->holdings.count];
	SpinLockRelease(&record->mutex);
}

List *
holdings_list(Oid queue)
{
	List *copies = NIL;

	roster_lock(LW_SHARED);
	for (Taker *taker = shared_address(shared_root()->takers); taker != NULL;
		 taker = shared_address(taker->next))
	{
		if (taker->database != MyDatabaseId)
			continue;
		SpinLockAcquire(&taker->mutex);
		Holdings holdings = taker->holdings;
		SpinLockRelease(&taker->mutex);

		for (int i = 0; i < holdings.count; i++)
		{
			if (!OidIsValid(queue) || holdings.each[i].queue == queue)
				copies = lappend(
					copies, memcpy(palloc(sizeof(Holding)), &holdings.each[i], sizeof(Holding)));
		}
	}
	roster_unlock();
	return copies;
}
