/* Checking the options of foreign servers and user mappings, and turning them into libpq's. */
#include "core/compat.h"

#include "access/reloptions.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "libpq-fe.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "net/database/data_source.h"

#define PASSWORD_REQUIRED "password_required"

/* libpq takes the last value of a keyword, so a server's own options override these. */
static const char *const defaults[][2] = {
	{"fallback_application_name", "dbqueue"},
	{"keepalives_idle", "30"},
	{"keepalives_interval", "10"},
	{"keepalives_count", "3"},
};

static bool
is_one_of(const char *name, const char *const *names)
{
	for (; *names != NULL; names++)
	{
		if (strcmp(name, *names) == 0)
			return true;
	}
	return false;
}

/*
 * Returns the catalog in which a libpq option may be set, that of servers or of user mappings.
 * Returns InvalidOid if it may be set in neither.
 */
static Oid
home_of_option(const char *name)
{
	static const char *const reserved[] = {"client_encoding", "replication", NULL};
	static const char *const personal[] = {"user", "sslcert", "sslkey", NULL};
	PQconninfoOption *options = PQconndefaults();
	Oid home = InvalidOid;

	if (options == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("could not list libpq's options"));
	for (const PQconninfoOption *option = options; option->keyword != NULL; option++)
	{
		if (strcmp(option->keyword, name) != 0 || strchr(option->dispchar, 'D') != NULL ||
			is_one_of(name, reserved) || strncmp(name, "oauth_", strlen("oauth_")) == 0)
			continue;
		home = strchr(option->dispchar, '*') != NULL || is_one_of(name, personal)
				   ? UserMappingRelationId
				   : ForeignServerRelationId;
	}
	PQconninfoFree(options);
	return home;
}

static void
validate_option(DefElem *option, Oid catalog)
{
	static const char *const privileged[] = {"sslcert", "sslkey", NULL};
	bool is_switch = strcmp(option->defname, PASSWORD_REQUIRED) == 0;
	Oid home = is_switch ? UserMappingRelationId : home_of_option(option->defname);

	if (home != catalog)
		ereport(
			ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
			errmsg("invalid option \"%s\"", option->defname),
			errhint("A server takes libpq's connection options, and a user mapping the user and "
					"the credentials."));
	if (((is_switch && !defGetBoolean(option)) || is_one_of(option->defname, privileged)) &&
		!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("only a superuser may set option \"%s\" of a user mapping", option->defname),
				errhint("Log in with a password."));
}

PG_FUNCTION_INFO_V1(dbqueue_validate_options);

/* The validator of the foreign data wrapper. */
Datum
dbqueue_validate_options(PG_FUNCTION_ARGS)
{
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));
	ListCell *cell;

	foreach(cell, options)
		validate_option(lfirst_node(DefElem, cell), PG_GETARG_OID(1));
	PG_RETURN_VOID();
}

static ForeignServer *
find_server(const char *name)
{
	ForeignServer *server = GetForeignServerByName(name, true);

	if (server == NULL || strcmp(GetForeignDataWrapper(server->fdwid)->fdwname, "dbqueue") != 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("there is no foreign server \"%s\" of the dbqueue wrapper", name),
				errhint("Run CREATE SERVER with FOREIGN DATA WRAPPER dbqueue."));

	AclResult allowed = foreign_server_aclcheck(server->serverid, GetUserId(), ACL_USAGE);

	if (allowed != ACLCHECK_OK)
		aclcheck_error(allowed, OBJECT_FOREIGN_SERVER, name);
	return server;
}

DataSource *
data_source_lookup(const char *server_name, Access access)
{
	ForeignServer *server = find_server(server_name);
	List *options =
		list_concat_copy(server->options, GetUserMapping(GetUserId(), server->serverid)->options);
	Size slots = lengthof(defaults) + list_length(options) + 3;
	DataSource *source = palloc(sizeof(DataSource));
	bool has_password = false;
	ListCell *cell;
	size_t count = 0;

	*source = (DataSource){pstrdup(server_name), palloc0(sizeof(char *) * slots),
						   palloc0(sizeof(char *) * slots), !superuser()};
	for (; count < lengthof(defaults); count++)
	{
		source->keywords[count] = defaults[count][0];
		source->values[count] = defaults[count][1];
	}
	source->keywords[count] = "target_session_attrs";
	source->values[count++] = access == ACCESS_READ ? "primary" : "read-write";
	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, PASSWORD_REQUIRED) == 0)
		{
			source->needs_password &= defGetBoolean(option);
			continue;
		}
		has_password |= strcmp(option->defname, "password") == 0 && defGetString(option)[0] != '\0';
		source->keywords[count] = option->defname;
		source->values[count++] = defGetString(option);
	}
	source->keywords[count] = "client_encoding";
	source->values[count] = "UTF8";

	if (source->needs_password && !has_password)
		ereport(ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
				errmsg("the user mapping of role \"%s\" for server \"%s\" has no password",
					   GetUserNameFromId(GetUserId(), false), server_name),
				errhint("Add one with ALTER USER MAPPING; only superusers can do without."));
	return source;
}

bool
data_source_equal(const DataSource *a, const DataSource *b)
{
	int i = 0;

	for (; a->keywords[i] != NULL && b->keywords[i] != NULL; i++)
	{
		if (strcmp(a->keywords[i], b->keywords[i]) != 0 || strcmp(a->values[i], b->values[i]) != 0)
			return false;
	}
	return a->keywords[i] == b->keywords[i] && a->needs_password == b->needs_password &&
		   strcmp(a->server, b->server) == 0;
}
