#include "core/compat.h"

#include "common/pg_prng.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "core/shared.h"

#define BUILD DBQUEUE_VERSION " (build " DBQUEUE_CHECKSUM ")"

/*
 * The root has this size in every version but 0.1.0, whose root is smaller and names no build.
 * PostgreSQL refuses to attach to a struct of another size, which keeps 0.1.0 and later versions
 * from using each other's memory.
 */
#define ROOT_BYTES 1024
StaticAssertDecl(sizeof(Shared) <= ROOT_BYTES, "the root must keep its size");

static Shared *root;
static dsa_area *area;

static void
refuse_other_build(const char *running)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("restart the server, since the dbqueue library has been replaced"),
			errdetail("Other sessions run version %s, and this one has loaded %s.", running, BUILD),
			errhint("With dbqueue in shared_preload_libraries, the old library goes on working "
					"until the restart."));
}

static Shared *
claim_root(bool *found)
{
	MemoryContext caller = CurrentMemoryContext;
	Shared *volatile shared = NULL;

	PG_TRY();
	{
		shared = ShmemInitStruct("dbqueue", ROOT_BYTES, found);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_INTERNAL_ERROR)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		refuse_other_build("0.1.0");
	}
	PG_END_TRY();
	return shared;
}

static Shared *
find_root(void)
{
	bool found = false;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	Shared *shared = claim_root(&found);
	if (!found)
	{
		memset(shared, 0, sizeof(Shared));
		strlcpy(shared->build, BUILD, sizeof(shared->build));
		shared->life = pg_prng_uint64(&pg_global_prng_state);
		pg_atomic_init_u64(&shared->key_bytes, 0);
		shared->tranche = LWLockNewTrancheId();
		LWLockInitialize(&shared->lock, shared->tranche);
	}
	LWLockRelease(AddinShmemInitLock);
	if (strcmp(shared->build, BUILD) != 0)
		refuse_other_build(shared->build);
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
