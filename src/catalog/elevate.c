/*
 * The one way from an ordinary role to the extension's own tables.
 *
 * A SECURITY DEFINER function cannot tell which role called it. dbqueue._elevate(action, request)
 * can: it runs dbqueue._do_ACTION(caller, request) as the extension's owner. Anyone may ask for any
 * action, so each _do_ function checks the caller's rights itself.
 */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "catalog/elevate.h"
#include "catalog/extension.h"
#include "core/role.h"
#include "core/roster.h"
#include "core/sql.h"

PG_FUNCTION_INFO_V1(dbqueue_elevate);

Datum
dbqueue_elevate(PG_FUNCTION_ARGS)
{
	LOCAL_FCINFO(call, 2);
	char *name = psprintf("_do_%s", text_to_cstring(PG_GETARG_TEXT_PP(0)));
	Oid caller = GetUserId();
	FmgrInfo function;

	roster_check_in();

	RoleSwitch saved = role_assume(extension_owner());

	fmgr_info(extension_own_function(name, 2, (Oid[]){REGROLEOID, JSONBOID}), &function);
	InitFunctionCallInfoData(*call, &function, 2, PG_GET_COLLATION(), NULL, NULL);
	call->args[0] = SQL_VALUE(ObjectIdGetDatum(caller));
	call->args[1] = fcinfo->args[1];

	Datum result = FunctionCallInvoke(call);

	role_restore(saved);
	fcinfo->isnull = call->isnull;
	return result;
}

int64
catalog_highest_cursor(Oid queue)
{
	static SqlStatement highest = {"SELECT dbqueue._highest_cursor($1)", {REGCLASSOID}};
	SqlResult result =
		sql_run_as(extension_owner(), &highest, SQL_ARGUMENTS(SQL_VALUE(ObjectIdGetDatum(queue))));

	return DatumGetInt64(sql_value(&result, 0, 0).value);
}
