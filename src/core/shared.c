#include "core/compat.h"

#include "storage/shmem.h"
#include "utils/memutils.h"

#include "core/shared.h"

static Shared *root;
static dsa_area *area;

static Shared *
find_root(void)
{
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	Shared *shared = ShmemInitStruct("dbqueue", sizeof(Shared), &found);

	if (!found)
	{
		memset(shared, 0, sizeof(Shared));
		shared->tranche = LWLockNewTrancheId();
		LWLockInitialize(&shared->lock, shared->tranche);
	}
	LWLockRelease(AddinShmemInitLock);
	LWLockRegisterTranche(shared->tranche, "dbqueue");
	return shared;
}

static void
attach(void)
{
	Shared *shared = find_root();
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	if (shared->has_area)
		area = dsa_attach(shared->area);
	else
	{
		area = dsa_create(shared->tranche);
		dsa_pin(area);
		shared->area = dsa_get_handle(area);
		shared->has_area = true;
	}
	dsa_pin_mapping(area);
	LWLockRelease(&shared->lock);
	MemoryContextSwitchTo(caller);
	root = shared;
}

Shared *
shared_root(void)
{
	if (root == NULL)
		attach();
	return root;
}

dsa_area *
shared_area(void)
{
	if (root == NULL)
		attach();
	return area;
}
