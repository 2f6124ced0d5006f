/* A poll: one transaction's worth of a poller's work, done with the current user's rights. */
#ifndef DBQUEUE_POLL_H
#define DBQUEUE_POLL_H

#include "qtm/service.h"

typedef struct Poll
{
	pg_uuid_t id; /* the poller's */
	Oid queue;
	Jsonb *options;
	int64 max_rows;
	Service *service; /* NULL for a call of poll(), which does not run in a companion */

	int64 taken;   /* this and the next are the results */
	char *refusal; /* names the first row that could not be taken, or is NULL */
} Poll;

extern void poll_run(Poll *poll);

#endif
