/*
 * Finding the polled row on which a trigger or an index takes the server down.
 *
 * An ordinary poll writes one crash note (qtm/crash_note.h) for all its rows. If it leaves that
 * note behind, the next poll goes row by row, and writes a note for each. A row that two such notes
 * name is left unread until it is updated.
 */
#ifndef DBQUEUE_POLL_CRASH_H
#define DBQUEUE_POLL_CRASH_H

#include "access/htup.h"

#include "qtm/service.h"

/*
 * What one poll knows of earlier crashes. It is all zeros outside a companion, where nothing is
 * noted.
 */
typedef struct PollCrashes
{
	Service *service;
	bool seeks_culprit; /* an earlier poll crashed, so this one goes row by row */
	bool has_noted_poll;
	List *unmet_rows; /* the notes of rows that this poll has not come across */
} PollCrashes;

extern PollCrashes poll_crashes_begin(Service *service);

/*
 * Call it before any of the user's code runs for the row. Returns false if the row must be left
 * alone.
 */
extern bool poll_crashes_admit(PollCrashes *crashes, HeapTuple row);

/*
 * `has_seen_all` says that the poll has come across every unread row that was not locked. The notes
 * of rows that it did not meet are then discarded.
 */
extern void poll_crashes_end(PollCrashes *crashes, bool has_seen_all);

/* Call it after the poll's transaction has ended, since deferred triggers run at its commit. */
extern void poll_crashes_finish(Service *service, bool has_committed);

#endif
