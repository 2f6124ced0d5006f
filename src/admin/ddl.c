/*
 * The event trigger that guards queues, and what it cannot find out in SQL; see
 * sql/queue/ddl_guard.sql. It runs after every DDL command in the database, so it must work without
 * shared memory and with any version of the extension.
 */
#include "core/compat.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/deparse_utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"

#include "admin/event.h"
#include "catalog/extension.h"
#include "core/role.h"
#include "core/settings.h"
#include "core/sql.h"

static void
check_schema_names(void)
{
	if (!OidIsValid(get_namespace_oid(CATALOG_SCHEMA, true)) ||
		!OidIsValid(get_namespace_oid(QUEUE_SCHEMA, true)) ||
		!OidIsValid(get_namespace_oid(TYPE_SCHEMA, true)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot rename a schema of dbqueue"),
				errdetail("Its queues would stop working, and a dump would not restore."));
}

/* With the caller's own rights, so that nobody can have another's table given away. */
static void
give_histories_to_new_owners(Oid guard_owner)
{
	static SqlStatement strays = {"SELECT * FROM dbqueue._histories_left_behind()"};
	SqlResult result = sql_run_as(guard_owner, &strays, NULL);

	for (int i = 0; i < result.count; i++)
	{
		Oid history = DatumGetObjectId(sql_value(&result, i, 0).value);

		if (relation_ownercheck(history, GetUserId()))
			ATExecChangeOwner(history, DatumGetObjectId(sql_value(&result, i, 1).value), false,
							  AccessExclusiveLock);
	}
	CommandCounterIncrement();
}

PG_FUNCTION_INFO_V1(dbqueue_guard_ddl);

Datum
dbqueue_guard_ddl(PG_FUNCTION_ARGS)
{
	static SqlStatement forget = {
		"SELECT dbqueue._forget_lost_deeds(), dbqueue._forget_unique_keys()"};

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function must be called as an event trigger"));

	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	bool is_drop = strcmp(event->event, "sql_drop") == 0;
	bool is_restoring = settings_look_like_restore();

	if (event->tag == CMDTAG_ALTER_SCHEMA)
		check_schema_names();

	/* A dump must restore as it is, and dbqueue.health then names what is wrong with it. */
	if (is_restoring && superuser())
		PG_RETURN_VOID();
	event_record_ddl(event, extension_function_owner(fcinfo->flinfo->fn_oid));
	if (is_restoring && is_drop)
		PG_RETURN_VOID();
	if (event->tag == CMDTAG_ALTER_TABLE && !is_drop)
		give_histories_to_new_owners(extension_function_owner(fcinfo->flinfo->fn_oid));

	RoleSwitch saved = role_assume(extension_function_owner(fcinfo->flinfo->fn_oid));
	CommandId now = GetCurrentCommandId(false);

	if (!is_drop)
		(void) sql_read_latest("SELECT dbqueue._check_ddl($1)", BOOLOID, BoolGetDatum(is_restoring),
							   now);
	else if (DatumGetBool(sql_read_latest("SELECT dbqueue._check_drop()", BOOLOID,
										  BoolGetDatum(false), now)))
		(void) sql_run(&forget, NULL);
	role_restore(saved);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dbqueue_reread_queue);

Datum
dbqueue_reread_queue(PG_FUNCTION_ARGS)
{
	CacheInvalidateRelcacheByRelid(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dbqueue_problems_before_transaction);

Datum
dbqueue_problems_before_transaction(PG_FUNCTION_ARGS)
{
	return sql_read_latest("SELECT ARRAY(SELECT problem FROM dbqueue._objections($1)"
						   " WHERE EXISTS (SELECT FROM pg_class WHERE oid = $1))",
						   REGCLASSOID, PG_GETARG_DATUM(0), FirstCommandId);
}

static void
put_column(ReturnSetInfo *result, const char *name, const char *change)
{
	tuplestore_putvalues(result->setResult, result->setDesc,
						 (Datum[]){CStringGetTextDatum(name), CStringGetTextDatum(change)},
						 (bool[]){false, false});
}

static void
put_subcommand(ReturnSetInfo *result, const AlterTableCmd *command)
{
	if (is_drop_column(command->subtype))
		put_column(result, command->name, "drop");
	else if (command->subtype == AT_AlterColumnType)
		put_column(result, command->name,
				   castNode(ColumnDef, command->def)->raw_default != NULL ? "rewrite" : "retype");
}

PG_FUNCTION_INFO_V1(dbqueue_altered_columns);

/* (name, change) for each column that a command drops, renames, retypes or rewrites with USING */
Datum
dbqueue_altered_columns(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const CollectedCommand *command = (CollectedCommand *) PG_GETARG_POINTER(0);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (command->type == SCT_AlterTable)
	{
		foreach(cell, command->d.alterTable.subcmds)
			put_subcommand(
				result, castNode(AlterTableCmd, ((CollectedATSubcmd *) lfirst(cell))->parsetree));
	}
	else if (command->parsetree != NULL && IsA(command->parsetree, RenameStmt))
	{
		const RenameStmt *rename = (RenameStmt *) command->parsetree;

		if (rename->renameType == OBJECT_COLUMN || rename->renameType == OBJECT_ATTRIBUTE)
			put_column(result, rename->subname, "rename");
	}
	return (Datum) 0;
}
