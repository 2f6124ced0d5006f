/*
 * A process's cache of definitions, each read from one relation's catalog entries.
 *
 * An invalidation can arrive whenever a lock is taken, so an outdated definition is only replaced
 * at its next lookup, and stays readable until the transaction ends.
 */
#ifndef DBQUEUE_CACHE_H
#define DBQUEUE_CACHE_H

/* Builds a definition in the current memory context, which then lasts as long as it does. */
typedef void *(*CacheBuilder)(Oid relid);

extern void *cache_lookup(Oid relid, CacheBuilder build);

/*
 * Rises whenever a definition may have changed or been renamed. A caller may keep a definition for
 * as long as this stays the same.
 */
extern uint64 cache_generation;

#endif
