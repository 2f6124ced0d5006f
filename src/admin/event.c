/* Recording the acts that run with their caller's rights; see event.h. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "admin/event.h"
#include "catalog/extension.h"
#include "core/settings.h"
#include "core/sql.h"

void
event_record_on_queue(const char *queue, const char *action, const char *detail)
{
	static SqlStatement record = {"SELECT dbqueue._record('queue ' || $1, $2, $3, $1)",
								  {TEXTOID, TEXTOID, TEXTOID}};

	if (extension_is_updated())
		(void) sql_run_as(extension_owner(), &record,
						  SQL_ARGUMENTS(SQL_VALUE(CStringGetTextDatum(queue)),
										SQL_VALUE(CStringGetTextDatum(action)),
										SQL_VALUE(CStringGetTextDatum(detail))));
}

void
event_record_ddl(const EventTriggerData *command, Oid owner)
{
	static SqlStatement drops = {"SELECT dbqueue._record_drops()"};
	static SqlStatement rename = {"SELECT dbqueue._record_rename($1)", {TEXTOID}};
	const RenameStmt *renaming = (RenameStmt *) command->parsetree;

	/* ALTER INDEX renames a table too. */
	if (strcmp(command->event, "sql_drop") == 0)
		(void) sql_run_as(owner, &drops, NULL);
	else if (IsA(renaming, RenameStmt) &&
			 (renaming->renameType == OBJECT_TABLE || renaming->renameType == OBJECT_INDEX))
		(void) sql_run_as(
			owner, &rename,
			SQL_ARGUMENTS(SQL_VALUE(CStringGetTextDatum(renaming->relation->relname))));
}

PG_FUNCTION_INFO_V1(dbqueue_witness);

/*
 * (act, request). The caller can choose the act and its request, but not the event, which comes
 * from the extension's own function.
 */
Datum
dbqueue_witness(PG_FUNCTION_ARGS)
{
	static SqlStatement record = {
		"SELECT dbqueue._record($1 ->> 'entity', $1 ->> 'action', $1 ->> 'detail', $1 ->> 'queue')",
		{JSONBOID}};
	char *name = psprintf("_act_%s", text_to_cstring(PG_GETARG_TEXT_PP(0)));
	LOCAL_FCINFO(call, 1);
	FmgrInfo function;

	fmgr_info(extension_own_function(name, 1, (Oid[]){JSONBOID}), &function);
	InitFunctionCallInfoData(*call, &function, 1, PG_GET_COLLATION(), NULL, NULL);
	call->args[0] = fcinfo->args[1];

	Datum event = FunctionCallInvoke(call);

	if (call->isnull)
		PG_RETURN_NULL();
	(void) sql_run_as(extension_owner(), &record, SQL_ARGUMENTS(SQL_VALUE(event)));
	return event;
}

PG_FUNCTION_INFO_V1(dbqueue_event_retention);

/* The setting does not exist until the library is loaded, which this call sees to. */
Datum
dbqueue_event_retention(PG_FUNCTION_ARGS)
{
	Interval *retention = palloc0(sizeof(Interval));

	retention->time = setting_event_retention * USECS_PER_SEC;
	PG_RETURN_INTERVAL_P(retention);
}
