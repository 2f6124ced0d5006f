#include "core/compat.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "queue/table/heap_row.h"

TM_Result
heap_row_lock(Relation table, ItemPointerData place, LockTupleMode mode, bool wait)
{
	HeapTupleData row = {.t_self = place};
	TM_FailureData failure;
	Buffer buffer;
	TM_Result result =
		heap_lock_tuple(table, &row, GetCurrentCommandId(true), mode,
						wait ? LockWaitBlock : LockWaitSkip, false, &buffer, &failure);

	ReleaseBuffer(buffer);
	return result;
}

static TM_Result
try_delete(Relation table, ItemPointerData place, bool wait)
{
	TM_FailureData failure;

	return table_tuple_delete(table, &place, GetCurrentCommandId(true), SnapshotAny,
							  InvalidSnapshot, wait, &failure, false);
}

TM_Result
heap_row_delete(Relation table, ItemPointerData place, bool wait)
{
	TM_Result result = try_delete(table, place, wait);

	/* A delete that may not wait gives up at any row lock, even this transaction's own. */
	if (result == TM_BeingModified &&
		(result = heap_row_lock(table, place, LockTupleExclusive, false)) == TM_Ok)
		result = try_delete(table, place, true);
	return result;
}
