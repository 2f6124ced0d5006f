/* Making sure that no crash or failover can undo a commit that a client is about to hear of. */
#ifndef DBQUEUE_DURABLE_H
#define DBQUEUE_DURABLE_H

#include "access/xlogdefs.h"

#include "core/clock.h"

/*
 * Has the WAL up to `upto` written to disk, and waits until the synchronous standbys have it too.
 * False if they have not said so by the deadline. Unlike a commit's own wait, this one does not
 * depend on the caller's synchronous_commit, and writes no WAL.
 */
extern bool durable_await(XLogRecPtr upto, Moment deadline);

#endif
