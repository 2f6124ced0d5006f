#include "core/compat.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/cache.h"

typedef struct CacheEntry
{
	Oid relid;
	bool is_current;
	CacheBuilder build;
	MemoryContext memory;
	void *definition;
} CacheEntry;

static HTAB *entries;
static int outdated_since_eviction;
uint64 cache_generation;

static void
invalidate(Datum argument, Oid relid)
{
	HASH_SEQ_STATUS status;
	CacheEntry *entry;

	cache_generation++;
	if (OidIsValid(relid))
	{
		entry = hash_search(entries, &relid, HASH_FIND, NULL);
		if (entry != NULL && entry->is_current)
		{
			entry->is_current = false;
			outdated_since_eviction++;
		}
		return;
	}
	hash_seq_init(&status, entries);
	while ((entry = hash_seq_search(&status)) != NULL)
		entry->is_current = false;
}

static void
note_schema_change(Datum argument, int cache, uint32 hash)
{
	cache_generation++;
}

/* Callers may still point to the definition, so its memory lasts until the transaction ends. */
static void
retire(CacheEntry *entry)
{
	cache_generation++;
	if (entry->memory != NULL)
		MemoryContextSetParent(entry->memory, TopTransactionContext);
	entry->memory = NULL;
	entry->definition = NULL;
}

/*
 * Frees the outdated definitions. Those of dropped relations would never be replaced by a lookup.
 */
static void
evict_outdated(void)
{
	HASH_SEQ_STATUS status;
	CacheEntry *entry;

	outdated_since_eviction = 0;
	hash_seq_init(&status, entries);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		if (entry->is_current)
			continue;
		retire(entry);
		(void) hash_search(entries, &entry->relid, HASH_REMOVE, NULL);
	}
}

static void
create_cache(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)};

	entries = hash_create("dbqueue definitions", 64, &control, HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(invalidate, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, note_schema_change, (Datum) 0);
}

void *
cache_lookup(Oid relid, CacheBuilder build)
{
	bool found;

	Assert(IsTransactionState());
	if (entries == NULL)
		create_cache();
	if (outdated_since_eviction > hash_get_num_entries(entries) / 2)
		evict_outdated();

	CacheEntry *entry = hash_search(entries, &relid, HASH_ENTER, &found);

	if (found && entry->is_current && entry->build == build && entry->definition != NULL)
		return entry->definition;
	if (found)
		retire(entry);

	/* Current from here on, so that an invalidation during the build is not lost. */
	*entry = (CacheEntry){.relid = relid, .is_current = true, .build = build};

	MemoryContext memory =
		AllocSetContextCreate(TopTransactionContext, "dbqueue definition", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	void *definition = build(relid);

	MemoryContextSwitchTo(caller);

	/* A builder may look up other definitions, and so evict this entry. */
	entry = hash_search(entries, &relid, HASH_FIND, NULL);
	if (entry != NULL)
	{
		MemoryContextSetParent(memory, CacheMemoryContext);
		entry->memory = memory;
		entry->definition = definition;
	}
	else
		cache_generation++;
	return definition;
}
