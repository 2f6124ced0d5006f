/* Building and running the two statements of a poll; see poll_query.h. */
#include "core/compat.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "rewrite/rewriteDefine.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "json/json.h"
#include "service/poller/poll_query.h"

#define EQUALS " OPERATOR(pg_catalog.=) "
#define MAX_KEY_BYTES 100

/* The literal has no type, so it is read as the column's. */
static char *
unread_condition(Jsonb *options)
{
	char *column = json_get_text(options, "status_column");
	char *value = json_get_text(options, "unread_value");

	if (column == NULL)
		return "true";
	if (value == NULL)
		return psprintf("t.%s IS NULL", quote_identifier(column));
	return psprintf("t.%s" EQUALS "%s", quote_identifier(column), quote_literal_cstr(value));
}

static char *
order_clause(Jsonb *options)
{
	List *keys = json_get_texts(options, "order_by");
	StringInfoData clause;
	ListCell *cell;

	initStringInfo(&clause);
	foreach(cell, keys)
	{
		/* Each key is stored as a column's name, a space and a direction. */
		char *key = lfirst(cell);
		char *direction = strrchr(key, ' ');

		if (direction == NULL)
			elog(ERROR, "order_by has no direction");
		appendStringInfo(&clause, "%s t.%s %s", clause.len == 0 ? "ORDER BY" : ",",
						 quote_identifier(pnstrdup(key, direction - key)),
						 strcmp(direction, " desc") == 0 ? "DESC" : "ASC");
	}
	return clause.data;
}

static bool
deletes(Jsonb *options)
{
	return strcmp(json_get_text(options, "strategy"), "delete") == 0;
}

/*
 * The statement counts the rows that are now read. The rows are locked, so their ctids still hold,
 * but a trigger may keep one from changing.
 */
static char *
mark_statement(Jsonb *options, const char *table)
{
	const char *rows =
		"t.ctid" EQUALS "ANY ($2) AND (t.tableoid, t.ctid)" EQUALS
		"ANY (SELECT * FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2)))";
	char *change = deletes(options)
					   ? psprintf("DELETE FROM %s t WHERE %s RETURNING false", table, rows)
					   : psprintf("UPDATE %s t SET %s = %s WHERE %s RETURNING %s", table,
								  quote_identifier(json_get_text(options, "status_column")),
								  quote_literal_cstr(json_get_text(options, "read_value")), rows,
								  unread_condition(options));

	return psprintf("WITH marked (is_unread) AS (%s) "
					"SELECT pg_catalog.count(*) FROM marked WHERE is_unread IS NOT TRUE",
					change);
}

static SPIPlanPtr
prepare(const char *statement, int count, Oid *types)
{
	SPIPlanPtr plan = SPI_prepare(statement, count, types);

	if (plan == NULL)
		elog(ERROR, "could not prepare \"%s\"", statement);
	return plan;
}

/*
 * A DO INSTEAD rule could report rows as marked that stay unread, and they would be enqueued for
 * ever.
 */
static void
refuse_diverting_rules(Relation table, CmdType mark)
{
	for (int i = 0; table->rd_rules != NULL && i < table->rd_rules->numLocks; i++)
	{
		const RewriteRule *rule = table->rd_rules->rules[i];

		if (rule->event == mark && rule->isInstead && rule->enabled != RULE_DISABLED)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("table \"%s\" has a DO INSTEAD rule on %s",
						   RelationGetRelationName(table),
						   mark == CMD_DELETE ? "DELETE" : "UPDATE"),
					errdetail("A poller cannot tell whether it has marked a row."),
					errhint("Replace the rule by a trigger, or choose the other strategy."));
	}
}

static List *
table_name(Jsonb *options)
{
	return textToQualifiedNameList(cstring_to_text(json_get_text(options, "source_table")));
}

Relation
poll_query_open_table(Jsonb *options)
{
	return table_openrv(makeRangeVarFromNameList(table_name(options)), RowExclusiveLock);
}

PollQuery
poll_query_prepare(Jsonb *options)
{
	char *table = NameListToQuotedString(table_name(options));
	PollQuery query = {.table = poll_query_open_table(options)};

	refuse_diverting_rules(query.table, deletes(options) ? CMD_DELETE : CMD_UPDATE);
	query.take = prepare(psprintf("SELECT t.tableoid, t.ctid, t.* FROM %s t WHERE %s %s "
								  "LIMIT $1 FOR UPDATE SKIP LOCKED",
								  table, unread_condition(options), order_clause(options)),
						 1, (Oid[]){INT8OID});
	query.mark = prepare(mark_statement(options, table), 2, (Oid[]){OIDARRAYOID, TIDARRAYOID});
	return query;
}

void
poll_query_mark(const PollQuery *query, ArrayBuildState *tables, ArrayBuildState *places)
{
	int count = places->nelems;
	Datum rows[] = {makeArrayResult(tables, CurrentMemoryContext),
					makeArrayResult(places, CurrentMemoryContext)};
	bool isnull;

	if (SPI_execute_plan(query->mark, rows, NULL, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not mark the polled rows");
	if (DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull)) !=
		count)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				errmsg("rows of table \"%s\" are still unread after being marked",
					   RelationGetRelationName(query->table)),
				errdetail("They would be taken again, so none was enqueued."),
				errhint("Look for a trigger that undoes the change, or a read_value that equals "
						"the unread_value."));
	SPI_freetuptable(SPI_tuptable);
}

char *
poll_query_name_row(const PollQuery *query, HeapTuple row, TupleDesc columns)
{
	Bitmapset *key = RelationGetIndexAttrBitmap(query->table, INDEX_ATTR_BITMAP_PRIMARY_KEY);
	StringInfoData names;
	StringInfoData values;

	if (key == NULL)
		return psprintf("(ctid)=(%s)", SPI_getvalue(row, columns, POLL_CTID + 1));

	initStringInfo(&names);
	initStringInfo(&values);
	for (int bit = bms_next_member(key, -1); bit >= 0; bit = bms_next_member(key, bit))
	{
		char *name = get_attname(RelationGetRelid(query->table),
								 (AttrNumber) (bit + FirstLowInvalidHeapAttributeNumber), false);
		char *value = SPI_getvalue(row, columns, SPI_fnumber(columns, name));
		const char *separator = names.len == 0 ? "" : ", ";

		appendStringInfo(&names, "%s%s", separator, name);
		appendStringInfo(&values, "%s%.*s", separator,
						 pg_mbcliplen(value, (int) strlen(value), MAX_KEY_BYTES), value);
	}
	return psprintf("(%s)=(%s)", names.data, values.data);
}
