/* Reading the entries of the key lane, with jumps. It works without the directory. */
#ifndef DBQUEUE_KEY_SCAN_H
#define DBQUEUE_KEY_SCAN_H

#include "message/key.h"
#include "queue/lane/lane.h"
#include "queue/lane/sections.h"
#include "queue/store/queue.h"
#include "queue/table/row_status.h"

typedef struct KeyScan
{
	Queue *queue;
	IndexScanDesc index_scan;
	TupleTableSlot *row;
	bool is_started;
	bool has_entry;
	LaneKey key;   /* of that entry */
	LaneKey until; /* where the present descent ends */
	StoredLaneKey bounds[2];

	/*
	 * An index compares all of a page's entries that are within a scan's bounds, before it returns
	 * the first. So a caller that expects long keys, and wants only their first rows, sets this: a
	 * seek then reads to the end of its section, and at first only this many numbers of the last.
	 * The scan also sets it by itself, once it has met a long key.
	 */
	int64 window;
} KeyScan;

extern void key_scan_open(KeyScan *scan, Queue *queue);
extern void key_scan_close(KeyScan *scan);

/* Makes the next seek read the index afresh. Call it before going to another key, or back. */
static inline void
key_scan_restart(KeyScan *scan)
{
	scan->is_started = false;
}

/*
 * The index passes over the entries that it knows to be dead, page after page, so a step out of one
 * section could cross all that a key has ever had. A caller whose floors lead past them has them
 * shown instead, and jumps.
 */
static inline void
key_scan_show_dead(KeyScan *scan, bool show)
{
	scan->index_scan->ignore_killed_tuples = !show;
}

/*
 * Both return false if the key has no further entry or, with a window, the section. The seek goes
 * to the first from `from` on.
 */
extern bool key_scan_seek(KeyScan *scan, LaneKey from);
extern bool key_scan_next(KeyScan *scan);

/* Of the entry under the scan. Unless the row is gone, scan->row then holds it. */
extern RowStatus key_scan_status(KeyScan *scan, Snapshot snapshot);

/* The lowest hash from this one on that has an entry, dead or not; or KEY_HASH_END. */
extern KeyHash key_scan_first_key(KeyScan *scan, KeyHash from);

/* Likewise, but it may go on with what it has read before, if that was below `from`. */
extern KeyHash key_scan_next_key(KeyScan *scan, KeyHash from);

#endif
