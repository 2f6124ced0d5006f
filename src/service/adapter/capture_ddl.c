/*
 * The event trigger that follows DDL on captured tables; see sql/adapter/capture_ddl.sql. It picks
 * out the commands that matter, and calls that file's functions as its own owner, since the
 * command's role may have no right to anything of ours.
 */
#include "core/compat.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/extension.h"
#include "core/role.h"
#include "core/settings.h"
#include "core/sql.h"

static bool
leaf_has_rows(Oid relid, Snapshot snapshot)
{
	Relation table = table_open(relid, AccessShareLock);
	TupleTableSlot *row = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
	bool has_rows = table_scan_getnextslot(scan, ForwardScanDirection, row);

	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	table_close(table, NoLock);
	return has_rows;
}

PG_FUNCTION_INFO_V1(dbqueue_has_rows);

/* Whether a table or its partitions have a row now, whatever the transaction's snapshot shows. */
Datum
dbqueue_has_rows(PG_FUNCTION_ARGS)
{
	List *tables = find_all_inheritors(PG_GETARG_OID(0), AccessShareLock, NULL);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	bool has_rows = false;
	ListCell *cell;

	foreach(cell, tables)
	{
		if (!has_rows && get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
			has_rows = leaf_has_rows(lfirst_oid(cell), snapshot);
	}
	UnregisterSnapshot(snapshot);
	PG_RETURN_BOOL(has_rows);
}

static NullableDatum
table_named(const RangeVar *name)
{
	return SQL_VALUE(ObjectIdGetDatum(RangeVarGetRelid(name, NoLock, true)));
}

static void
follow_subcommand(Oid role, const RangeVar *table, const AlterTableCmd *command)
{
	static SqlStatement partition = {"SELECT dbqueue._follow_partition($1, $2, $3)",
									 {REGCLASSOID, REGCLASSOID, BOOLOID}};
	static SqlStatement rewrite = {"SELECT dbqueue._follow_rewrite($1, $2)",
								   {REGCLASSOID, TEXTOID}};
	bool is_attach = command->subtype == AT_AttachPartition;

	if (is_attach || command->subtype == AT_DetachPartition ||
		command->subtype == AT_DetachPartitionFinalize)
		(void) sql_run_as(role, &partition,
						  SQL_ARGUMENTS(table_named(table),
										table_named(castNode(PartitionCmd, command->def)->name),
										SQL_VALUE(BoolGetDatum(is_attach))));
	else if (command->subtype == AT_AlterColumnType &&
			 castNode(ColumnDef, command->def)->raw_default != NULL)
		(void) sql_run_as(
			role, &rewrite,
			SQL_ARGUMENTS(table_named(table), SQL_VALUE(CStringGetTextDatum(command->name))));
}

/* The query sees the catalogs as the command found them. Its array goes to the statement. */
static void
follow_with_hindsight(Oid role, const char *query, SqlStatement *statement)
{
	RoleSwitch saved = role_assume(role);
	Datum found = sql_read_latest(query, BOOLOID, BoolGetDatum(false), GetActiveSnapshot()->curcid);

	if (JB_ROOT_COUNT(DatumGetJsonbP(found)) > 0)
		(void) sql_run(statement, SQL_ARGUMENTS(SQL_VALUE(found)));
	role_restore(saved);
}

static bool
may_create_partition(const Node *command)
{
	if (IsA(command, CreateStmt))
		return ((const CreateStmt *) command)->partbound != NULL;
	return IsA(command, CreateSchemaStmt) &&
		   ((const CreateSchemaStmt *) command)->schemaElts != NIL;
}

/* By renaming the table, which ALTER INDEX can do too, or its schema, or by replacing the trigger.
 */
static bool
may_part_capture_from_name(const Node *command)
{
	if (IsA(command, CreateTrigStmt))
		return ((const CreateTrigStmt *) command)->replace;
	if (IsA(command, RenameStmt))
		return ((const RenameStmt *) command)->renameType == OBJECT_TABLE ||
			   ((const RenameStmt *) command)->renameType == OBJECT_INDEX ||
			   ((const RenameStmt *) command)->renameType == OBJECT_SCHEMA;
	return IsA(command, AlterObjectSchemaStmt);
}

PG_FUNCTION_INFO_V1(dbqueue_follow_ddl);

Datum
dbqueue_follow_ddl(PG_FUNCTION_ARGS)
{
	static SqlStatement created = {"SELECT dbqueue._follow_new_partitions()"};
	static SqlStatement dropped = {"SELECT dbqueue._follow_drops($1)", {JSONBOID}};
	static SqlStatement lost = {"SELECT dbqueue._note_lost_captures($1)", {JSONBOID}};

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function must be called as an event trigger"));

	/* A dump brings its own triggers, and its rows are no news. */
	if (settings_look_like_restore())
		PG_RETURN_VOID();

	/* The command has renamed our own schema, which the DDL guard is about to refuse. */
	if (!OidIsValid(get_namespace_oid(CATALOG_SCHEMA, true)))
		PG_RETURN_VOID();

	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	const Node *command = event->parsetree;
	Oid role = extension_function_owner(fcinfo->flinfo->fn_oid);
	ListCell *cell;

	if (strcmp(event->event, "sql_drop") == 0)
	{
		/* DETACH CONCURRENTLY may end with no snapshot. It drops nothing that matters here. */
		if (ActiveSnapshotSet())
			follow_with_hindsight(role, "SELECT dbqueue._dropped_from_captures()", &dropped);
	}
	else if (may_create_partition(command))
		(void) sql_run_as(role, &created, NULL);
	else if (may_part_capture_from_name(command))
		follow_with_hindsight(role, "SELECT dbqueue._captures_of_changed_table()", &lost);
	else if (event->tag == CMDTAG_ALTER_TABLE && IsA(command, AlterTableStmt))
	{
		foreach(cell, ((const AlterTableStmt *) command)->cmds)
			follow_subcommand(role, ((const AlterTableStmt *) command)->relation, lfirst(cell));
	}
	PG_RETURN_VOID();
}
