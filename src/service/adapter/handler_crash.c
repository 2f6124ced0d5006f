/* Finding the attempts that a handler has lost; see handler_crash.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "qtm/process.h"
#include "queue/store/row.h"
#include "service/adapter/handler_crash.h"

#define REASON_CRASHED "the server crashed during the handler's call"

/*
 * A call that is interrupted by another process's crash costs no attempt, but only this many times.
 * The call may be the cause all the same, as through a parallel worker.
 */
#define BLAMELESS_INTERRUPTIONS 2

StaticAssertDecl(sizeof(MessageInHand) <= sizeof(Keepsake), "a message must fit into a keepsake");

static MessageInHand *
in_hand(void)
{
	return (MessageInHand *) &my_process->keepsake;
}

static void
clear_hand(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_COMMIT)
		in_hand()->msg_no = 0;
}

/* Moves the message into `lost`. */
static void
note_lost(LostAttempt *lost, MessageInHand *message, const char *reason)
{
	lost->message = *message;
	message->msg_no = 0;
	strlcpy(lost->reason, reason, pg_mbcliplen(reason, (int) strlen(reason), MAX_REASON_BYTES) + 1);
}

/* The first handler to start saves the keepsake for the others, since its commit will clear it. */
void
handler_crash_inherit(LostAttempt *lost, Oid queue)
{
	static bool is_registered;
	static MessageInHand inherited;

	if (!is_registered)
	{
		inherited = *in_hand();
		RegisterXactCallback(clear_hand, NULL);
		is_registered = true;
	}
	if (inherited.msg_no != 0 && inherited.queue == queue)
		note_lost(lost, &inherited, "the handler's process ended");
}

static bool
is_to_blame(const CrashNote *note)
{
	return !note->was_bystander || note->interruptions >= BLAMELESS_INTERRUPTIONS;
}

CrashNote *
handler_crash_adopt(LostAttempt *lost, Oid queue)
{
	ListCell *cell;

	foreach(cell, crash_notes_left())
	{
		CrashNote *note = lfirst(cell);

		if (note->kind != NOTE_MESSAGE || note->queue != queue || crash_note_is_discarded(note))
			continue;
		if (is_to_blame(note))
		{
			note_lost(lost, &(MessageInHand){note->queue, note->number, note->msg_id},
					  REASON_CRASHED);
			return note;
		}
		crash_note_discard(note);
	}
	return NULL;
}

/*
 * A commit need not clear the crash note. The message is then gone or has had that attempt, so the
 * note no longer matches it.
 */
void
handler_crash_note_call(const MessageInHand *message, int32 attempt)
{
	CrashNote note = {.kind = NOTE_MESSAGE,
					  .queue = message->queue,
					  .number = message->msg_no,
					  .msg_id = message->msg_id,
					  .attempt = attempt};
	ListCell *cell;

	*in_hand() = *message;
	foreach(cell, crash_notes_left())
	{
		const CrashNote *earlier = lfirst(cell);

		if (earlier->queue == note.queue && earlier->number == note.number &&
			earlier->attempt == note.attempt)
			note.interruptions = Max(note.interruptions, earlier->interruptions + 1);
	}
	crash_note_write(&note);
}

bool
handler_crash_was_last_attempt(const QueueDef *queue, TupleTableSlot *row)
{
	const text *error = row_delivery(queue, row).error;

	return error != NULL && strcmp(text_to_cstring(error), REASON_CRASHED) == 0;
}

void
handler_crash_finish(LostAttempt *lost, const ErrorData *error)
{
	if (error == NULL && lost->charged_note != NULL)
		crash_note_discard(lost->charged_note);
	lost->charged_note = NULL;
	if (error == NULL)
		return;

	/* The keepsake will charge this attempt, so a later crash must not charge it too. */
	crash_note_clear();

	/* Giving way to a lock is no fault of the message. */
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		in_hand()->msg_no = 0;
}

bool
handler_crash_recover(LostAttempt *lost, const ErrorData *error)
{
	if (in_hand()->msg_no == 0)
		return false;
	note_lost(lost, in_hand(), error->message);
	return true;
}
