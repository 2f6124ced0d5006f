/*
 * The route /api/options, from which the forms take their fields. It passes on the server's own
 * description of the options, so the console needs no list of them.
 */
#include <stdbool.h>
#include <string.h>

#include "console/routes/database.h"
#include "console/routes/routes.h"

#define SQLSTATE_UNDEFINED_TABLE "42P01"

/*
 * "options" has the rows of dbqueue.options for the kind $1, or for every kind, in the view's
 * order. Each gains "default", which is default_value as a JSON list, boolean or string, and
 * "is_argument", which says whether the kind's create_ function takes the option.
 *
 * "values" has the options of the entity $2, or is null if there is no such entity. Its numbers and
 * JSON values go as strings, since a browser would round large ones.
 */
/* clang-format off */
static const char options_sql[] =
	"SELECT json_build_object("
	"'options', (SELECT coalesce(json_agg(r), '[]') FROM ("
	"  SELECT o.*,"
	"    CASE o.type WHEN 'text[]' THEN to_json(o.default_value::text[])"
	"      WHEN 'boolean' THEN to_json(o.default_value::boolean)"
	"      ELSE to_json(o.default_value) END AS \"default\","
	"    EXISTS (SELECT FROM pg_proc p WHERE p.pronamespace = 'dbqueue'::regnamespace"
	"      AND p.proname = ('create_' || o.kind)::name AND o.name = ANY (p.proargnames)) AS is_argument"
	"  FROM dbqueue.options o WHERE o.kind = coalesce($1, o.kind)) r),"
	"'values', CASE WHEN $1 IS NOT NULL AND $2::text IS NOT NULL THEN ("
	"  SELECT json_object_agg(v.key, CASE WHEN jsonb_typeof(v.value) = 'number' OR o.type = 'jsonb'"
	"    THEN to_jsonb(v.value #>> '{}') ELSE v.value END)"
	"  FROM dbqueue._present($1, $2) e, jsonb_each(e.options) v"
	"  LEFT JOIN dbqueue.options o ON o.kind = $1 AND o.name = v.key) END)";
/* clang-format on */

/* Version 0.1.0 of the extension has no description of its options. */
static bool
lacks_description(void)
{
	PGresult *result = database_read(
		"SELECT FROM pg_extension WHERE extname = 'dbqueue' AND extversion = '0.1.0'", 0, NULL);
	bool is_old = PQntuples(result) > 0;

	PQclear(result);
	return is_old;
}

Reply
route_options(const Request *request)
{
	const char *parameters[] = {request_parameter(request, "kind"),
								request_parameter(request, "name")};
	PGresult *result = database_read(options_sql, 2, parameters);
	const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	if (code == NULL || strcmp(code, SQLSTATE_UNDEFINED_TABLE) != 0 || !lacks_description())
		return reply_json_result(result);
	PQclear(result);
	return reply_error(MHD_HTTP_CONFLICT, "55000",
					   "this form needs a newer version of the extension than the database has; "
					   "run ALTER EXTENSION dbqueue UPDATE");
}
