/*
 * A certified publisher's listeners, and their places in its source queue. A step reads them,
 * changes its copy and writes back what has changed, so an error leaves nothing to undo.
 */
#ifndef DBQUEUE_LISTENERS_H
#define DBQUEUE_LISTENERS_H

#include "qtm/service.h"
#include "service/common/filter.h"

typedef struct Place
{
	int64 passed; /* each message up to here is confirmed, has failed or is not for the listener */
	int64 sent;	  /* NEVER_SENT, REWOUND, or the last message that is known to have gone out */
	int64 failed; /* how many */
} Place;

#define NEVER_SENT (-1)
#define REWOUND (-2) /* and nothing has been sent since */

typedef struct Listener
{
	pg_uuid_t id;
	const char *name;
	const bytea *secret_hash;
	Place stored;
	Place place;
	int64 first_failed; /* of this step, or 0 */
	int64 last_failed;
} Listener;

typedef struct Listeners
{
	Service *service;
	const Filter *filter;
	int64 stored_cursor; /* the publisher's own, which follows the slowest listener */
	int64 cursor;
	int64 delivered;
	List *earlier_failures;
	List *skipped;	 /* those of them that skip() has made, for every listener */
	int64 oldest_no; /* in the queue; known only if something has failed in this step */

	/* With no listener, `nobody` stands in, so that the filter and the time limit still apply. */
	int count;
	Listener *each;
	Listener nobody;
} Listeners;

/* These two need the QTM's own identity. */
extern void listeners_read(Listeners *listeners, Service *service, const Filter *filter);
extern void listeners_write(Listeners *listeners);

/* NULL if there is none of that name. */
extern Listener *listeners_find(Listeners *listeners, const char *name);

/* Does the filter pass the message, and has it not been skipped? */
extern bool listeners_are_to_get(const Listeners *listeners, TupleTableSlot *row);

/* How many rows each of so many listeners, or calls, may pass over in one step. */
extern int listeners_share_of_rows(int sharers);

/* Can a listener come past a message without confirming it? */
extern bool listeners_may_pass_over(const Listeners *listeners, int64 time_limit_us);

/*
 * Moves each listener past what is not for it or is overdue, and the cursor after them. The time
 * limit is 0 for none. True if there is more to do.
 */
extern bool listeners_move_on(Listeners *listeners, Queue *source, int64 time_limit_us);

#endif
