/*
 * What a companion is about to run users' code on, for the case that it takes the server down.
 *
 * Recovery undoes the transaction and clears shared memory. So each process keeps one note in a
 * file of its own, which is never synced: it outlives the process, and is not needed after the loss
 * of the machine. An orderly exit removes it. The file is in pg_stat_tmp, which no backup copies.
 */
#ifndef DBQUEUE_CRASH_NOTE_H
#define DBQUEUE_CRASH_NOTE_H

#include "nodes/pg_list.h"
#include "utils/uuid.h"

typedef enum NoteKind
{
	NOTE_NOTHING,
	NOTE_MESSAGE, /* in a handler */
	NOTE_POLL,
	NOTE_POLLED_ROW
} NoteKind;

typedef struct CrashNote
{
	bool was_bystander; /* the server stopped this process, over another's crash */
	NoteKind kind;
	Oid queue;
	pg_uuid_t service;
	int64 number; /* a message's msg_no, or a row's fingerprint */
	int64 msg_id;
	int32 attempt;
	int32 interruptions; /* of earlier calls for the message, as a bystander */
} CrashNote;

/* Neither raises an error. */
extern void crash_note_write(const CrashNote *note);
extern void crash_note_clear(void);

/*
 * This database's notes from before the server's last start, which other processes may have read
 * too. The first call needs a transaction. They stay in memory, even once discarded.
 */
extern List *crash_notes_left(void);

/* Removes the file of one of those. */
extern void crash_note_discard(CrashNote *note);
extern bool crash_note_is_discarded(const CrashNote *note);

#endif
