/* Reading the extension's own tables on behalf of any role; see elevate.c. */
#ifndef DBQUEUE_ELEVATE_H
#define DBQUEUE_ELEVATE_H

/* The furthest that any service has read a queue, or 0. */
extern int64 catalog_highest_cursor(Oid queue);

#endif
