/*
 * The keys of one queue whose rows the current transaction has changed. The list serves twice.
 *
 * When the transaction or a savepoint ends, those keys are woken. And until then it leads the
 * transaction back to keys that are blocked for everyone else: it may dequeue more of a key that it
 * holds, or take the message behind one that it has acknowledged.
 *
 * The list is bounded. If it has had to drop keys, every key of the queue is woken in their place.
 */
#ifndef DBQUEUE_TOUCHES_H
#define DBQUEUE_TOUCHES_H

#include "queue/directory/directory.h"

typedef struct KeyList
{
	KeyHash *keys;
	int count;
	int allocated;
} KeyList;

typedef struct Touches
{
	KeyList changed;
	KeyList leased; /* these stay blocked by their leases if the transaction commits */
	int revisited;	/* how many of `changed` the transaction has gone back to */
	uint32 edition; /* rises when the lists are rearranged */
	bool has_dropped;
	TimestampTz first_lease_end;
} Touches;

/* How long the lists were when a savepoint first used them. */
typedef struct TouchesMark
{
	int changed;
	int leased;
	uint32 edition;
} TouchesMark;

/* It lasts as long as the top transaction at most. */
extern Touches *touches_create(void);
extern void touches_free(Touches *touches);

/* Call it before the change, since it may fail. */
extern void touches_add(Touches *touches, KeyHash key, bool is_new_lease);

/* For each key that is added for a new lease. */
extern void touches_note_lease(Touches *touches, TimestampTz until);

/* A lease that runs out before it is committed leaves its key as good as changed. */
extern bool touches_outlive_lease(const Touches *touches);

extern TouchesMark touches_mark(const Touches *touches);

/* Wakes the keys that were added since the mark. Cannot fail. */
extern void touches_wake(const Touches *touches, TouchesMark since, Directory *directory,
						 bool has_committed);

/* The next changed key that the transaction has not gone back to since it changed it. */
extern bool touches_next(Touches *touches, KeyHash *key);

/* Makes touches_next() give each changed key once more, and any whose lease has run out. */
extern void touches_rewind(Touches *touches);

#endif
