/*
 * One batch of a backfill: the next rows of one partition, in the order of its primary key.
 *
 * The copy is exact for these reasons.
 *
 * - A row is locked FOR SHARE before it is read, and its message is numbered before the commit
 *   gives up that lock. So among the messages about one row, a snapshot comes after every change
 *   that it shows, and before every other.
 * - A row that keeps its key and its partition is met exactly once, since each batch goes on after
 *   the last key that the one before it found in the index. That is not always the key of the row
 *   that was sent: waiting for the lock may have led to a newer version, with any key.
 * - A row that gets a new key or partition may be met twice or never, but the capture sends all of
 *   it at that change. So it does for a row that comes to meet the condition, which is why rows
 *   that do not meet it need no lock.
 *
 * A batch ends at a row that is locked or has just changed. Only if it is told to queue does it
 * wait, and then only for its first row. So it never holds one row's lock while it waits for
 * another.
 */
#ifndef DBQUEUE_BACKFILL_BATCH_H
#define DBQUEUE_BACKFILL_BATCH_H

#include "service/adapter/capture_def.h"

/* The primary key of the last row that a backfill has dealt with, in one piece of memory. */
typedef struct BackfillPlace
{
	uint32 shape; /* a hash of the key's columns, types and collations */
	char values[FLEXIBLE_ARRAY_MEMBER];
} BackfillPlace;

typedef enum BatchEnd
{
	BATCH_MORE,		 /* the next batch can go on at once */
	BATCH_BLOCKED,	 /* a row or a table is locked */
	BATCH_NO_ROOM,	 /* the queue is nearly full */
	BATCH_TABLE_DONE /* the table or partition has no more rows */
} BatchEnd;

typedef struct BackfillBatch
{
	const BackfillPlace *after; /* NULL at the start of a table or partition */
	int size;
	bool may_queue;
	MemoryContext memory; /* for `last` */

	/* The results, which count only once the batch has committed. */
	BatchEnd end;
	int read;
	int sent;
	BackfillPlace *last;  /* NULL if it has read nothing */
	TransactionId holder; /* of the row that blocks it, if that is known */
} BackfillBatch;

/* The index of the table's primary key. Raises an error if it has none that gives an order. */
extern Oid backfill_primary_key(Relation table, const char *capture);

/* The caller has locked the table or partition, and checked the right to read it. */
extern void backfill_batch_run(BackfillBatch *batch, const Capture *capture, Relation table,
							   Oid primary_key);

#endif
