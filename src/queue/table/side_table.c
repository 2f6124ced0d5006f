#include "core/compat.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "executor/executor.h"

#include "core/role.h"
#include "queue/table/side_table.h"

SideTable *
side_table_open(Oid relid)
{
	SideTable *side = palloc0(sizeof(SideTable));

	side->memory = CurrentMemoryContext;
	side->table = table_open(relid, RowExclusiveLock);
	return side;
}

static void
prepare(SideTable *side)
{
	MemoryContext caller = MemoryContextSwitchTo(side->memory);

	side->executor = CreateExecutorState();
	MemoryContextSwitchTo(side->executor->es_query_cxt);
	side->target = makeNode(ResultRelInfo);
	InitResultRelInfo(side->target, side->table, 0, NULL, 0);
	ExecOpenIndices(side->target, false);
	side->slot = MakeSingleTupleTableSlot(RelationGetDescr(side->table), &TTSOpsHeapTuple);
	MemoryContextSwitchTo(caller);
}

static void
insert(SideTable *side, const Datum *values, const bool *nulls)
{
	if (side->executor == NULL)
		prepare(side);

	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(side->executor));

	ExecStoreHeapTuple(
		heap_form_tuple(RelationGetDescr(side->table), (Datum *) values, (bool *) nulls),
		side->slot, false);
	simple_table_tuple_insert(side->table, side->slot);

	/* The executor keeps what it prepares in the current context. */
	MemoryContextSwitchTo(side->executor->es_query_cxt);
	if (insert_index_tuples(side->target, side->slot, side->executor, false) != NIL)
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				errmsg("row conflicts with a deferrable constraint of table \"%s\"",
					   RelationGetRelationName(side->table)),
				errdetail("Constraints on this table are never deferred."));
	MemoryContextSwitchTo(caller);
	ExecClearTuple(side->slot);
	ResetPerTupleExprContext(side->executor);
}

void
side_table_insert(SideTable *side, const Datum *values, const bool *nulls)
{
	if (!side->runs_as_owner)
	{
		insert(side, values, nulls);
		return;
	}

	RoleSwitch saved = role_assume(side->table->rd_rel->relowner);

	insert(side, values, nulls);
	role_restore(saved);
}

void
side_table_close(SideTable *side)
{
	if (side->executor != NULL)
	{
		ExecDropSingleTupleTableSlot(side->slot);
		ExecCloseIndices(side->target);
		FreeExecutorState(side->executor);
	}
	table_close(side->table, NoLock);
	pfree(side);
}
