/* The triggers on a queue's table; see guard.c. */
#ifndef DBQUEUE_GUARD_H
#define DBQUEUE_GUARD_H

/* Is this session a restore, by a role that owns the table? */
extern bool guard_is_restoring(Oid relid);

#endif
