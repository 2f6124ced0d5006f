/* What a directory holds. Only the files of this folder that implement directory.h include it. */
#ifndef DBQUEUE_CONTENTS_H
#define DBQUEUE_CONTENTS_H

#include "storage/lwlock.h"

#include "queue/directory/key_table.h"

/* Keys that have no entry share these for their rate. */
#define SHARED_PACES 256

#define UNKNOWN_PLACES PG_INT32_MAX

/* The keys that share a pace are neighbours in the lane, and take turns at it in that order. */
typedef struct SharedPace
{
	Pace pace;
	KeyHash last_served;
	KeyHash last_put_off;
	bool is_contested; /* another key has been refused since the last was served */
} SharedPace;

typedef struct Directory
{
	LWLock lock;
	KeyTable table;
	KeyHash known_below;
	KeyHash hand;
	EntryNumber last_tidied;
	uint64 setbacks;
	uint64 resets;
	Moment reset_at;
	TimestampTz latest_time; /* the highest that a consumer has read */
	RangeSet gaps;			 /* of all keys */
	RateLog hand_outs;
	SharedPace shared_paces[SHARED_PACES];
} Directory;

static inline void
contents_lock(Directory *directory)
{
	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
}

static inline void
contents_unlock(Directory *directory)
{
	LWLockRelease(&directory->lock);
}

static inline SharedPace *
contents_shared_pace(Directory *directory, KeyHash key)
{
	return &directory->shared_paces[(uint64) key / (PG_UINT64_MAX / SHARED_PACES + 1)];
}

/* The caller of these holds the lock. The first gives NULL if there is no memory for a new entry.
 */
extern KeyEntry *contents_find_or_add(Directory *directory, KeyHash key);
extern void contents_forget_rows(KeyEntry *entry);
extern void contents_wake(Directory *directory, KeyEntry *entry);

#endif
