/* Binding, showing and evaluating a capture's condition; see capture_condition.h. */
#include "core/compat.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "catalog/extension.h"
#include "core/role.h"
#include "core/settings.h"
#include "service/adapter/capture_condition.h"

/* The text of an expression may change when it is read again, but stops doing so at once. */
#define MAX_REREADINGS 4

struct Condition
{
	ExprState *expression;
	ExprContext *context;
};

static void
set_for_now(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
							 false);
}

/* The settings that would give the text of a condition another meaning in another session. */
static void
fix_syntax(void)
{
	set_for_now("standard_conforming_strings", "on");
	set_for_now("transform_null_equals", "off");
	set_for_now("array_nulls", "on");
}

/* Ends with settings_end_portable(). */
static int
begin_normal_form(void)
{
	int level = settings_begin_portable();

	fix_syntax();
	set_for_now("search_path", "pg_catalog, pg_temp");
	set_for_now("quote_all_identifiers", "off");
	set_for_now("timezone", "UTC0");
	return level;
}

static char *
deparse(Relation table, Node *expression)
{
	List *context = deparse_context_for(RelationGetRelationName(table), RelationGetRelid(table));

	return deparse_expression(expression, context, false, true);
}

char *
condition_text(Relation table, Node *expression)
{
	int level = begin_normal_form();
	char *text = deparse(table, expression);

	settings_end_portable(level);
	return text;
}

/* Only a select list can have a bare "*", and the analysis of an expression does not expect one. */
static bool
is_one_expression(const ResTarget *target)
{
	return target->name == NULL && !(IsA(target->val, ColumnRef) &&
									 IsA(linitial(((ColumnRef *) target->val)->fields), A_Star));
}

/* The grammar takes all that may follow SELECT, of which only one bare expression will do. */
static Node *
parse_expression(const char *text)
{
	RawStmt *statement = linitial(raw_parser(text, RAW_PARSE_PLPGSQL_EXPR));
	SelectStmt *select = castNode(SelectStmt, statement->stmt);
	SelectStmt *bare = makeNode(SelectStmt);

	bare->targetList = select->targetList;
	if (list_length(select->targetList) != 1 || !equal(select, bare) ||
		!is_one_expression(linitial(select->targetList)))
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("a condition must be one expression, with nothing after it"),
				errhint("Write it as in a CHECK constraint, such as: amount > 100"));
	return linitial_node(ResTarget, select->targetList)->val;
}

/*
 * A search passes over a schema that the role may not use, without a word. A column would then be
 * compared by another type's operators, as one of type citext would by those of text.
 */
static void
require_usable_type(Oid type)
{
	Oid element = get_base_element_type(type);
	HeapTuple row = SearchSysCache1(
		TYPEOID, ObjectIdGetDatum(getBaseType(OidIsValid(element) ? element : type)));
	Oid schema = ((Form_pg_type) GETSTRUCT(row))->typnamespace;

	ReleaseSysCache(row);
	if (schema_aclcheck(schema, GetUserId(), ACL_USAGE) != ACLCHECK_OK)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg(
				"role \"%s\" may not use schema \"%s\", which has the type of a column in the condition",
				GetUserNameFromId(GetUserId(), false), get_namespace_name(schema)),
			errhint("Grant it USAGE on that schema."));
}

static void
require_stored_columns(Relation table, Node *expression)
{
	Bitmapset *used = NULL;

	pull_varattnos(expression, 1, &used);
	for (int bit = bms_next_member(used, -1); bit >= 0; bit = bms_next_member(used, bit))
	{
		int number = bit + FirstLowInvalidHeapAttributeNumber;
		Form_pg_attribute column =
			number > 0 ? TupleDescAttr(RelationGetDescr(table), number - 1) : NULL;

		if (column == NULL ||
			(column->attgenerated != '\0' && column->attgenerated != ATTRIBUTE_GENERATED_STORED))
			ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
					errmsg("a condition cannot use the whole row, a system column or a virtual "
						   "column"),
					errhint("Name the stored columns that it is about."));
		require_usable_type(column->atttypid);
	}
}

/* The search_path with "$user" filled in, so that it means the same to another role. */
static char *
resolved_search_path(void)
{
	List *schemas = fetch_search_path(false);
	StringInfoData path;
	ListCell *cell;

	initStringInfo(&path);
	foreach(cell, schemas)
	{
		const char *name = get_namespace_name_or_temp(lfirst_oid(cell));

		if (name != NULL)
			appendStringInfo(&path, "%s%s", path.len == 0 ? "" : ", ", quote_identifier(name));
	}
	return path.data;
}

/*
 * Reading a constant may run a domain's checks, which must not get an administrator's rights. A
 * caller who lacks the owner's rights must not gain them either.
 */
static RoleSwitch
assume_author(Relation table)
{
	char *search_path = resolved_search_path();
	bool may_be_owner = relation_ownercheck(RelationGetRelid(table), GetUserId());
	RoleSwitch saved = role_assume(may_be_owner ? table->rd_rel->relowner : GetUserId());

	set_for_now("search_path", search_path);
	return saved;
}

static Node *
bind_to_table(Relation table, const char *text)
{
	RoleSwitch saved = assume_author(table);
	ParseState *state = make_parsestate(NULL);

	addNSItemToQuery(
		state, addRangeTableEntryForRelation(state, table, AccessShareLock, NULL, false, true),
		false, true, true);

	Node *expression = transformExpr(state, parse_expression(text), EXPR_KIND_CHECK_CONSTRAINT);

	expression = coerce_to_boolean(state, expression, "condition");
	assign_expr_collations(state, expression);
	free_parsestate(state);
	require_stored_columns(table, expression);
	role_restore(saved);
	return expression;
}

/* A position in the condition would be taken for one in the client's statement. */
static void
name_condition_in_error(void *capture)
{
	(void) errposition(0);
	errcontext("condition of capture \"%s\"", (char *) capture);
}

static char *
normal_form(Relation table, const char *given)
{
	int level = NewGUCNestLevel();

	fix_syntax();

	Node *expression = bind_to_table(table, given);

	AtEOXact_GUC(true, level);
	level = begin_normal_form();

	char *text = deparse(table, expression);

	for (int i = 0; i < MAX_REREADINGS; i++)
	{
		char *earlier = text;

		text = deparse(table, bind_to_table(table, earlier));
		if (strcmp(text, earlier) == 0)
			break;
	}
	settings_end_portable(level);
	return text;
}

PG_FUNCTION_INFO_V1(dbqueue_normal_condition);

/*
 * (capture, table, condition) -> its one spelling, with its names looked up in the search_path. It
 * runs none of the condition, and keeps no lock.
 */
Datum
dbqueue_normal_condition(PG_FUNCTION_ARGS)
{
	ErrorContextCallback context = {error_context_stack, name_condition_in_error,
									text_to_cstring(PG_GETARG_TEXT_PP(0))};
	Relation table = try_relation_open(PG_GETARG_OID(1), AccessShareLock);

	if (table == NULL)
		PG_RETURN_NULL();
	error_context_stack = &context;

	char *normal = normal_form(table, text_to_cstring(PG_GETARG_TEXT_PP(2)));

	error_context_stack = context.previous;
	relation_close(table, AccessShareLock);
	PG_RETURN_TEXT_P(cstring_to_text(normal));
}

/* Planning fills in default arguments, and starting the expression checks the right to call it. */
static void
check_as_owner(Relation table, Node *expression)
{
	RoleSwitch saved = role_assume(table->rd_rel->relowner);
	Expr *planned = expression_planner(copyObject((Expr *) expression));

	if (contain_mutable_functions((Node *) planned))
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("functions in a condition must be marked IMMUTABLE"),
				errdetail("A row could otherwise enter or leave it without being changed."),
				errhint("Use only the row's columns and constants, and not the time, a setting or "
						"another table."));
	(void) ExecInitExpr(planned, NULL);
	role_restore(saved);
}

/* CASE WHEN false THEN expression END */
static Node *
never_evaluated(Node *expression)
{
	CaseExpr *clause = makeNode(CaseExpr);
	CaseWhen *branch = makeNode(CaseWhen);

	branch->expr = (Expr *) makeBoolConst(false, false);
	branch->result = (Expr *) expression;
	clause->casetype = BOOLOID;
	clause->args = list_make1(branch);
	clause->defresult = (Expr *) makeBoolConst(false, true);
	return (Node *) clause;
}

/*
 * CREATE OR REPLACE TRIGGER, with a clause that is already bound. The command itself would read the
 * constants again, as the caller. The table is the clause's first relation, which stands for OLD.
 */
static void
create_keeper(Relation table, char *name, char *capture, Node *clause)
{
	Oid relid = RelationGetRelid(table);
	CreateTrigStmt *command = makeNode(CreateTrigStmt);

	command->replace = true;
	command->trigname = name;
	command->relation = makeRangeVar(get_namespace_name(RelationGetNamespace(table)),
									 pstrdup(RelationGetRelationName(table)), -1);
	command->funcname = list_make2(makeString(CATALOG_SCHEMA), makeString("_keep_condition"));
	command->args = list_make1(makeString(capture));
	command->row = true;
	command->timing = TRIGGER_TYPE_AFTER;
	command->events = TRIGGER_TYPE_DELETE;

	ObjectAddress keeper = CreateTrigger(command, NULL, relid, InvalidOid, InvalidOid, InvalidOid,
										 InvalidOid, InvalidOid, clause, false, false);

	recordDependencyOnSingleRelExpr(&keeper, clause, relid, DEPENDENCY_NORMAL, DEPENDENCY_NORMAL,
									false);
}

PG_FUNCTION_INFO_V1(dbqueue_store_condition);

/* (capture, table, normal condition, name of the trigger that keeps it). For the table's owner. */
Datum
dbqueue_store_condition(PG_FUNCTION_ARGS)
{
	char *capture = text_to_cstring(PG_GETARG_TEXT_PP(0));
	ErrorContextCallback context = {error_context_stack, name_condition_in_error, capture};
	Relation table = relation_open(PG_GETARG_OID(1), AccessShareLock);

	if (!relation_ownercheck(RelationGetRelid(table), GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, RelationGetRelationName(table));
	PreventCommandIfReadOnly("CREATE TRIGGER");
	error_context_stack = &context;

	int level = begin_normal_form();
	Node *expression = bind_to_table(table, text_to_cstring(PG_GETARG_TEXT_PP(2)));

	check_as_owner(table, expression);
	settings_end_portable(level);
	error_context_stack = context.previous;
	create_keeper(table, NameStr(*PG_GETARG_NAME(3)), capture, never_evaluated(expression));
	relation_close(table, NoLock);
	PG_RETURN_VOID();
}

/* A partition's owner can add triggers to it, which must not run as the captured table's owner. */
static bool
comes_from(Oid captured_table, Relation table, const Trigger *trigger)
{
	Oid origin = RelationGetRelid(table);

	if (trigger->tgisclone)
		(void) capture_trigger_root(trigger->tgoid, &origin);
	return origin == captured_table;
}

static Node *
find_in_triggers(Relation table, Oid captured_table, const char *capture)
{
	const TriggerDesc *triggers = CopyTriggerDesc(table->trigdesc);

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgqual == NULL || !TRIGGER_FOR_DELETE(trigger->tgtype) ||
			!capture_trigger_calls(trigger, "_keep_condition") ||
			strcmp(trigger->tgargs[0], capture) != 0 || !comes_from(captured_table, table, trigger))
			continue;

		Node *clause = stringToNode(trigger->tgqual);

		if (IsA(clause, CaseExpr))
			return (Node *) linitial_node(CaseWhen, ((CaseExpr *) clause)->args)->result;
	}
	return NULL;
}

Node *
condition_find(Relation table, const char *capture)
{
	return find_in_triggers(table, RelationGetRelid(table), capture);
}

PG_FUNCTION_INFO_V1(dbqueue_condition_of);

/* (capture, table) -> the text of its condition, or NULL */
Datum
dbqueue_condition_of(PG_FUNCTION_ARGS)
{
	Relation table = try_relation_open(PG_GETARG_OID(1), AccessShareLock);

	if (table == NULL)
		PG_RETURN_NULL();

	Node *expression = condition_find(table, text_to_cstring(PG_GETARG_TEXT_PP(0)));
	char *text = expression == NULL ? NULL : condition_text(table, expression);

	relation_close(table, AccessShareLock);
	if (text == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(text));
}

PG_FUNCTION_INFO_V1(dbqueue_keep_condition);

/* The function of the trigger that keeps a condition. It has nothing to do. */
Datum
dbqueue_keep_condition(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function must be called as a trigger"));
	return PointerGetDatum(NULL);
}

Condition *
condition_compile(Relation table, const Capture *capture)
{
	Node *expression = find_in_triggers(table, capture->table, capture->name);
	Condition *condition = palloc(sizeof(Condition));

	/* To send every row could leak some, and to send none would lose them. */
	if (expression == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("capture \"%s\" has lost its condition", capture->name),
				errhint("Give it the condition again, or NULL, with dbqueue.set_option()."));
	condition->expression = ExecInitExpr(expression_planner((Expr *) expression), NULL);
	condition->context = CreateStandaloneExprContext();
	return condition;
}

bool
condition_holds(Condition *condition, TupleTableSlot *row)
{
	bool isnull;

	condition->context->ecxt_scantuple = row;

	Datum result = ExecEvalExprSwitchContext(condition->expression, condition->context, &isnull);

	ResetExprContext(condition->context);
	return !isnull && DatumGetBool(result);
}
