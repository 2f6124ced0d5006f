#include "core/compat.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/spin.h"

#include "core/roster.h"
#include "queue/store/holdings.h"

#define QUEUES_RECORDED 8

typedef struct Holdings
{
	int count;
	Holding each[QUEUES_RECORDED];
} Holdings;

/*
 * One process's record. The process's last transaction leaves it empty, and it then waits for the
 * next process that gets the same PGPROC.
 */
typedef struct Taker
{
	dsa_pointer next; /* the roster's lock guards the list, and the next two */
	const PGPROC *process;
	Oid database;
	slock_t mutex; /* its own process reads the holdings without it */
	Holdings holdings;
} Taker;

static Taker *mine;

static void
claim_record(void)
{
	dsa_pointer *link = &shared_root()->takers;
	Taker *taker;

	roster_lock(LW_EXCLUSIVE);
	while ((taker = shared_address(*link)) != NULL && taker->process != MyProc)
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
	mine = taker;
	roster_unlock();
}

static Holding *
find_holding(Oid queue)
{
	for (int i = 0; mine != NULL && i < mine->holdings.count; i++)
	{
		if (mine->holdings.each[i].queue == queue)
			return &mine->holdings.each[i];
	}
	return NULL;
}

void
holdings_add(Oid queue, int64 messages, TimestampTz now)
{
	if (unlikely(mine == NULL))
		claim_record();

	Holdings *holdings = &mine->holdings;
	Holding *holding = find_holding(queue);

	SpinLockAcquire(&mine->mutex);
	if (holding != NULL)
		holding->messages += messages;
	else if (holdings->count < QUEUES_RECORDED)
		holdings->each[holdings->count++] = (Holding){queue, MyProcPid, messages, now};
	SpinLockRelease(&mine->mutex);
}

void
holdings_subtract(Oid queue, int64 messages)
{
	Holding *holding = find_holding(queue);

	if (holding == NULL)
		return;
	SpinLockAcquire(&mine->mutex);
	holding->messages -= messages;
	if (holding->messages <= 0)
		*holding = mine->holdings.each[--mine->holdings.count];
	SpinLockRelease(&mine->mutex);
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
