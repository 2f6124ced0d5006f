/*
 * An open queue. The engine bypasses the executor, so opening is where rights, row-level security
 * and read-only mode are checked.
 */
#ifndef DBQUEUE_QUEUE_H
#define DBQUEUE_QUEUE_H

#include "access/genam.h"
#include "executor/tuptable.h"
#include "utils/rel.h"

#include "queue/store/state.h"
#include "queue/table/side_table.h"

/*
 * What a queue is opened for, which decides the lock on its table and the rights that are checked.
 */
typedef enum QueueUse
{
	QUEUE_ENQUEUE, /* needs INSERT */
	QUEUE_CONSUME, /* needs SELECT and DELETE, and a target queue */
	QUEUE_REMOVE,  /* needs SELECT and DELETE */
	QUEUE_BROWSE,  /* needs SELECT; works on a standby */
	QUEUE_FOLLOW,  /* needs SELECT; locks as a writer does, which brings the watermark up to date */
	QUEUE_MAINTAIN, /* no check: the engine's own writes, for callers that were checked before */
	QUEUE_OBSERVE	/* no check: counts, which are not secret; works on a standby */
} QueueUse;

typedef struct Queue
{
	MemoryContext memory; /* where it was opened */
	const QueueDef *def;
	Relation table;
	QueueState *state;
	LOCKMODE lock_mode;
	bool ranges_apply; /* the state matches the table; always so if it is open for writing */
	Relation indexes[LANE_COUNT]; /* opened by queue_index() at first use */
	SideTable *history;			  /* opened when the first row is written to it */

	/* With a key or a limit. The directory may be NULL unless the queue is open for writing. */
	Directory *directory;
	bool is_claiming; /* a consumer is taking a row, whose key it knows */
	KeyHash claimed_key;
} Queue;

/* By address or by table. Both wait for the table's lock. */
extern Queue *queue_open(const char *address, QueueUse use);
extern Queue *queue_open_table(Oid relid, QueueUse use);

/* NULL if the lock would have to be waited for. */
extern Queue *queue_open_unless_locked(Oid relid, QueueUse use);

/* NULL if the table is locked, gone or not usable as a queue. */
extern Queue *queue_open_if_usable(Oid relid, QueueUse use);

/* Keeps the table's lock until the transaction ends. */
extern void queue_close(Queue *queue);

/* Gives the lock back; only for a caller that has changed nothing. */
extern void queue_release(Queue *queue);

/* For a caller that goes on to use an open queue in another way. */
extern void queue_check_rights(Oid relid, QueueUse use);

/* Whether the current role may see what its messages hold. */
extern bool queue_may_be_read(const Queue *queue);

extern void queue_require_visible(const Queue *queue);

extern Relation queue_index(Queue *queue, Lane lane);

/*
 * A slot for rows as they lie in the table. It uses the definition's copy of the columns, which
 * needs no pin.
 */
extern TupleTableSlot *queue_row_slot(Queue *queue);

/* A scan of the rows that the snapshot sees with msg_no from `first` to `last`, in order. */
extern IndexScanDesc queue_scan_numbers(Queue *queue, Snapshot snapshot, int64 first, int64 last);
extern void queue_rescan_numbers(IndexScanDesc scan, int64 first, int64 last);

/* Makes the next user of the queue rebuild its state from the table. */
extern void queue_note_outside_write(Oid relid);

#endif
