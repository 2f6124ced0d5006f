#include "core/compat.h"

#include "catalog/namespace.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "admin/error_context.h"
#include "catalog/extension.h"

#define PLPGSQL_LINE "PL/pgSQL function "

static fmgr_hook_type next_hook;

/* After a deadlock, a timeout or an internal error, it helps to know what was running. */
static bool
is_callers_to_mend(int code)
{
	switch (ERRCODE_TO_CATEGORY(code))
	{
		case ERRCODE_DATA_EXCEPTION:
		case ERRCODE_DEPENDENT_PRIVILEGE_DESCRIPTORS_STILL_EXIST:
		case ERRCODE_FEATURE_NOT_SUPPORTED:
		case ERRCODE_INVALID_SCHEMA_NAME:
		case ERRCODE_INVALID_TRANSACTION_STATE:
		case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
		case ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION:
			return code != ERRCODE_STATEMENT_TOO_COMPLEX;
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
			return code != ERRCODE_LOCK_NOT_AVAILABLE;
		default:
			return false;
	}
}

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Such as a user's event trigger, which the extension's DDL has fired. */
static bool
comes_from_other_function(const char *context)
{
	return starts_with(context, PLPGSQL_LINE) &&
		   !starts_with(context, PLPGSQL_LINE CATALOG_SCHEMA ".") &&
		   !starts_with(context, PLPGSQL_LINE "\"" CATALOG_SCHEMA "\".");
}

/* Raising the error anew collects the context again, from the callers that are left. */
static void
shorten_context(Oid function)
{
	MemoryContext previous = MemoryContextSwitchTo(CurTransactionContext);

	if (get_func_namespace(function) == get_namespace_oid(CATALOG_SCHEMA, true))
	{
		ErrorData *error = CopyErrorData();

		if (error->context != NULL && !comes_from_other_function(error->context))
		{
			FlushErrorState();
			error->context = NULL;
			ThrowErrorData(error);
		}
	}
	MemoryContextSwitchTo(previous);
}

static void
on_function_event(FmgrHookEventType event, FmgrInfo *function, Datum *state)
{
	if (next_hook != NULL)
		next_hook(event, function, state);
	if (event == FHET_ABORT && Log_error_verbosity < PGERROR_VERBOSE &&
		is_callers_to_mend(geterrcode()))
		shorten_context(function->fn_oid);
}

void
error_context_install(void)
{
	next_hook = fmgr_hook;
	fmgr_hook = on_function_event;
}
