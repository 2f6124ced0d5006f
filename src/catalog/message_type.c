#include "core/compat.h"

#include "access/relation.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/cache.h"
#include "catalog/extension.h"
#include "catalog/message_type.h"

const char *
message_type_objection(Oid field_type)
{
	Oid element = get_element_type(field_type);
	Oid type = OidIsValid(element) ? element : field_type;
	char kind = get_typtype(type);

	if (type >= FirstGenbkiObjectId ||
		(kind != TYPTYPE_BASE && kind != TYPTYPE_RANGE && kind != TYPTYPE_MULTIRANGE))
		return "A field must have a built-in type, or an array of one.";

	switch (type)
	{
		case ACLITEMOID:
		case REGCLASSOID:
		case REGCOLLATIONOID:
		case REGCONFIGOID:
		case REGDICTIONARYOID:
		case REGNAMESPACEOID:
		case REGOPERATOROID:
		case REGOPEROID:
		case REGPROCEDUREOID:
		case REGPROCOID:
		case REGROLEOID:
		case REGTYPEOID:
			return "Its values refer to objects of one database, and cannot travel.";
		case GTSVECTOROID:
		case PG_BRIN_BLOOM_SUMMARYOID:
		case PG_BRIN_MINMAX_MULTI_SUMMARYOID:
		case PG_DEPENDENCIESOID:
		case PG_MCV_LISTOID:
		case PG_NDISTINCTOID:
		case PG_NODE_TREEOID:
			return "The type is internal to PostgreSQL, and takes no input.";
		default:
			return NULL;
	}
}

static bool
is_integer(Oid type)
{
	while (OidIsValid(get_element_type(type)))
		type = get_element_type(type);
	return type == INT2OID || type == INT4OID || type == INT8OID || type == OIDOID;
}

static bool
is_temporal(Oid type)
{
	if (OidIsValid(get_element_type(type)))
		type = get_element_type(type);
	if (type_is_multirange(type))
		type = get_multirange_range(type);
	if (type_is_range(type))
		type = get_range_subtype(type);
	return type == DATEOID || type == TIMEOID || type == TIMETZOID || type == TIMESTAMPOID ||
		   type == TIMESTAMPTZOID || type == INTERVALOID;
}

static void
describe_field(Field *field, Form_pg_attribute column, Oid required_enum)
{
	Oid input;

	field->name = NameStr(column->attname);
	field->attribute = column->attnum;
	field->type = column->atttypid;
	field->typmod = column->atttypmod;
	field->is_array =
		type_is_array(field->type) && field->type != INT2VECTOROID && field->type != OIDVECTOROID;
	field->is_temporal = is_temporal(field->type);
	field->is_integer = is_integer(field->type);
	field->is_required = SearchSysCacheExists2(ENUMTYPOIDNAME, ObjectIdGetDatum(required_enum),
											   CStringGetDatum(field->name));
	getTypeInputInfo(field->type, &input, &field->input_parameter);
	fmgr_info(input, &field->input);
}

static void *
build_message_type(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	TupleDesc columns = CreateTupleDescCopy(RelationGetDescr(relation));
	MessageType *type = palloc0(offsetof(MessageType, fields) + sizeof(Field) * columns->natts);

	type->name = pstrdup(RelationGetRelationName(relation));
	type->type = relation->rd_rel->reltype;
	type->columns = columns;
	type->memory = CurrentMemoryContext;

	Oid required_enum = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid,
										CStringGetDatum(psprintf("%s$required", type->name)),
										ObjectIdGetDatum(RelationGetNamespace(relation)));

	relation_close(relation, AccessShareLock);

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (column->attisdropped)
			continue;

		/* The type's owner can alter it by hand, and a QTM must never run a domain's checks. */
		if (type->field_count == MAX_FIELDS || message_type_objection(column->atttypid) != NULL)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("message type \"%s\" cannot have column \"%s\"", type->name,
						   NameStr(column->attname)),
					errhint("Undo the ALTER TYPE, and use dbqueue.add_message_column()."));
		describe_field(&type->fields[type->field_count++], column, required_enum);
	}
	return type;
}

MessageType *
message_type_lookup(const char *name)
{
	static MessageType *last;
	static uint64 last_generation;

	if (strcmp(name, JSON_MESSAGE_TYPE) == 0)
		return NULL;
	if (last != NULL && last_generation == cache_generation && strcmp(name, last->name) == 0)
		return last;

	uint64 generation = cache_generation;
	Oid relid = extension_relation(TYPE_SCHEMA, name);

	if (!OidIsValid(relid) || get_rel_relkind(relid) != RELKIND_COMPOSITE_TYPE)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("message type \"%s\" does not exist", name),
				errhint("See dbqueue.message_types, or call dbqueue.create_message_type()."));
	last = cache_lookup(relid, build_message_type);
	last_generation = generation;
	return last;
}

int
message_type_find_field(const MessageType *type, const char *name, int length)
{
	for (int i = 0; i < type->field_count; i++)
	{
		const char *candidate = type->fields[i].name;

		if (strncmp(candidate, name, length) == 0 && candidate[length] == '\0')
			return i;
	}
	return -1;
}
