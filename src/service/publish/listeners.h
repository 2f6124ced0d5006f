/*
 * A certified publisher's listeners, and their places in its source queue. A step reads them,
 * changes its copy and writes back what has changed, so an error leaves nothing to undo.
 */
#ifndef DBQUEUE_AUDIENCE_H
#define DBQUEUE_AUDIENCE_H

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

typedef struct Audience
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
	Listener *listeners;
	Listener nobody;
} Audience;

/* These two need the QTM's own identity. */
extern void audience_read(Audience *audience, Service *service, const Filter *filter);
extern void audience_write(Audience *audience);

/* NULL if there is none of that name. */
extern Listener *audience_find(Audience *audience, const char *name);

/* Does the filter pass the message, and has it not been skipped? */
extern bool audience_is_to_get(const Audience *audience, TupleTableSlot *row);

/* How many rows each of so many listeners, or calls, may pass over in one step. */
extern int audience_share_of_rows(int sharers);

/* Can a listener come past a message without confirming it? */
extern bool audience_may_pass_over(const Audience *audience, int64 time_limit_us);

/*
 * Moves each listener past what is not for it or is overdue, and the cursor after them. The time
 * limit is 0 for none. True if there is more to do.
 */
extern bool audience_move_on(Audience *audience, Queue *source, int64 time_limit_us);

#endif
