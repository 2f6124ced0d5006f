/*
 * Counting a handler's attempt when its transaction is lost.
 *
 * A handler leases a message and calls the function in one transaction. If that transaction is
 * undone, so is the lease, and with it the count of the attempt. A message that always causes this
 * would be tried for ever. So before the call, the message is noted in two places:
 *
 * - The keepsake of the process's roster entry (core/roster.h). It survives a failed commit, and
 *   the end of the process. A commit clears it.
 * - A crash note (qtm/crash_note.h). It survives a crash of the server.
 *
 * If either shows that an attempt was lost, the next step charges it: it leases that message again,
 * and refuses the lease without calling the function.
 */
#ifndef DBQUEUE_HANDLER_CRASH_H
#define DBQUEUE_HANDLER_CRASH_H

#include "executor/tuptable.h"

#include "catalog/queue_def.h"
#include "qtm/crash_note.h"

#define MAX_REASON_BYTES 1024

typedef struct MessageInHand
{
	Oid queue;
	int64 msg_no; /* 0 for none */
	int64 msg_id;
} MessageInHand;

/* The attempt that a handler has yet to charge, if there is one. */
typedef struct LostAttempt
{
	MessageInHand message;
	char reason[MAX_REASON_BYTES + 1];
	CrashNote *charged_note; /* the note that the step under way has dealt with, or NULL */
} LostAttempt;

/* When a handler starts: takes over its queue's message, if the entry's last process lost one. */
extern void handler_crash_inherit(LostAttempt *lost, Oid queue);

/* Takes over the queue's next crash note that costs an attempt, and returns it; or NULL. */
extern CrashNote *handler_crash_adopt(LostAttempt *lost, Oid queue);

/* Notes the message in both places. Call it before any of the user's code runs. */
extern void handler_crash_note_call(const MessageInHand *message, int32 attempt);

/* Was the last attempt of this row's message charged for a crash of the server? */
extern bool handler_crash_was_last_attempt(const QueueDef *queue, TupleTableSlot *row);

/* For the handler's `finish`. */
extern void handler_crash_finish(LostAttempt *lost, const ErrorData *error);

/* For the handler's `recover`. True if the failed step had a message in hand, which is now lost. */
extern bool handler_crash_recover(LostAttempt *lost, const ErrorData *error);

#endif
