/*
 * Reading and moving a cursor in the table dbqueue._progress; sql/service/cursors.sql describes it.
 * A subscription does both for each batch, so this needs no planner and no change of role. The
 * callers have checked the rights, and hold the lock that makes them the cursor's only mover.
 */
#ifndef DBQUEUE_PROGRESS_H
#define DBQUEUE_PROGRESS_H

#include "utils/snapshot.h"
#include "utils/uuid.h"

/* The last number that a cursor has passed, and how many messages were sent up to there. */
typedef struct Progress
{
	int64 msg_no;
	int64 delivered;
} Progress;

/* False if the snapshot sees no row of that cursor. */
extern bool progress_read(const pg_uuid_t *cursor, Snapshot snapshot, Progress *progress);

/* Returns the time of the new row. */
extern TimestampTz progress_advance(const pg_uuid_t *cursor, int64 passed, int64 newly_delivered);

#endif
