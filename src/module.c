/*
 * Library start-up. Nothing here needs preloading, which only starts the launcher with the server
 * and not at first use.
 */
#include "core/compat.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "admin/error_context.h"
#include "core/roster.h"
#include "core/settings.h"
#include "message/session_headers.h"
#include "queue/send/commit.h"

PG_MODULE_MAGIC;

static bool preloaded;

void
_PG_init(void)
{
	session_headers_define();
	settings_define();
	error_context_install();
	commit_register_callbacks();
	preloaded = process_shared_preload_libraries_in_progress;
	if (preloaded)
		roster_preload_launcher();
}

PG_FUNCTION_INFO_V1(dbqueue_is_preloaded);

Datum
dbqueue_is_preloaded(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(preloaded);
}

PG_FUNCTION_INFO_V1(dbqueue_attach);

/* Raises an error if the shared memory belongs to another build of the library. */
Datum
dbqueue_attach(PG_FUNCTION_ARGS)
{
	(void) shared_root();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(dbqueue_library_version);

Datum
dbqueue_library_version(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(DBQUEUE_VERSION));
}
