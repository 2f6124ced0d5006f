#include "core/compat.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "queue/table/pages.h"

static void
visit_page(Relation table, BlockNumber block, BufferAccessStrategy strategy, RowVisitor visit,
		   void *argument)
{
	Buffer buffer = ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
	Page page = BufferGetPage(buffer);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);

		if (!ItemIdIsNormal(item))
			continue;

		HeapTupleData row = {.t_len = ItemIdGetLength(item),
							 .t_tableOid = RelationGetRelid(table),
							 .t_data = (HeapTupleHeader) PageGetItem(page, item)};

		ItemPointerSet(&row.t_self, block, offset);
		visit(&row, buffer, argument);
	}
	UnlockReleaseBuffer(buffer);
}

void
pages_visit(Relation table, BlockNumber pages, BlockNumber wanted, RowVisitor visit, void *argument)
{
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);

	for (uint64 i = 0; i < wanted; i++)
	{
		CHECK_FOR_INTERRUPTS();
		visit_page(table, (BlockNumber) ((i * pages + pages / 2) / wanted), strategy, visit,
				   argument);
	}
	FreeAccessStrategy(strategy);
}
