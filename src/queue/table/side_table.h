/*
 * Adding rows to a table that the engine keeps beside its queues: a history, or the unique keys.
 * As in a queue, every index is kept up, and no trigger fires.
 */
#ifndef DBQUEUE_SIDE_TABLE_H
#define DBQUEUE_SIDE_TABLE_H

#include "nodes/execnodes.h"
#include "utils/rel.h"

typedef struct SideTable
{
	MemoryContext memory; /* where it was opened */
	Relation table;
	bool runs_as_owner; /* it may have an index that calls its owner's code */

	/* Prepared at the first insert. */
	EState *executor;
	ResultRelInfo *target;
	TupleTableSlot *slot;
} SideTable;

/* Locks the table for writing, until the transaction ends. */
extern SideTable *side_table_open(Oid relid);

extern void side_table_insert(SideTable *side, const Datum *values, const bool *nulls);

extern void side_table_close(SideTable *side);

#endif
