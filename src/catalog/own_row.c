#include "core/compat.h"

#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "utils/snapmgr.h"

#include "catalog/extension.h"
#include "catalog/own_row.h"

Datum *
own_row_find(const char *table_name, const char *index_name, RegProcedure equals, Datum value)
{
	Relation table = table_open(extension_own_relation(table_name), AccessShareLock);
	Relation index = index_open(extension_own_relation(index_name), AccessShareLock);
	IndexScanDesc scan = begin_index_scan(table, index, GetActiveSnapshot(), 1);
	TupleTableSlot *row = table_slot_create(table, NULL);
	Datum *values = NULL;
	ScanKeyData key;

	ScanKeyEntryInitialize(&key, 0, 1, BTEqualStrategyNumber, InvalidOid, index->rd_indcollation[0],
						   equals, value);
	index_rescan(scan, &key, 1, NULL, 0);
	if (index_getnext_slot(scan, ForwardScanDirection, row))
	{
		TupleDesc columns = RelationGetDescr(table);

		values = palloc(sizeof(Datum) * columns->natts);
		heap_deform_tuple(toast_flatten_tuple(ExecFetchSlotHeapTuple(row, false, NULL), columns),
						  columns, values, palloc(columns->natts));
	}
	ExecDropSingleTupleTableSlot(row);
	index_endscan(scan);
	index_close(index, AccessShareLock);
	table_close(table, AccessShareLock);
	return values;
}
