/* Writing and reading the files of crash notes; see crash_note.h. */
#include "core/compat.h"

#include <fcntl.h>
#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/shared.h"
#include "qtm/crash_note.h"

/* A note that an earlier process has left. Callers get a pointer to its first field. */
typedef struct LeftNote
{
	CrashNote note;
	char *path; /* NULL once it is discarded */
} LeftNote;

static char own_path[MAXPGPATH];
static int own_file = -1;
static bool has_note;

static char *
database_prefix(void)
{
	return psprintf("dbqueue.%u.", MyDatabaseId);
}

/* How the names of the files written since the server's last start begin. */
static char *
current_prefix(void)
{
	return psprintf("%s%llx.", database_prefix(), (unsigned long long) shared_root()->life);
}

static void
remove_own_file(int code, Datum argument)
{
	(void) unlink(own_path);
}

/* The handler of SIGQUIT. A process that itself crashes or is killed gets no such signal. */
static void
quit_as_bystander(SIGNAL_ARGS)
{
	const bool was_bystander = true;

	if (pwrite(own_file, &was_bystander, sizeof(bool), offsetof(CrashNote, was_bystander)) < 0)
		(void) unlink(own_path);
	SignalHandlerForCrashExit(postgres_signal_arg);
}

static bool
open_own_file(void)
{
	snprintf(own_path, sizeof(own_path), PG_STAT_TMP_DIR "/%s%d", current_prefix(), MyProcPid);
	own_file = BasicOpenFile(own_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | PG_BINARY);
	if (own_file < 0)
		return false;
	ReserveExternalFD();
	on_proc_exit(remove_own_file, 0);
	pqsignal(SIGQUIT, quit_as_bystander);
	return true;
}

/* A failure is only logged, since a full disk must not stop the work that may empty it. */
void
crash_note_write(const CrashNote *note)
{
	static bool has_complained;

	has_note = note->kind != NOTE_NOTHING;
	if ((own_file >= 0 || open_own_file()) &&
		pwrite(own_file, note, sizeof(CrashNote), 0) == sizeof(CrashNote))
		return;
	if (!has_complained)
		ereport(LOG, errcode_for_file_access(),
				errmsg("dbqueue could not write file \"%s\": %m", own_path),
				errdetail("An attempt that crashes the server may go uncounted."));
	has_complained = true;
}

void
crash_note_clear(void)
{
	static const CrashNote nothing;

	if (has_note)
		crash_note_write(&nothing);
}

/*
 * Returns NULL, and removes the file, if the note no longer matters: it is blank or cut short, its
 * queue is gone, or it is a bystander's note of a poll.
 */
static LeftNote *
read_note(const char *name)
{
	LeftNote *left = palloc(sizeof(LeftNote));

	left->path = psprintf(PG_STAT_TMP_DIR "/%s", name);

	int file = OpenTransientFile(left->path, O_RDONLY | PG_BINARY);
	bool is_whole = file >= 0 && read(file, &left->note, sizeof(CrashNote)) == sizeof(CrashNote);

	if (file >= 0)
		(void) CloseTransientFile(file);
	if (is_whole && left->note.kind != NOTE_NOTHING &&
		(left->note.kind == NOTE_MESSAGE || !left->note.was_bystander) &&
		SearchSysCacheExists1(RELOID, ObjectIdGetDatum(left->note.queue)))
		return left;
	(void) unlink(left->path);
	return NULL;
}

static bool
starts_with(const char *name, const char *prefix)
{
	return strncmp(name, prefix, strlen(prefix)) == 0;
}

List *
crash_notes_left(void)
{
	static List *notes;
	static bool are_read;

	if (are_read)
		return notes;

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	const char *of_database = database_prefix();
	const char *of_living = current_prefix();
	DIR *directory = AllocateDir(PG_STAT_TMP_DIR);
	const struct dirent *entry;

	notes = NIL;
	while ((entry = ReadDirExtended(directory, PG_STAT_TMP_DIR, LOG)) != NULL)
	{
		bool is_left =
			starts_with(entry->d_name, of_database) && !starts_with(entry->d_name, of_living);
		LeftNote *left = is_left ? read_note(entry->d_name) : NULL;

		if (left != NULL)
			notes = lappend(notes, &left->note);
	}
	(void) FreeDir(directory);
	MemoryContextSwitchTo(caller);
	are_read = true;
	return notes;
}

void
crash_note_discard(CrashNote *note)
{
	LeftNote *left = (LeftNote *) note;

	if (left->path != NULL)
		(void) unlink(left->path);
	left->path = NULL;
}

bool
crash_note_is_discarded(const CrashNote *note)
{
	return ((const LeftNote *) note)->path == NULL;
}
