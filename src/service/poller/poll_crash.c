/* A poller's use of crash notes; see poll_crash.h. */
#include "core/compat.h"

#include "access/htup_details.h"
#include "common/hashfn.h"

#include "qtm/crash_note.h"
#include "service/poller/poll_crash.h"

/* One crash may be chance, such as the kernel's choice of a process to kill. */
#define CRASHES_TO_BLAME 2

static bool
is_of(const CrashNote *note, NoteKind kind, const Service *service)
{
	return note->kind == kind && !crash_note_is_discarded(note) &&
		   memcmp(&note->service, &service->id, sizeof(pg_uuid_t)) == 0;
}

PollCrashes
poll_crashes_begin(Service *service)
{
	PollCrashes crashes = {.service = service};
	ListCell *cell;

	foreach(cell, crash_notes_left())
	{
		crashes.seeks_culprit |= is_of(lfirst(cell), NOTE_POLL, service);
		if (is_of(lfirst(cell), NOTE_POLLED_ROW, service))
			crashes.unmet_rows = lappend(crashes.unmet_rows, lfirst(cell));
	}
	return crashes;
}

/* A hash of the row's values. They include its tableoid and ctid, so any update changes it. */
static int64
fingerprint(HeapTuple row)
{
	return (int64) hash_bytes_extended((unsigned char *) GETSTRUCT(row),
									   (int) (row->t_len - row->t_data->t_hoff), 0);
}

/* Counts the notes that name the row, and marks them as met. */
static int
count_crashes(PollCrashes *crashes, int64 row)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, crash_notes_left())
	{
		CrashNote *note = lfirst(cell);

		if (is_of(note, NOTE_POLLED_ROW, crashes->service) && note->number == row)
		{
			crashes->unmet_rows = list_delete_ptr(crashes->unmet_rows, note);
			count++;
		}
	}
	return count;
}

bool
poll_crashes_admit(PollCrashes *crashes, HeapTuple row)
{
	if (crashes->service == NULL)
		return true;

	CrashNote note = {.kind = crashes->seeks_culprit ? NOTE_POLLED_ROW : NOTE_POLL,
					  .queue = crashes->service->queue,
					  .service = crashes->service->id};

	if (crash_notes_left() != NIL)
	{
		note.number = fingerprint(row);
		if (count_crashes(crashes, note.number) >= CRASHES_TO_BLAME)
			return false;
	}
	if (crashes->seeks_culprit || !crashes->has_noted_poll)
		crash_note_write(&note);
	crashes->has_noted_poll = true;
	return true;
}

void
poll_crashes_end(PollCrashes *crashes, bool has_seen_all)
{
	ListCell *cell;

	foreach(cell, crashes->unmet_rows)
	{
		if (has_seen_all)
			crash_note_discard(lfirst(cell));
	}
}

void
poll_crashes_finish(Service *service, bool has_committed)
{
	ListCell *cell;

	crash_note_clear();
	if (!has_committed)
		return;
	foreach(cell, crash_notes_left())
	{
		if (is_of(lfirst(cell), NOTE_POLL, service))
			crash_note_discard(lfirst(cell));
	}
}
