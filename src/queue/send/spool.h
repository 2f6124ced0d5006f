/*
 * The rows that the current transaction has enqueued and not yet numbered, in order. They are kept
 * in memory up to work_mem, and then in a temporary file.
 */
#ifndef DBQUEUE_SPOOL_H
#define DBQUEUE_SPOOL_H

#include "access/htup.h"

typedef struct SpoolRecord
{
	Oid relid;
	uint32 shape; /* see flush_shape_of() */
	uint32 length;
	int64 id;
} SpoolRecord;

extern void spool_append(Oid relid, uint32 shape, int64 id, HeapTuple row);

extern bool spool_is_empty(void);

/* Takes the next record; false at the end. Then read or skip its row. */
extern bool spool_next(SpoolRecord *record);
extern HeapTuple spool_read_row(const SpoolRecord *record);
extern void spool_skip_row(const SpoolRecord *record);

/*
 * For own_messages.h. An offset counts from the start of the transaction, and the next record
 * follows a record's row. spool_record_at() returns false at the end.
 */
extern bool spool_record_at(int64 offset, SpoolRecord *record);
extern HeapTuple spool_row_at(int64 offset, const SpoolRecord *record);

/* Has the record neither been taken nor struck out? */
extern bool spool_is_pending(int64 offset);

/* Makes spool_next() pass over the record. */
extern void spool_strike(int64 offset);

/* The lowest offset that the spool has been undone to since the last call of this. */
extern int64 spool_unchanged_up_to(void);

/* From now on, spool_append is an error. */
extern void spool_seal(void);
extern void spool_close_file(void);

/*
 * For the end of a subtransaction. Undoing one drops the records that it appended, and brings back
 * those that it took or struck out.
 */
extern void spool_undo_level(int level);
extern void spool_release_level(int level);
extern void spool_reset(void);

#endif
