#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "cli/enqueue/buffer.h"
#include "cli/enqueue/fields.h"
#include "cli/report.h"
#include "client/error.h"

/*
 * This reads only PostgreSQL's own catalogs, so it needs no right beyond those of enqueue. A
 * queue's options are the argument of its trigger in every version, since that is what a dump
 * holds.
 */
static const char query[] =
	"SELECT a.attname, coalesce(e.typname, t.typname), e.oid IS NOT NULL,"
	"       CASE WHEN a.atttypmod >= 4 THEN (((a.atttypmod - 4) & 2047) # 1024) - 1024 END"
	" FROM pg_catalog.pg_class c"
	" JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND NOT a.attisdropped"
	" JOIN pg_catalog.pg_type t ON t.oid = a.atttypid"
	" LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem AND t.typcategory = 'A'"
	" WHERE c.relnamespace = 'dbq_type'::pg_catalog.regnamespace AND c.relkind = 'c'"
	"   AND c.relname = coalesce($2::pg_catalog.name, ("
	"     SELECT pg_catalog.convert_from(pg_catalog.btrim(g.tgargs, pg_catalog.decode('00', 'hex')),"
	"                                    pg_catalog.getdatabaseencoding())::pg_catalog.jsonb"
	"            -> 'message_types' ->> 0"
	"     FROM pg_catalog.pg_trigger g JOIN pg_catalog.pg_class q ON q.oid = g.tgrelid"
	"     WHERE q.relnamespace = 'dbq'::pg_catalog.regnamespace AND q.relname = $1"
	"       AND g.tgname = 'dbqueue_guard')::pg_catalog.name)"
	" ORDER BY a.attnum";

static FieldKind
kind_of(const char *type)
{
	static const struct
	{
		const char *type;
		FieldKind kind;
	} kinds[] = {{"int2", FIELD_INTEGER},		 {"int4", FIELD_INTEGER},
				 {"int8", FIELD_INTEGER},		 {"numeric", FIELD_DECIMAL},
				 {"float4", FIELD_DECIMAL},		 {"float8", FIELD_DECIMAL},
				 {"money", FIELD_MONEY},		 {"bool", FIELD_BOOLEAN},
				 {"json", FIELD_JSON},			 {"jsonb", FIELD_JSON},
				 {"timestamp", FIELD_TIMESTAMP}, {"timestamptz", FIELD_DATE},
				 {"date", FIELD_DATE},			 {"daterange", FIELD_DATE},
				 {"tsrange", FIELD_DATE},		 {"tstzrange", FIELD_DATE},
				 {"datemultirange", FIELD_DATE}, {"tsmultirange", FIELD_DATE},
				 {"tstzmultirange", FIELD_DATE}, {"interval", FIELD_INTERVAL}};

	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
	{
		if (strcmp(kinds[i].type, type) == 0)
			return kinds[i].kind;
	}
	return FIELD_TEXT;
}

/* The last part of an address, folded as the server folds it. The caller frees it. */
static char *
stored_name(const char *address)
{
	if (address == NULL)
		return NULL;

	const char *colon = strrchr(address, ':');
	char *name = require_memory(strdup(colon != NULL ? colon + 1 : address));

	for (char *at = name; *at != '\0'; at++)
		*at = (char) tolower((unsigned char) *at);
	return name;
}

int
fields_fetch(Fields *fields, PGconn *conn, const char *queue, const char *message_type)
{
	char *names[] = {stored_name(queue), stored_name(message_type)};
	PGresult *rows = PQexecParams(conn, query, 2, NULL, (const char *const *) names, NULL, NULL, 0);
	dbqueue_error error;

	free(names[0]);
	free(names[1]);
	fields->names = rows;
	if (PQresultStatus(rows) != PGRES_TUPLES_OK)
	{
		error_from_result(&error, conn, rows);
		return report_error(NULL, &error);
	}

	fields->count = PQntuples(rows) < MAX_FIELDS ? PQntuples(rows) : MAX_FIELDS;
	for (int i = 0; i < fields->count; i++)
	{
		const char *type = PQgetvalue(rows, i, 1);
		bool has_scale = strcmp(type, "numeric") == 0 && !PQgetisnull(rows, i, 3);

		fields->items[i] =
			(Field){.name = PQgetvalue(rows, i, 0),
					.kind = kind_of(type),
					.is_array = PQgetvalue(rows, i, 2)[0] == 't',
					.scale = has_scale ? (int) strtol(PQgetvalue(rows, i, 3), NULL, 10) : INT_MAX};
		if (fields->items[i].kind == FIELD_MONEY)
			fields->items[i].scale = 2;
	}
	return EXIT_OK;
}
