#include "core/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/rel.h"

#include "catalog/cache.h"
#include "core/locks.h"
#include "queue/history/history_table.h"

static Oid
type_of(int column)
{
	if (column < MESSAGE_COLUMNS)
		return message_columns[column].type;
	if (column == HISTORY_FINISHED_AT)
		return TIMESTAMPTZOID;
	return column == HISTORY_RESULT ? JSONBOID : TEXTOID;
}

static bool
has_its_columns(TupleDesc columns)
{
	bool matches = columns->natts == HISTORY_COLUMNS;

	for (int i = 0; matches && i < HISTORY_COLUMNS; i++)
		matches = TupleDescAttr(columns, i)->atttypid == type_of(i);
	return matches;
}

/* Is it a whole B-tree, in the usual order, on just these columns? */
static bool
is_index_on(Relation index, const int *columns, int count)
{
	bool matches = index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
				   index->rd_index->indnatts == count && index->rd_index->indnkeyatts == count &&
				   heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL);

	for (int i = 0; matches && i < count; i++)
		matches = index->rd_index->indkey.values[i] == columns[i] + 1 &&
				  index->rd_indoption[i] == 0 && index->rd_opcintype[i] == type_of(columns[i]);
	return matches;
}

static void
find_indexes(HistoryTable *history, Relation table)
{
	List *indexes = RelationGetIndexList(table);
	ListCell *cell;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (is_index_on(index, (int[]){HISTORY_FINISHED_AT}, 1))
			history->by_time = RelationGetRelid(index);
		else if (is_index_on(index, (int[]){MSG_ID, HISTORY_FINISHED_AT}, 2))
			history->by_id = RelationGetRelid(index);
		index_close(index, AccessShareLock);
	}
	history->has_other_indexes = list_length(indexes) > 2;
}

static const char *
read_definition(HistoryTable *history, Relation table)
{
	if (table->rd_rel->relkind != RELKIND_RELATION || table->rd_rel->relam != HEAP_TABLE_AM_OID ||
		table->rd_rel->relpersistence == RELPERSISTENCE_TEMP ||
		!has_its_columns(RelationGetDescr(table)))
		return "Its history table has been altered.";
	find_indexes(history, table);
	if (!OidIsValid(history->by_time) || !OidIsValid(history->by_id))
		return "Its history table lacks an index.";
	return NULL;
}

static void *
build_history_table(Oid relid)
{
	HistoryTable *history = palloc0(sizeof(HistoryTable));
	Relation table = relation_open(relid, NoLock);

	history->defect = read_definition(history, table);
	relation_close(table, NoLock);
	return history;
}

const HistoryTable *
history_table_lookup(Oid relid)
{
	Assert(lock_is_held_on_table(relid, AccessShareLock));
	return cache_lookup(relid, build_history_table);
}

PG_FUNCTION_INFO_V1(dbqueue_history_indexes);

/* (table) -> whether it has each of the two indexes */
Datum
dbqueue_history_indexes(PG_FUNCTION_ARGS)
{
	Relation table = relation_open(PG_GETARG_OID(0), AccessShareLock);
	HistoryTable history = {0};
	TupleDesc columns;

	find_indexes(&history, table);
	relation_close(table, AccessShareLock);
	(void) get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns),
											 (Datum[]){BoolGetDatum(OidIsValid(history.by_time)),
													   BoolGetDatum(OidIsValid(history.by_id))},
											 (bool[]){false, false}));
}
