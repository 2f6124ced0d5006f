/*
 * Reads a column list such as 'name text not null, price numeric(8,2)' with PostgreSQL's own
 * grammar. Only what it returns, never the text itself, goes into a later command.
 */
#include "core/compat.h"

#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "nodes/parsenodes.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "catalog/header.h"
#include "catalog/message_type.h"
#include "core/arguments.h"

#define MAX_LIST_BYTES 32768
#define LIST_PREFIX "CREATE TABLE t ("
#define LIST_HINT "Write columns as 'name text not null, price numeric(8,2)'."

static void
refuse_list(const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid column list"),
			errdetail_internal("%s", reason), errhint(LIST_HINT));
}

static void
refuse_column(const ColumnDef *column, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid column \"%s\"", column->colname), errdetail_internal("%s", reason),
			errhint(LIST_HINT));
}

static List *
parse_statements(const char *list)
{
	MemoryContext caller = CurrentMemoryContext;
	List *volatile statements = NIL;

	PG_TRY();
	{
		/* The last element shows that the list did not close the parenthesis itself. */
		statements = raw_parser(psprintf(LIST_PREFIX "%s\n, LIKE t)", list), RAW_PARSE_DEFAULT);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);

		ErrorData *error = CopyErrorData();

		if (error->sqlerrcode != ERRCODE_SYNTAX_ERROR)
			PG_RE_THROW();
		FlushErrorState();
		if (Max(error->cursorpos, error->internalpos) >
			(int) strlen(LIST_PREFIX) + pg_mbstrlen(list))
			refuse_list("It is incomplete.");
		refuse_list(psprintf("The parser says: %s.", error->message));
	}
	PG_END_TRY();
	return statements;
}

static List *
parse_columns(const char *list)
{
	if (strlen(list) > MAX_LIST_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("column list is too long"),
				errhint("A column list may have up to %d bytes.", MAX_LIST_BYTES));

	List *statements = parse_statements(list);
	Node *statement = linitial_node(RawStmt, statements)->stmt;

	if (list_length(statements) != 1 || !IsA(statement, CreateStmt))
		refuse_list("It holds more than columns.");

	List *columns = castNode(CreateStmt, statement)->tableElts;

	if (columns == NIL || !IsA(llast(columns), TableLikeClause))
		refuse_list("It holds more than columns.");
	columns = list_delete_last(columns);
	if (list_length(columns) > MAX_FIELDS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a message type can have at most %d columns", MAX_FIELDS),
				errhint("Group some of them in a jsonb column."));
	return columns;
}

static void
check_name(const ColumnDef *column, List *earlier_names)
{
	static const char *const system_columns[] = {"ctid", "xmin", "xmax",
												 "cmin", "cmax", "tableoid"};
	ListCell *cell;

	if (pg_strncasecmp(column->colname, HEADER_PREFIX, strlen(HEADER_PREFIX)) == 0)
		refuse_column(column, "Names that start with \"" HEADER_PREFIX "\" belong to the header.");
	for (size_t i = 0; i < lengthof(system_columns); i++)
	{
		if (strcmp(column->colname, system_columns[i]) == 0)
			refuse_column(column, "Every table has a system column of that name.");
	}
	foreach(cell, earlier_names)
	{
		if (strcmp(column->colname, lfirst(cell)) == 0)
			refuse_column(column, "It is listed twice.");
	}
}

static bool
is_required(const ColumnDef *column)
{
	ListCell *cell;
	bool not_null = false;

	if (column->collClause != NULL || column->compression != NULL || column->fdwoptions != NIL ||
		column->typeName->setof)
		refuse_column(column, "A column has only a name, a type and perhaps NOT NULL.");
	foreach(cell, column->constraints)
	{
		ConstrType kind = lfirst_node(Constraint, cell)->contype;

		if (kind != CONSTR_NOTNULL && kind != CONSTR_NULL)
			refuse_column(column, "NOT NULL is the only constraint that a column can have.");
		if (list_length(column->constraints) > 1)
			refuse_column(column, "It says more than once whether it may be null.");
		not_null = kind == CONSTR_NOTNULL;
	}
	return not_null;
}

static char *
canonical_type(const ColumnDef *column)
{
	int32 typmod;
	Type found = LookupTypeName(NULL, column->typeName, &typmod, true);

	if (found == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("there is no built-in type \"%s\" for column \"%s\"",
					   TypeNameToString(column->typeName), column->colname),
				errhint("Use a built-in type, or an array of one."));

	Oid type = typeTypeId(found);
	const char *objection = message_type_objection(type);

	ReleaseSysCache(found);
	if (objection != NULL)
		refuse_column(column, objection);
	return format_type_with_typemod(type, typmod);
}

PG_FUNCTION_INFO_V1(dbqueue_parse_columns);

Datum
dbqueue_parse_columns(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *columns = parse_columns(argument_required_text(fcinfo, 0, "column list"));
	List *names = NIL;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, columns)
	{
		if (!IsA(lfirst(cell), ColumnDef))
			refuse_list("It holds more than columns.");

		ColumnDef *column = lfirst(cell);

		check_name(column, names);
		names = lappend(names, column->colname);

		Datum values[] = {CStringGetTextDatum(column->colname),
						  CStringGetTextDatum(canonical_type(column)),
						  BoolGetDatum(is_required(column))};
		bool nulls[lengthof(values)] = {false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
