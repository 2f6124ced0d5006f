/* Locking and deleting one row of a table, by its place. */
#ifndef DBQUEUE_HEAP_ROW_H
#define DBQUEUE_HEAP_ROW_H

#include "access/tableam.h"

/*
 * In both, the row need not be pinned. The caller's snapshot keeps a row that it has seen alive
 * from being pruned.
 */
extern TM_Result heap_row_lock(Relation table, ItemPointerData place, LockTupleMode mode,
							   bool wait);
extern TM_Result heap_row_delete(Relation table, ItemPointerData place, bool wait);

#endif
