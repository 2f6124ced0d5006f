/*
 * Finding the polled row over which a trigger or an index takes the server down. After a crash in a
 * poll, the next one goes row by row and notes each. A row that two such notes name is left unread
 * until it changes.
 */
#ifndef DBQUEUE_POLL_CRASH_H
#define DBQUEUE_POLL_CRASH_H

#include "access/htup.h"

#include "qtm/service.h"

/* All zero outside a companion, where nothing is noted. */
typedef struct PollCrashes
{
	Service *service;
	bool seeks_culprit;
	bool has_noted_poll;
	List *unmet_rows; /* the notes of rows that this poll has not come across */
} PollCrashes;

extern PollCrashes poll_crashes_begin(Service *service);

/* Before any of the user's code runs for the row. False if it is to be left alone. */
extern bool poll_crashes_admit(PollCrashes *crashes, HeapTuple row);

/* `has_seen_all` if the poll has come across every unread row that was not locked. */
extern void poll_crashes_end(PollCrashes *crashes, bool has_seen_all);

/* After the transaction of a poll has ended, and so after its deferred triggers. */
extern void poll_crashes_finish(Service *service, bool has_committed);

#endif
