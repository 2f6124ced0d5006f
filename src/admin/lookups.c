/*
 * Locks and lookups for the administration that is written in SQL. They read the catalog as it is
 * now, so that a REPEATABLE READ administrator does not check against a catalog that has changed.
 */
#include "core/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "catalog/pg_namespace.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/extension.h"
#include "catalog/message_type.h"
#include "core/arguments.h"
#include "core/sql.h"

static LOCKMODE
lock_mode_for(const char *purpose)
{
	if (strcmp(purpose, "refer") == 0)
		return RowShareLock;
	if (strcmp(purpose, "alter") == 0)
		return ExclusiveLock;
	if (strcmp(purpose, "rebuild") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the purpose of a lock is \"refer\", \"alter\" or \"rebuild\""));
	return AccessExclusiveLock;
}

/* Runs before the lock is asked for, so that only the owner can wait for it and block others. */
static void
require_owner(const RangeVar *relation, Oid relid, Oid earlier_relid, void *kind)
{
	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) &&
		!relation_ownercheck(relid, GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of %s \"%s\"", (char *) kind, relation->relname),
				errhint("Ask its owner to make the change."));
}

/*
 * A role with no rights to the entity, or to create queues, can make nothing that refers to it. It
 * gets no lock, so that it cannot keep the owner waiting.
 */
static bool
may_refer(Oid relid)
{
	bool is_missing = false;

	return schema_aclcheck(get_namespace_oid(QUEUE_SCHEMA, false), GetUserId(), ACL_CREATE) ==
			   ACLCHECK_OK ||
		   pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT | ACL_INSERT | ACL_DELETE,
								 &is_missing) == ACLCHECK_OK ||
		   is_missing || relation_ownercheck(relid, GetUserId());
}

/* (name, purpose) -> the OID of the locked relation, or NULL if there is none */
static Datum
lock_entity(FunctionCallInfo fcinfo, char *schema, char *kind)
{
	RangeVar *relation = makeRangeVar(schema, argument_required_text(fcinfo, 0, "name"), -1);
	LOCKMODE mode = lock_mode_for(argument_required_text(fcinfo, 1, "purpose"));

	if (strlen(relation->relname) >= NAMEDATALEN)
		PG_RETURN_NULL();

	Oid relid = RangeVarGetRelid(relation, NoLock, true);

	if (mode != RowShareLock || !OidIsValid(relid) || may_refer(relid))
		relid = RangeVarGetRelidExtended(relation, mode, RVR_MISSING_OK,
										 mode == RowShareLock ? NULL : require_owner, kind);

	if (!OidIsValid(relid))
		PG_RETURN_NULL();
	PG_RETURN_OID(relid);
}

PG_FUNCTION_INFO_V1(dbqueue_lock_queue_table);

Datum
dbqueue_lock_queue_table(PG_FUNCTION_ARGS)
{
	return lock_entity(fcinfo, QUEUE_SCHEMA, "queue");
}

PG_FUNCTION_INFO_V1(dbqueue_lock_composite);

Datum
dbqueue_lock_composite(PG_FUNCTION_ARGS)
{
	return lock_entity(fcinfo, TYPE_SCHEMA, "message type");
}

PG_FUNCTION_INFO_V1(dbqueue_queue_tables);

/* (table, name, owner) for each ordinary table in the queues' schema */
Datum
dbqueue_queue_tables(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ScanKeyData key;
	HeapTuple row;

	InitMaterializedSRF(fcinfo, 0);
	ScanKeyInit(&key, Anum_pg_class_relnamespace, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(get_namespace_oid(QUEUE_SCHEMA, false)));

	Relation classes = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(classes, InvalidOid, false, NULL, 1, &key);

	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(row);

		if (form->relkind != RELKIND_RELATION)
			continue;

		Datum values[] = {ObjectIdGetDatum(form->oid), CStringGetTextDatum(NameStr(form->relname)),
						  ObjectIdGetDatum(form->relowner)};
		bool nulls[lengthof(values)] = {false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(dbqueue_message_fields);

/* (place, name, type, typmod, is_required) for each field of a message type */
Datum
dbqueue_message_fields(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const MessageType *type = message_type_lookup(argument_required_text(fcinfo, 0, "name"));

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; type != NULL && i < type->field_count; i++)
	{
		const Field *field = &type->fields[i];
		Datum values[] = {Int32GetDatum(i + 1), CStringGetTextDatum(field->name),
						  ObjectIdGetDatum(field->type), Int32GetDatum(field->typmod),
						  BoolGetDatum(field->is_required)};
		bool nulls[lengthof(values)] = {false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(dbqueue_is_deed_in_use);

Datum
dbqueue_is_deed_in_use(PG_FUNCTION_ARGS)
{
	return sql_read_latest("SELECT EXISTS (SELECT FROM dbqueue._possessions WHERE deed = $1)",
						   REGTYPEOID, PG_GETARG_DATUM(0), GetCurrentCommandId(false));
}
