#include "core/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_func.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/extension.h"

#define EARLIER_RELEASE "0.1.0"

typedef struct Installed
{
	Oid owner;
	bool is_updated;
} Installed;

Oid
extension_oid(void)
{
	return get_extension_oid("dbqueue", true);
}

static Installed
read_installed(void)
{
	ScanKeyData key;
	bool isnull;
	Relation extensions = table_open(ExtensionRelationId, AccessShareLock);

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("dbqueue"));

	SysScanDesc scan = systable_beginscan(extensions, ExtensionNameIndexId, true, NULL, 1, &key);
	HeapTuple row = systable_getnext(scan);

	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"dbqueue\" is not installed in this database"),
				errhint("Run CREATE EXTENSION dbqueue."));

	Oid owner = ((Form_pg_extension) GETSTRUCT(row))->extowner;
	char *version = TextDatumGetCString(
		heap_getattr(row, Anum_pg_extension_extversion, RelationGetDescr(extensions), &isnull));

	systable_endscan(scan);
	table_close(extensions, AccessShareLock);

	bool is_updated = strcmp(version, DBQUEUE_VERSION) == 0;
	if (!is_updated && !creating_extension && strcmp(version, EARLIER_RELEASE) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the dbqueue library is version %s, but the extension is version %s",
					   DBQUEUE_VERSION, version),
				errhint("Install version %s of dbqueue on this server, and restart the server.",
						version));
	return (Installed){owner, is_updated};
}

Oid
extension_owner(void)
{
	return read_installed().owner;
}

bool
extension_is_updated(void)
{
	return read_installed().is_updated;
}

void
extension_check_version(void)
{
	(void) read_installed();
}

Oid
extension_relation(const char *schema, const char *name)
{
	Oid namespace = get_namespace_oid(schema, true);

	return OidIsValid(namespace) ? get_relname_relid(name, namespace) : InvalidOid;
}

Oid
extension_own_relation(const char *name)
{
	Oid relid = extension_relation(CATALOG_SCHEMA, name);

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("relation \"%s.%s\" is missing", CATALOG_SCHEMA, name),
				errhint("If it was renamed by hand, undo that."));
	return relid;
}

Oid
extension_own_function(char *name, int argument_count, const Oid *types)
{
	Oid function = LookupFuncName(list_make2(makeString(CATALOG_SCHEMA), makeString(name)),
								  argument_count, types, false);

	if (getExtensionOfObject(ProcedureRelationId, function) != extension_oid())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("function dbqueue.%s is not part of the extension", name));
	return function;
}

void
extension_require_execute(const char *name)
{
	Oid schema = get_namespace_oid(CATALOG_SCHEMA, false);
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid function = InvalidOid;

	for (int i = 0; i < namesakes->n_members; i++)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		if (form->pronamespace == schema)
			function = form->oid;
	}
	ReleaseSysCacheList(namesakes);

	if (!OidIsValid(function) ||
		function_aclcheck(function, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for function %s", name),
				errhint("An administrator can run: GRANT EXECUTE ON FUNCTION dbqueue.%s TO %s",
						name, quote_identifier(GetUserNameFromId(GetUserId(), false))));
}

Oid
extension_function_owner(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (row == NULL)
		elog(ERROR, "cache lookup failed for function %u", function);
	Oid owner = ((Form_pg_proc) GETSTRUCT(row))->proowner;
	ReleaseSysCache(row);
	return owner;
}
