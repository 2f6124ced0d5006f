/*
 * Passing a call about a site's queue on from the catalog to that site. The first argument of the
 * function must be the queue, and net/database/call.c must list it.
 */
#ifndef DBQUEUE_FORWARD_H
#define DBQUEUE_FORWARD_H

/* Is the queue at a site of which this database is the catalog? */
extern bool forward_is_needed(FunctionCallInfo fcinfo);

/* Makes the same call there, and returns its result as this function's own. */
extern Datum forward_call(FunctionCallInfo fcinfo);

#endif
