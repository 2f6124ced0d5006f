#include "core/compat.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "queue/send/spool.h"

#define MAX_MEMORY_BYTES ((Size) 256 * 1024 * 1024)

/* A record that has been struck out. */
typedef struct Strike
{
	int64 offset;
	struct Strike *previous;
} Strike;

/* Where the spool stood when a subtransaction first changed it. */
typedef struct Mark
{
	struct Mark *outer;
	int level;
	int64 end;
	int64 taken;
	Strike *last_strike;
} Mark;

/* Offsets count from the start of the transaction. The file holds those below `spilled`. */
static struct Spool
{
	int64 end;
	int64 taken;
	int64 spilled;
	char *memory;
	Size memory_size;
	BufFile *file;
	int64 file_offset; /* where the file stands, or -1 during an access and after a failed one */
	Mark *marks;
	HTAB *strikes; /* by offset */
	Strike *last_strike;
	int64 unchanged_up_to;
	bool is_sealed;
} spool;

static void
mark_level(void)
{
	int level = GetCurrentTransactionNestLevel();

	if (level == 1 || (spool.marks != NULL && spool.marks->level == level))
		return;

	Mark *mark = MemoryContextAlloc(TopTransactionContext, sizeof(Mark));

	*mark = (Mark){spool.marks, level, spool.end, spool.taken, spool.last_strike};
	spool.marks = mark;
}

/* The file outlives the statement and the savepoint that happen to create or extend it. */
static void
create_file(void)
{
	ResourceOwner owner = CurrentResourceOwner;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	CurrentResourceOwner = TopTransactionResourceOwner;
	spool.file = BufFileCreateTemp(false);
	CurrentResourceOwner = owner;
	MemoryContextSwitchTo(caller);
}

static void
seek_file(int64 offset)
{
	bool is_there = spool.file_offset == offset;

	/* After a write that was cut short, a BufFile puts its buffer in the wrong place. */
	if (spool.file_offset < 0)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR),
				errmsg("the temporary file of enqueued messages is damaged"),
				errdetail("An earlier access to it failed in this transaction."),
				errhint("Roll back, make room for temporary files, and retry the transaction."));
	spool.file_offset = -1;
	if (!is_there && BufFileSeek(spool.file, 0, offset, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not seek in the temporary file of enqueued messages"));
}

static void
spill(void *bytes, Size length)
{
	if (spool.file == NULL)
		create_file();
	seek_file(spool.spilled);
	BufFileWrite(spool.file, bytes, length);
	spool.spilled += (int64) length;
	spool.file_offset = spool.spilled;
}

static void
make_room(Size length)
{
	Size limit = Min((Size) work_mem * 1024, MAX_MEMORY_BYTES);
	Size used = spool.end - spool.spilled;

	if (used > 0 && used + length > limit)
	{
		spill(spool.memory, used);
		used = 0;
	}
	if (used + length <= spool.memory_size)
		return;

	Size size = Max(Max(used + length, 1024), Min(spool.memory_size * 2, limit));

	spool.memory = spool.memory == NULL ? MemoryContextAlloc(TopTransactionContext, size)
										: repalloc(spool.memory, size);
	spool.memory_size = size;
}

void
spool_append(Oid relid, uint32 shape, int64 id, HeapTuple row)
{
	SpoolRecord record;

	/* Its padding goes to a file too. */
	memset(&record, 0, sizeof(record));
	record.relid = relid;
	record.shape = shape;
	record.length = row->t_len;
	record.id = id;

	if (spool.is_sealed)
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("cannot enqueue while the transaction's messages are being committed"),
				errhint("Enqueue earlier; a deferred trigger is the latest place."));

	mark_level();
	make_room(sizeof(record) + row->t_len);

	char *at = spool.memory + (spool.end - spool.spilled);

	memcpy(at, &record, sizeof(record));
	memcpy(at + sizeof(record), row->t_data, row->t_len);
	spool.end += (int64) (sizeof(record) + row->t_len);
}

bool
spool_is_empty(void)
{
	return spool.taken == spool.end;
}

/* A record is never split between the file and memory. */
static void
read_bytes(int64 offset, void *into, Size length)
{
	if (offset >= spool.spilled)
	{
		memcpy(into, spool.memory + (offset - spool.spilled), length);
		return;
	}
	seek_file(offset);
	if (BufFileRead(spool.file, into, length) != length)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read the temporary file of enqueued messages"));
	spool.file_offset = offset + (int64) length;
}

bool
spool_record_at(int64 offset, SpoolRecord *record)
{
	if (offset == spool.end)
		return false;
	read_bytes(offset, record, sizeof(SpoolRecord));
	return true;
}

HeapTuple
spool_row_at(int64 offset, const SpoolRecord *record)
{
	HeapTuple row = palloc(HEAPTUPLESIZE + record->length);

	*row = (HeapTupleData){.t_len = record->length,
						   .t_data = (HeapTupleHeader) ((char *) row + HEAPTUPLESIZE)};
	read_bytes(offset + (int64) sizeof(SpoolRecord), row->t_data, record->length);
	return row;
}

bool
spool_is_pending(int64 offset)
{
	return offset >= spool.taken &&
		   (spool.strikes == NULL || hash_search(spool.strikes, &offset, HASH_FIND, NULL) == NULL);
}

void
spool_strike(int64 offset)
{
	HASHCTL control = {
		.keysize = sizeof(int64), .entrysize = sizeof(Strike), .hcxt = TopTransactionContext};

	Assert(spool_is_pending(offset));
	mark_level();
	if (spool.strikes == NULL)
		spool.strikes =
			hash_create("dbqueue strikes", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	Strike *strike = hash_search(spool.strikes, &offset, HASH_ENTER, NULL);

	strike->previous = spool.last_strike;
	spool.last_strike = strike;
}

int64
spool_unchanged_up_to(void)
{
	int64 offset = spool.unchanged_up_to;

	spool.unchanged_up_to = PG_INT64_MAX;
	return offset;
}

bool
spool_next(SpoolRecord *record)
{
	while (spool_record_at(spool.taken, record))
	{
		mark_level();
		if (spool_is_pending(spool.taken))
			return true;
		spool_skip_row(record);
	}
	return false;
}

HeapTuple
spool_read_row(const SpoolRecord *record)
{
	HeapTuple row = spool_row_at(spool.taken, record);

	spool_skip_row(record);
	return row;
}

void
spool_skip_row(const SpoolRecord *record)
{
	spool.taken += (int64) (sizeof(SpoolRecord) + record->length);
}

void
spool_seal(void)
{
	spool.is_sealed = true;
}

static void
pop_mark(void)
{
	Mark *mark = spool.marks;

	spool.marks = mark->outer;
	pfree(mark);
}

void
spool_undo_level(int level)
{
	while (spool.marks != NULL && spool.marks->level >= level)
	{
		spool.end = spool.marks->end;
		spool.taken = spool.marks->taken;
		spool.spilled = Min(spool.spilled, spool.end);
		spool.unchanged_up_to = Min(spool.unchanged_up_to, spool.end);
		while (spool.last_strike != spool.marks->last_strike)
		{
			int64 offset = spool.last_strike->offset;

			spool.last_strike = spool.last_strike->previous;
			(void) hash_search(spool.strikes, &offset, HASH_REMOVE, NULL);
		}
		pop_mark();
	}
}

void
spool_release_level(int level)
{
	if (spool.marks == NULL || spool.marks->level < level)
		return;
	if (level == 2 || (spool.marks->outer != NULL && spool.marks->outer->level == level - 1))
		pop_mark();
	else
		spool.marks->level = level - 1;
}

/* Closing can fail, so it cannot wait for the commit. On abort the resource owner does it. */
void
spool_close_file(void)
{
	BufFile *file = spool.file;

	spool.file = NULL;
	if (file != NULL)
		BufFileClose(file);
}

void
spool_reset(void)
{
	memset(&spool, 0, sizeof(spool));
}
