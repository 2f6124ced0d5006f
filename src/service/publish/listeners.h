/*
 * A certified publisher's listeners, and their places in its source queue. The publisher's own
 * cursor follows the slowest of them. A message fails for a listener if that has not confirmed it
 * within the publisher's time limit.
 *
 * A step reads all this, changes its copy, and writes back what has changed. So an error leaves
 * nothing in memory to undo.
 */
#ifndef DBQUEUE_LISTENERS_H
#define DBQUEUE_LISTENERS_H

#include "qtm/service.h"
#include "service/common/filter.h"

/* How far one listener has got. */
typedef struct Place
{
	int64 passed; /* each message up to here is confirmed, has failed or is not for the listener */
	int64 sent;	  /* NEVER_SENT, REWOUND, or the last message that is known to have gone out */
	int64 failed; /* how many messages have failed for it */
} Place;

#define NEVER_SENT (-1)
#define REWOUND (-2) /* and nothing has been sent since */

typedef struct Listener
{
	pg_uuid_t id;
	const char *name;
	const bytea *secret_hash;
	Place stored;		/* as it was read */
	Place place;		/* as this step has changed it */
	int64 first_failed; /* the first and last numbers that failed in this step, or 0 */
	int64 last_failed;
} Listener;

typedef struct Listeners
{
	Service *service;
	const Filter *filter;
	int64 stored_cursor; /* the publisher's own cursor, as it was read */
	int64 cursor;		 /* as this step has moved it */
	int64 delivered;	 /* messages that it has passed in this step, and that failed for nobody */
	List *earlier_failures; /* the stored ranges of failures that the cursor has not passed */
	List *skipped;			/* those of them that skip() has made, which hold for every listener */
	int64 oldest_no;		/* in the queue; known only if something has failed in this step */

	/* With no listener, `nobody` stands in, so that the filter and the time limit still apply. */
	int count;
	Listener *each;
	Listener nobody;
} Listeners;

/* Call these two with the QTM's own identity, not that of the queue's owner. */
extern void listeners_read(Listeners *listeners, Service *service, const Filter *filter);
extern void listeners_write(Listeners *listeners);

/* Returns NULL if there is no listener of that name. */
extern Listener *listeners_find(Listeners *listeners, const char *name);

/* Does the filter pass the message, and has it not been skipped? */
extern bool listeners_are_to_get(const Listeners *listeners, TupleTableSlot *row);

/* How many rows each of so many listeners, or requests, may pass over in one step. */
extern int listeners_share_of_rows(int sharers);

/* Can a filter, a skip or the time limit take a listener past a message that it never confirms? */
extern bool listeners_may_pass_over(const Listeners *listeners, int64 time_limit_us);

/*
 * Moves each listener past the messages that are not for it or are overdue, and the cursor up to
 * the slowest. The time limit is 0 for none. Returns true if there is more to do than one step
 * allows.
 */
extern bool listeners_move_on(Listeners *listeners, Queue *source, int64 time_limit_us);

#endif
