/* Reading a capture's definition from its trigger; see capture_def.h. */
#include "core/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/cache.h"
#include "catalog/extension.h"
#include "json/json.h"
#include "json/row_key.h"
#include "service/adapter/capture_def.h"

/* What is cached for one table. */
typedef struct TableCaptures
{
	MemoryContext memory;
	List *captures; /* those that have fired */
} TableCaptures;

static void *
build_table_captures(Oid relid)
{
	TableCaptures *table = palloc0(sizeof(TableCaptures));

	table->memory = CurrentMemoryContext;
	return table;
}

Oid
capture_trigger_root(Oid trigger, Oid *table)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	Oid root = InvalidOid;

	while (OidIsValid(trigger))
	{
		ScanKeyData key;

		ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(trigger));

		SysScanDesc scan = systable_beginscan(triggers, TriggerOidIndexId, true, NULL, 1, &key);
		HeapTuple row = systable_getnext(scan);

		if (row == NULL)
			elog(ERROR, "could not find trigger %u", trigger);
		root = trigger;
		*table = ((Form_pg_trigger) GETSTRUCT(row))->tgrelid;
		trigger = ((Form_pg_trigger) GETSTRUCT(row))->tgparentid;
		systable_endscan(scan);
	}
	table_close(triggers, AccessShareLock);
	return root;
}

/*
 * The columns that were not asked for, and virtual generated ones, whose values a trigger never
 * sees.
 */
static Bitmapset *
columns_left_out(TupleDesc columns, List *wanted)
{
	Bitmapset *left_out = NULL;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		bool is_wanted = wanted == NIL;
		ListCell *cell;

		foreach(cell, wanted)
			is_wanted |= strcmp(lfirst(cell), NameStr(column->attname)) == 0;
		if (!is_wanted ||
			(column->attgenerated != '\0' && column->attgenerated != ATTRIBUTE_GENERATED_STORED))
			left_out = bms_add_member(left_out, i);
	}
	return left_out;
}

static Capture
read_capture(Relation table, const Trigger *trigger)
{
	Jsonb *options = json_parse(trigger->tgargs[0]);
	Capture capture = {
		.trigger = trigger->tgoid,
		.name = json_get_text(options, "name"),
		.queue = json_get_text(options, "queue"),
		.left_out = columns_left_out(RelationGetDescr(table), json_get_texts(options, "columns")),
		.key_columns =
			row_key_columns(RelationGetDescr(table), json_get_texts(options, "key_columns")),
		.has_condition = json_get_boolean(options, "has_condition"),
		.skips_unchanged = json_get_boolean(options, "skip_unchanged"),
		.has_transaction_header = json_get_boolean(options, "transaction_header"),
		.sends_truncates = json_get_boolean(options, "truncate"),
	};

	if (capture.name == NULL || capture.queue == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("trigger \"%s\" is not a capture", trigger->tgname),
				errhint("Drop it, and call dbqueue.create_capture()."));
	capture.root_trigger = capture_trigger_root(capture.trigger, &capture.table);
	return capture;
}

const Capture *
capture_of_trigger(Relation table, const Trigger *trigger)
{
	TableCaptures *known = cache_lookup(RelationGetRelid(table), build_table_captures);
	ListCell *cell;

	foreach(cell, known->captures)
	{
		if (((Capture *) lfirst(cell))->trigger == trigger->tgoid)
			return lfirst(cell);
	}

	Capture read = read_capture(table, trigger);
	MemoryContext caller = MemoryContextSwitchTo(known->memory);
	Capture *capture = palloc(sizeof(Capture));

	*capture = read;
	capture->name = pstrdup(read.name);
	capture->queue = pstrdup(read.queue);
	capture->left_out = bms_copy(read.left_out);
	capture->key_columns = list_copy(read.key_columns);
	known->captures = lappend(known->captures, capture);
	MemoryContextSwitchTo(caller);
	return capture;
}

bool
capture_trigger_calls(const Trigger *trigger, const char *function)
{
	return trigger->tgnargs == 1 &&
		   get_func_namespace(trigger->tgfoid) == get_namespace_oid(CATALOG_SCHEMA, false) &&
		   strcmp(get_func_name(trigger->tgfoid), function) == 0;
}

const Trigger *
capture_find_trigger(Relation table, const char *name)
{
	/* Reading the catalogs may rebuild the table's own list. */
	const TriggerDesc *triggers = CopyTriggerDesc(table->trigdesc);

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (capture_trigger_calls(trigger, "_capture") &&
			strcmp(capture_of_trigger(table, trigger)->name, name) == 0)
			return trigger;
	}
	return NULL;
}

static HeapTuple
class_row(Oid table)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));

	if (row == NULL)
		elog(ERROR, "cache lookup failed for relation %u", table);
	return row;
}

char *
capture_table_name(Oid table, Oid *owner)
{
	HeapTuple row = class_row(table);
	Form_pg_class form = (Form_pg_class) GETSTRUCT(row);
	char *name = psprintf("%s.%s", get_namespace_name(form->relnamespace), NameStr(form->relname));

	*owner = form->relowner;
	ReleaseSysCache(row);
	return name;
}

Oid
capture_table_owner(Oid table)
{
	HeapTuple row = class_row(table);
	Oid owner = ((Form_pg_class) GETSTRUCT(row))->relowner;

	ReleaseSysCache(row);
	return owner;
}

void
capture_name_in_error(void *name)
{
	errcontext("capture \"%s\"", (char *) name);
}
