/*
 * Editing a message that is not in flight: cancelling it, rescheduling it, or letting it absorb a
 * unique call.
 *
 * An editor must not wait for a consumer, whose transaction may be long, and whose message is no
 * longer its to change. It must wait for another editor, since that message is still waiting. The
 * row's own header tells the two apart, also for prepared transactions: a consumer locks a row as
 * for a delete, and an editor only as for an update that keeps the key (row_is_being_edited).
 *
 * Either lock keeps consumers away until the transaction ends.
 */
#ifndef DBQUEUE_EDIT_H
#define DBQUEUE_EDIT_H

#include "message/message.h"
#include "queue/store/queue.h"

/* A scan of the messages with one id that the active snapshot sees. */
typedef struct IdScan
{
	ScanDirection direction; /* forward is the order in which they would be taken */
	IndexScanDesc index_scan;
	TupleTableSlot *row;
} IdScan;

extern IdScan id_scan_begin(Queue *queue, int64 id, int64 lowest_number, ScanDirection direction);

/* The row is taken apart. NULL at the end. */
extern TupleTableSlot *id_scan_next(IdScan *scan);
extern void id_scan_end(IdScan *scan);

typedef enum EditLock
{
	EDIT_LOCKED,
	EDIT_UNAVAILABLE, /* as when another transaction is taking or removing the message */
	EDIT_OUTDATED	  /* the row has changed, so look for it again with a new snapshot */
} EditLock;

extern EditLock edit_lock(Queue *queue, TupleTableSlot *row);

/* The rest are for a row that the caller has locked. */

/* Writes a new version, which keeps the row's msg_no. The message is NULL to change nothing else.
 */
extern void edit_rewrite(Queue *queue, TupleTableSlot *row, Message *message);

/* Removes a row for which the caller will enqueue another, so that other editors wait for that. */
extern void edit_withdraw(Queue *queue, TupleTableSlot *row);

#endif
