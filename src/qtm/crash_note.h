/*
 * Crash notes: a record of what a companion is about to run users' code on, in case that code takes
 * the server down. Without it, the same message or row would crash the server after each recovery.
 *
 * Recovery undoes the transaction and clears shared memory, so the note is in a file. Each process
 * has one file with one note, which it overwrites before each piece of work. The file is never
 * synced: it only has to outlive the process, and is not needed after the loss of the machine. It
 * is in pg_stat_tmp, which no backup copies.
 *
 * What becomes of the file tells how the process ended:
 *
 * - An orderly exit removes it, even one after a FATAL error.
 * - When another process crashes, the server sends this one SIGQUIT, and the signal handler marks
 *   the note as a bystander's.
 * - If this process crashes or is killed, the note stays as it is.
 *
 * A file's name holds the database, a random number that changes whenever shared memory is made
 * anew, and the pid. So a file with another number is from before the server's last start, and
 * nobody writes to it any more. That is why no lock is needed. But several processes may read the
 * same note, so a reader must check that the note still applies before it acts on it.
 *
 * Handlers (service/adapter/handler_crash.h) and pollers (service/poller/poll_crash.h) each decide
 * what their notes cost.
 */
#ifndef DBQUEUE_CRASH_NOTE_H
#define DBQUEUE_CRASH_NOTE_H

#include "nodes/pg_list.h"
#include "utils/uuid.h"

typedef enum NoteKind
{
	NOTE_NOTHING,
	NOTE_MESSAGE,	/* a handler's call for one message */
	NOTE_POLL,		/* a whole poll */
	NOTE_POLLED_ROW /* one row of a poll that goes row by row */
} NoteKind;

typedef struct CrashNote
{
	bool was_bystander; /* the server stopped this process because another had crashed */
	NoteKind kind;
	Oid queue;
	pg_uuid_t service; /* the poller */
	int64 number;	   /* a message's msg_no, or a row's fingerprint */
	int64 msg_id;	   /* this and the rest are for NOTE_MESSAGE */
	int32 attempt;
	int32 interruptions; /* how often this attempt was cut off by a crash before */
} CrashNote;

/* These replace this process's note, or blank it. Neither raises an error. */
extern void crash_note_write(const CrashNote *note);
extern void crash_note_clear(void);

/*
 * Returns this database's notes from before the server's last start. The first call reads them, and
 * needs a transaction. A note stays in the list even once it is discarded.
 */
extern List *crash_notes_left(void);

/* Removes the file of a note from that list. */
extern void crash_note_discard(CrashNote *note);
extern bool crash_note_is_discarded(const CrashNote *note);

#endif
