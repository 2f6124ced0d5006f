/* One transaction's worth of a poller's work, done with the current user's rights. */
#ifndef DBQUEUE_POLL_H
#define DBQUEUE_POLL_H

#include "qtm/service.h"

typedef struct Poll
{
	pg_uuid_t id;
	Oid queue;
	Jsonb *options;
	int64 max_rows;
	Service *service; /* NULL outside a companion */

	int64 taken;
	char *refusal; /* names the first row that could not be taken, or is NULL */
} Poll;

extern void poll_run(Poll *poll);

#endif
