#include "core/compat.h"

#include "access/genam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/header.h"
#include "catalog/lane_index.h"

static const char *const lane_suffixes[LANE_COUNT] = {
	[LANE_NUMBER] = "$no",		 [LANE_PRIORITY] = "$priority", [LANE_DUE] = "$due",
	[LANE_SUBJECT] = "$subject", [LANE_SWEEP] = "$sweep",		[LANE_ID] = "$id",
	[LANE_LEASED] = "$leased",	 [LANE_BY_KEY] = "$key",
};

/* The engine forms index entries itself, so their types and order must be as it expects. */
static bool
index_fits(const LaneSpec *spec, Lane lane, Relation index)
{
	Oid types[3] = {lane == LANE_NUMBER || lane == LANE_ID ? INT8OID : BYTEAOID};
	int count = 1;

	if (lane == LANE_ID && spec->by_priority)
		types[count++] = INT4OID;
	if (lane == LANE_ID)
		types[count++] = INT8OID;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		index->rd_index->indisunique != (lane == LANE_NUMBER) ||
		index->rd_index->indnatts != count || index->rd_index->indnkeyatts != count)
		return false;
	for (int i = 0; i < count; i++)
	{
		bool is_descending = (index->rd_indoption[i] & INDOPTION_DESC) != 0;

		if (TupleDescAttr(RelationGetDescr(index), i)->atttypid != types[i] ||
			index->rd_opfamily[i] !=
				(types[i] == BYTEAOID ? BYTEA_BTREE_FAM_OID : INTEGER_BTREE_FAM_OID) ||
			is_descending != (types[i] == INT4OID))
			return false;
	}
	return true;
}

/* Writes down an expression's functions, operators, columns and constants, from left to right. */
static bool
spell(Node *node, StringInfo words)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		appendStringInfo(words, " $%d", ((Var *) node)->varattno);
	else if (IsA(node, Const) && ((Const *) node)->consttype == TEXTOID &&
			 !((Const *) node)->constisnull)
		appendStringInfo(words, " '%s'", TextDatumGetCString(((Const *) node)->constvalue));
	else if (IsA(node, Const))
		appendStringInfoString(words, ((Const *) node)->constisnull		  ? " null"
									  : ((Const *) node)->constvalue == 0 ? " 0"
																		  : " other");
	else if (IsA(node, FuncExpr))
		appendStringInfo(words, " %s.%s",
						 get_namespace_name(get_func_namespace(((FuncExpr *) node)->funcid)),
						 get_func_name(((FuncExpr *) node)->funcid));
	else if (IsA(node, OpExpr))
		appendStringInfo(words, " %s", get_opname(((OpExpr *) node)->opno));
	else if (IsA(node, NullTest))
		appendStringInfoString(words,
							   ((NullTest *) node)->nulltesttype == IS_NULL ? " lacks" : " has");
	else if (IsA(node, BoolExpr) && ((BoolExpr *) node)->boolop == OR_EXPR)
		appendStringInfoString(words, " or");
	else if (!IsA(node, List))
		appendStringInfoString(words, " other");
	return expression_tree_walker(node, spell, words);
}

/* As stored, since the relation cache would evaluate the constant parts of a user's expression. */
static void
spell_stored(Relation index, AttrNumber attribute, StringInfo words)
{
	bool isnull;
	Datum tree = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, attribute, &isnull);

	if (!isnull)
		(void) spell(stringToNode(TextDatumGetCString(tree)), words);
}

/* What dbqueue._index_queue() makes, as spell() writes it. Columns count from 1. */
static char *
spelling_of(const LaneSpec *spec, Lane lane)
{
	int number = MSG_NO + 1;
	int subject = MSG_SUBJECT + 1;
	int due = MSG_DUE + 1;
	int expires = MSG_EXPIRES + 1;
	int lease = spec->lease_column + 1;
	const KeySource *key = &spec->limits->key;
	char *priority = spec->by_priority ? psprintf("$%d", MSG_PRIORITY + 1) : "0";

	switch (lane)
	{
		case LANE_NUMBER:
			return psprintf(" $%d", number);
		case LANE_PRIORITY:
			return psprintf(" dbqueue._lane_key null %s null $%d lacks $%d", priority, number, due);
		case LANE_DUE:
			return psprintf(" dbqueue._lane_key null %s $%d $%d has $%d", priority, due, number,
							due);
		case LANE_SUBJECT:
			return psprintf(" dbqueue._lane_key $%d %s $%d $%d has $%d", subject, priority, due,
							number, subject);
		case LANE_SWEEP:
			return psprintf(" dbqueue._sweep_key $%d $%d $%d $%d or has $%d < $%d 0", due, expires,
							lease, number, expires, lease);
		case LANE_LEASED:
			return psprintf(" dbqueue._lane_key null 0 $%d $%d <> $%d 0", due, number, lease);
		case LANE_BY_KEY:
			return psprintf(" dbqueue._key_entry %s '%s' $%d $%d $%d $%d",
							key->column == NO_KEY_COLUMN ? "'queue'"
														 : psprintf("$%d", key->column + 1),
							key->path, due, MSG_ATTEMPTS + 1, lease, number);
		case LANE_ID:
			return spec->by_priority ? psprintf(" $%d %s $%d", MSG_ID + 1, priority, number)
									 : psprintf(" $%d $%d", MSG_ID + 1, number);
	}
	pg_unreachable();
}

/* With other keys or another condition, an index would strand messages once it is rebuilt. */
static bool
has_keys_of_lane(const LaneSpec *spec, Lane lane, Relation index)
{
	StringInfoData words;

	initStringInfo(&words);
	for (int i = 0; i < index->rd_index->indnatts; i++)
	{
		if (index->rd_index->indkey.values[i] != InvalidAttrNumber)
			appendStringInfo(&words, " $%d", index->rd_index->indkey.values[i]);
	}
	spell_stored(index, Anum_pg_index_indexprs, &words);
	spell_stored(index, Anum_pg_index_indpred, &words);
	return strcmp(words.data, spelling_of(spec, lane)) == 0;
}

static bool
needs_lane(const LaneSpec *spec, Lane lane)
{
	if (lane == LANE_PRIORITY)
		return spec->by_priority;
	if (lane == LANE_LEASED)
		return spec->limits->concurrency > 0;
	if (lane == LANE_BY_KEY)
		return limits_have_key(spec->limits);
	return lane == LANE_NUMBER || !spec->is_source;
}

const char *
lane_index_map(Relation table, const LaneSpec *spec, Oid lanes[LANE_COUNT], bool *has_other_indexes)
{
	List *indexes = RelationGetIndexList(table);
	ListCell *cell;
	int lane_count = 0;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		const char *suffix = strrchr(RelationGetRelationName(index), '$');

		for (Lane lane = 0; suffix != NULL && lane < LANE_COUNT; lane++)
		{
			if (needs_lane(spec, lane) && strcmp(suffix, lane_suffixes[lane]) == 0 &&
				index_fits(spec, lane, index) && has_keys_of_lane(spec, lane, index))
				lanes[lane] = RelationGetRelid(index);
		}
		index_close(index, AccessShareLock);
	}

	for (Lane lane = 0; lane < LANE_COUNT; lane++)
	{
		if (OidIsValid(lanes[lane]))
			lane_count++;
		else if (needs_lane(spec, lane))
			return psprintf("Its index \"%s%s\" is missing.", RelationGetRelationName(table),
							lane_suffixes[lane]);
	}
	*has_other_indexes = list_length(indexes) > lane_count;
	return NULL;
}
