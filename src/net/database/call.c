/*
 * Calling a public function at a site, for a caller at the catalog. The call is made directly, and
 * not through the catalog's protocol, so it works at a site of any release that has the function.
 *
 * COMMIT is sent only once the result has come. So a call that is cancelled or times out while the
 * site is slow does not take effect later, when its caller no longer expects it to.
 */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "catalog/extension.h"
#include "core/arguments.h"
#include "core/settings.h"
#include "json/json.h"
#include "net/database/ask.h"

#define MOST_ARGUMENTS 6

typedef struct SiteFunction
{
	const char *name;
	const char *statement;
	int argument_count;
	bool changes;
} SiteFunction;

/* $1 says which site is meant. The result is null if the database has joined no domain. */
#define SITE_FUNCTION(name, count, parameters, changes) \
	{ \
		name, \
			"SELECT CASE WHEN dbqueue._is_enrolled($1) THEN ARRAY(" \
			"SELECT r::pg_catalog.text FROM dbqueue." name "(" parameters ") r) END", \
			count, changes \
	}

/* A user mapping gives its role these calls, and not any SQL that it likes. */
static const SiteFunction site_functions[] = {
	SITE_FUNCTION("browse", 6, "$2, $3, $4, $5, $6, $7", false),
	SITE_FUNCTION("history", 6, "$2, $3, $4, $5, $6, $7", false),
	SITE_FUNCTION("inspect", 2, "$2, $3", false),
	SITE_FUNCTION("keys", 3, "$2, $3, $4", false),
	SITE_FUNCTION("site_events", 3, "$2, $3, $4", false),
	SITE_FUNCTION("cancel", 2, "$2, $3", true),
	SITE_FUNCTION("discard", 2, "$2, $3", true),
	SITE_FUNCTION("pause", 1, "$2", true),
	SITE_FUNCTION("redrive", 5, "$2, $3, $4, $5, $6", true),
	SITE_FUNCTION("redrive_messages", 3, "$2, $3, $4", true),
	SITE_FUNCTION("reschedule", 3, "$2, $3, $4", true),
	SITE_FUNCTION("resume", 1, "$2", true),
	SITE_FUNCTION("resume_capture", 1, "$2", true),
	SITE_FUNCTION("rewind", 2, "$2, $3", true),
	SITE_FUNCTION("rewind_listener", 3, "$2, $3, $4", true),
	SITE_FUNCTION("rewind_to", 2, "$2, $3", true),
	SITE_FUNCTION("run_now", 1, "$2", true),
	SITE_FUNCTION("skip", 1, "$2", true),
	SITE_FUNCTION("start_qtm", 1, "$2", true),
	SITE_FUNCTION("stop_qtm", 1, "$2", true),
};

/* The site gives up a wait for a lock, and one for this session, before the link would time out. */
static const char settings_statement[] =
	"SELECT pg_catalog.set_config('datestyle', 'ISO, YMD', true),"
	" pg_catalog.set_config('intervalstyle', 'postgres', true),"
	" pg_catalog.set_config('array_nulls', 'on', true),"
	" pg_catalog.set_config('client_min_messages', 'notice', true),"
	" pg_catalog.set_config('lock_timeout', $1, true),"
	" pg_catalog.set_config('idle_in_transaction_session_timeout', $2, true)";

typedef struct SiteCall
{
	const SiteFunction *function;
	RemoteArgument arguments[1 + MOST_ARGUMENTS];
	const char *only_if; /* the result without which it is rolled back, or NULL */
} SiteCall;

static const SiteFunction *
find_function(const char *name, int argument_count)
{
	for (size_t i = 0; i < lengthof(site_functions); i++)
	{
		if (strcmp(site_functions[i].name, name) == 0 &&
			site_functions[i].argument_count == argument_count)
			return &site_functions[i];
	}
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("that call cannot be made at another data source"));
}

/* The rest is the site's to check, by the rights of the mapped user. */
static SiteCall
checked_call(Jsonb *addressee, const char *name, ArrayType *arguments)
{
	Datum *values;
	bool *nulls;
	int count;

	deconstruct_array(arguments, TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls, &count);

	SiteCall call = {.function = find_function(name, count)};

	extension_require_execute(name);
	if (call.function->changes)
	{
		PreventCommandIfReadOnly(psprintf("dbqueue.%s()", name));
		addressee = json_with_member(addressee, "changes", json_parse("true"));
	}
	call.arguments[0].value =
		remote_to_utf8(JsonbToCString(NULL, &addressee->root, (int) VARSIZE(addressee)));
	for (int i = 0; i < count; i++)
		call.arguments[1 + i].value =
			nulls[i] ? NULL : remote_to_utf8(TextDatumGetCString(values[i]));
	return call;
}

static void
explain_doubt(void *function)
{
	errcontext("committing dbqueue.%s() at the site, where it may have taken effect",
			   (const char *) function);
}

static void
commit(RemoteLink *link, const SiteFunction *function)
{
	ErrorContextCallback doubt = {
		.previous = error_context_stack, .callback = explain_doubt, .arg = (void *) function->name};

	remote_send(link, "COMMIT", NULL, 0);
	if (function->changes)
		error_context_stack = &doubt;
	(void) ask_await(link, 0);
	error_context_stack = doubt.previous;
}

/* Returns the text of an array of rows, or NULL. */
static char *
make_call(RemoteLink *link, const SiteCall *call)
{
	RemoteArgument timeouts[] = {{psprintf("%d", setting_remote_timeout / 2)},
								 {psprintf("%d", setting_remote_timeout)}};

	remote_keep_notices(link);
	remote_send(link, "BEGIN ISOLATION LEVEL READ COMMITTED", NULL, 0);
	remote_send(link, settings_statement, timeouts, lengthof(timeouts));
	remote_send(link, call->function->statement, call->arguments,
				1 + call->function->argument_count);
	(void) ask_await(link, 0);
	(void) ask_await(link, 0);

	char *rows = ask_await(link, 1)[0];

	if (rows != NULL && call->only_if != NULL && strcmp(rows, psprintf("{%s}", call->only_if)) != 0)
	{
		remote_abandon(link);
		return rows;
	}
	commit(link, call->function);
	remote_report_notices(link);
	return rows;
}

PG_FUNCTION_INFO_V1(dbqueue_call_at);

/* Takes (server, addressee, function_name, arguments, only_if), and returns the rows as text. */
Datum
dbqueue_call_at(PG_FUNCTION_ARGS)
{
	Name server = DatumGetName(argument_required(fcinfo, 0, "server"));
	SiteCall call = checked_call(DatumGetJsonbP(argument_required(fcinfo, 1, "addressee")),
								 argument_required_text(fcinfo, 2, "function_name"),
								 DatumGetArrayTypeP(argument_required(fcinfo, 3, "arguments")));

	call.only_if = PG_ARGISNULL(4) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(4));

	RemoteLink *link =
		ask_connect(NameStr(*server), call.function->changes ? ACCESS_WRITE : ACCESS_READ);
	char *volatile rows = NULL;

	PG_TRY();
	{
		rows = make_call(link, &call);
	}
	PG_CATCH();
	{
		/* Or a later request on this connection would commit what is left of this one. */
		remote_abandon(link);
		PG_RE_THROW();
	}
	PG_END_TRY();
	if (rows == NULL)
		PG_RETURN_NULL();

	int settings = settings_begin_portable();
	Datum result = OidInputFunctionCall(F_ARRAY_IN, rows, TEXTOID, -1);

	settings_end_portable(settings);
	return result;
}
