/*
 * What has become of the row behind an index entry. This is judged from the row's own header, so it
 * also shows what open and prepared transactions have done. It is inline, as every scan needs it.
 */
#ifndef DBQUEUE_ROW_STATUS_H
#define DBQUEUE_ROW_STATUS_H

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"

/* The order matters: an entry has the highest status among its versions. */
typedef enum RowStatus
{
	ROW_GONE,
	ROW_MINE,	   /* removed by this transaction */
	ROW_HIDDEN,	   /* the snapshot does not see it, and an open transaction has a hand in it */
	ROW_NEWER,	   /* committed since the snapshot was taken */
	ROW_CONTENDED, /* visible, but another transaction is removing or changing it */
	ROW_VISIBLE
} RowStatus;

static inline RowStatus
row_status_of_version(TupleTableSlot *version, Snapshot snapshot, bool *has_successor)
{
	BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) version;
	HeapTuple row = slot->base.tuple;
	TransactionId dead_after;
	RowStatus status = ROW_GONE;

	LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
	*has_successor = HeapTupleIsHotUpdated(row);

	HTSV_Result liveness = HeapTupleSatisfiesVacuumHorizon(row, slot->buffer, &dead_after);

	if (liveness == HEAPTUPLE_DELETE_IN_PROGRESS &&
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row->t_data)))
		status = ROW_MINE;
	else if (liveness != HEAPTUPLE_DEAD && liveness != HEAPTUPLE_RECENTLY_DEAD)
	{
		if (!HeapTupleSatisfiesVisibility(row, snapshot, slot->buffer))
			status = liveness == HEAPTUPLE_LIVE ? ROW_NEWER : ROW_HIDDEN;
		else
			status = liveness == HEAPTUPLE_DELETE_IN_PROGRESS ? ROW_CONTENDED : ROW_VISIBLE;
	}
	LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	return status;
}

/*
 * For the entry under a scan with SnapshotAny. It stands for a chain of versions, of which at most
 * one is there. Unless the row is gone, the slot then holds it.
 */
static inline RowStatus
row_status_of_entry(IndexScanDesc scan, TupleTableSlot *row, Snapshot snapshot)
{
	RowStatus status = ROW_GONE;
	bool has_successor = true;

	while (status <= ROW_MINE && has_successor && index_fetch_heap(scan, row))
	{
		RowStatus version = row_status_of_version(row, snapshot, &has_successor);

		status = Max(status, version);
	}
	return status;
}

/* Has the current transaction written this version of a row? */
static inline bool
row_is_own(TupleTableSlot *row)
{
	return TransactionIdIsCurrentTransactionId(
		HeapTupleHeaderGetXmin(((BufferHeapTupleTableSlot *) row)->base.tuple->t_data));
}

/*
 * For a row that another transaction has locked or changed: is that an editor, which will leave the
 * message waiting, and not a consumer? See queue/job/edit.h. `editor` is invalid if there are
 * several.
 */
static inline bool
row_find_editor(TupleTableSlot *row, TransactionId *editor)
{
	BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) row;
	HeapTupleHeader header = slot->base.tuple->t_data;

	LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
	bool keeps_key = (header->t_infomask2 & HEAP_KEYS_UPDATED) == 0;

	*editor = header->t_infomask & HEAP_XMAX_IS_MULTI ? InvalidTransactionId
													  : HeapTupleHeaderGetRawXmax(header);
	LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	return keeps_key;
}

static inline bool
row_is_being_edited(TupleTableSlot *row)
{
	return row_find_editor(row, &(TransactionId){0});
}

/* Is this version the result of an update, and not the one that was first written? */
static inline bool
row_is_new_version(HeapTuple row)
{
	return (row->t_data->t_infomask & HEAP_UPDATED) != 0;
}

#endif
