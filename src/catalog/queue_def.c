#include "core/compat.h"

#include <math.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "catalog/cache.h"
#include "catalog/extension.h"
#include "catalog/name.h"
#include "catalog/queue_def.h"
#include "core/locks.h"
#include "json/json.h"

#define GUARD_TRIGGER "dbqueue_guard"
#define WATCH_TRIGGER "dbqueue_watch"
#define RELEASE_TRIGGER "dbqueue_release"
#define HISTORY_TRIGGER "dbqueue_history"

/* Adding more to the clock could overflow. */
#define LONGEST_PERIOD_SECONDS (1000.0 * SECS_PER_YEAR)

typedef struct CachedQueue
{
	QueueDef def;
	const char *defect; /* why the table is not usable as a queue, or NULL */
} CachedQueue;

typedef struct QueueTrigger
{
	bool is_enabled;
	TransactionId stamp;
	char *argument;
	Oid other_table; /* the one that a constraint trigger names */
} QueueTrigger;

/* Reads the catalog as it is now, whatever the transaction's snapshot. */
static QueueTrigger
read_trigger(Oid relid, const char *name)
{
	QueueTrigger trigger = {0};
	ScanKeyData keys[2];
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);

	ScanKeyInit(&keys[0], Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_trigger_tgname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(name));

	SysScanDesc scan = systable_beginscan(triggers, TriggerRelidNameIndexId, true, NULL, 2, keys);
	HeapTuple row = systable_getnext(scan);

	if (row != NULL)
	{
		Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(row);
		bool isnull;
		Datum arguments =
			heap_getattr(row, Anum_pg_trigger_tgargs, RelationGetDescr(triggers), &isnull);

		trigger.is_enabled = form->tgenabled != TRIGGER_DISABLED;
		trigger.stamp = HeapTupleHeaderGetRawXmin(row->t_data);
		trigger.other_table = form->tgconstrrelid;
		if (form->tgnargs == 1)
			trigger.argument = pstrdup(VARDATA_ANY(DatumGetByteaPP(arguments)));
	}
	systable_endscan(scan);
	table_close(triggers, AccessShareLock);
	return trigger;
}

static bool
option_is(Jsonb *options, const char *key, const char *value)
{
	const char *actual = json_get_text(options, key);

	return actual != NULL && strcmp(actual, value) == 0;
}

/* 0 if the option is not set. Converts through text, so as to accept what the views accept. */
static Datum
integer_option(Jsonb *options, const char *key, PGFunction input)
{
	JsonbValue *value = getKeyJsonValueFromContainer(&options->root, key, (int) strlen(key), NULL);
	char *text = "0";

	if (value != NULL && value->type != jbvNull)
		text = JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);
	return DirectFunctionCall1(input, CStringGetDatum(text));
}

/* In microseconds; negative if the interval is, or is too long. */
static int64
parse_period(const char *text)
{
	Datum period = DirectFunctionCall3(interval_in, CStringGetDatum(text),
									   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	double seconds =
		DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), period));

	return seconds < 0 || seconds > LONGEST_PERIOD_SECONDS ? -1
														   : (int64) rint(seconds * USECS_PER_SEC);
}

/* False if one of them is out of range. */
static bool
parse_periods(QueueDef *def, Jsonb *options)
{
	const char *history = json_get_text(options, "history");
	List *waits = json_get_texts(options, "backoff");

	def->history_us = history == NULL || def->is_source ? 0 : parse_period(history);
	def->backoff_count = list_length(waits);
	def->backoff_us = palloc(sizeof(int64) * def->backoff_count);
	for (int i = 0; i < def->backoff_count; i++)
	{
		def->backoff_us[i] = parse_period(list_nth(waits, i));
		if (def->backoff_us[i] < 0)
			return false;
	}
	return def->history_us >= 0;
}

static Jsonb *
parse_options(QueueDef *def, const char *argument)
{
	Jsonb *options = json_parse(argument);

	def->is_visible = option_is(options, "layout", "visible");
	def->is_source = option_is(options, "role", "source");
	def->by_priority = option_is(options, "ordering", "priority") && !def->is_source;
	def->message_types = json_get_texts(options, "message_types");
	def->capacity = DatumGetInt64(integer_option(options, "capacity", int8in));
	def->max_attempts = DatumGetInt32(integer_option(options, "max_attempts", int4in));
	def->dead_letter = json_get_text(options, "dead_letter");
	def->leading_fields = DatumGetInt32(integer_option(options, "leading_fields", int4in));
	if (!parse_periods(def, options))
		return NULL;
	limits_parse(&def->limits, options);
	if (def->limits.is_set &&
		(def->is_source || (def->by_priority && limits_have_key(&def->limits))))
		return NULL;
	return def->message_types == NIL ? NULL : options;
}

/*
 * NULL if they are malformed: one owner's trigger must not break what lists all queues. Parsing
 * holds nothing but memory, so its errors need no subtransaction.
 */
static Jsonb *
try_parse_options(QueueDef *def, const char *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	Jsonb *volatile options = NULL;

	PG_TRY();
	{
		options = parse_options(def, argument);
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());

		MemoryContextSwitchTo(caller);
		if (category == ERRCODE_OPERATOR_INTERVENTION ||
			category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_TRANSACTION_ROLLBACK)
			PG_RE_THROW();
		FlushErrorState();
	}
	PG_END_TRY();
	return options;
}

static const char *
read_options(QueueDef *def)
{
	QueueTrigger guard = read_trigger(def->relid, GUARD_TRIGGER);
	QueueTrigger watch = read_trigger(def->relid, WATCH_TRIGGER);

	if (!guard.is_enabled || !watch.is_enabled || guard.argument == NULL)
		return "Its triggers are missing or disabled.";
	def->watch_stamp = watch.stamp;
	if (try_parse_options(def, guard.argument) == NULL)
		return "The options in its trigger \"" GUARD_TRIGGER "\" are malformed.";
	if (def->limits.is_set && !read_trigger(def->relid, RELEASE_TRIGGER).is_enabled)
		return "Its trigger \"" RELEASE_TRIGGER "\" is missing or disabled.";
	if (def->history_us > 0)
		def->history_table = read_trigger(def->relid, HISTORY_TRIGGER).other_table;
	if (def->history_us > 0 && !OidIsValid(def->history_table))
		return "Its history table, or its trigger \"" HISTORY_TRIGGER "\", is missing.";
	return NULL;
}

static int
find_column(TupleDesc columns, const char *name, Oid type)
{
	for (int i = HEADER_COLUMNS; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (column->atttypid == type && strcmp(NameStr(column->attname), name) == 0)
			return i;
	}
	return -1;
}

static int
find_lease_column(const QueueDef *def, LeaseColumn column)
{
	return find_column(def->columns, lease_columns[column].name, lease_columns[column].type);
}

static const char *
map_columns(QueueDef *def)
{
	int fixed = def->is_visible ? HEADER_COLUMNS : MESSAGE_COLUMNS;

	for (int i = 0; i < fixed; i++)
	{
		if (i >= def->columns->natts ||
			TupleDescAttr(def->columns, i)->atttypid != message_columns[i].type ||
			TupleDescAttr(def->columns, i)->attnotnull != message_columns[i].is_required)
			return "Its header columns have been altered.";
	}

	def->lease_column = find_lease_column(def, LEASE_NONCE);
	def->holder_column = find_lease_column(def, LEASE_HOLDER);
	def->error_column = find_lease_column(def, LEASE_ERROR);
	if (def->lease_column < 0 || def->holder_column < 0 || def->error_column < 0)
		return "Its lease columns have been altered.";
	return NULL;
}

static const char *
map_fields(QueueDef *def)
{
	const char *name = linitial(def->message_types);

	if (!OidIsValid(extension_relation(TYPE_SCHEMA, name)))
		return psprintf("Its message type \"%s\" does not exist.", name);

	const MessageType *type = message_type_lookup(name);

	if (type == NULL)
		return "A visible queue needs a message type with columns.";
	def->field_count = type->field_count;
	for (int i = 0; i < type->field_count; i++)
	{
		const Field *field = &type->fields[i];

		def->field_columns[i] = find_column(def->columns, field->name, field->type);
		if (def->field_columns[i] < 0)
			return psprintf("It lacks column \"%s\" of its message type.", field->name);
	}
	return NULL;
}

/*
 * Looks for pg_repack's trigger. The engine fires no trigger, so pg_repack would miss its changes
 * and put back an outdated copy. The DDL guard refuses all such triggers, but a database that has
 * not been updated has no guard.
 */
static const char *
find_copier(Relation table)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
	{
		const char *name = table->trigdesc->triggers[i].tgname;

		if (strcmp(name, "repack_trigger") == 0)
			return psprintf(
				"Trigger \"%s\" expects to see each change of the table, and would not.", name);
	}
	return NULL;
}

/*
 * Fills in the definition. Returns why the table is not usable as a queue, or NULL, as do the steps
 * that it calls.
 */
static const char *
read_definition(QueueDef *def, Relation table)
{
	const char *defect;

	if (table->rd_rel->relkind != RELKIND_RELATION || table->rd_rel->relam != HEAP_TABLE_AM_OID ||
		!RelationIsPermanent(table))
		return "It is not an ordinary, logged table.";
	if (RelationGetNamespace(table) != get_namespace_oid(QUEUE_SCHEMA, true))
		return "It is not in schema \"" QUEUE_SCHEMA "\".";
	if ((defect = read_options(def)) != NULL || (defect = map_columns(def)) != NULL)
		return defect;
	if (def->is_visible && (defect = map_fields(def)) != NULL)
		return defect;
	if ((defect = limits_map_key(&def->limits, def->columns, def->is_visible)) != NULL)
		return defect;
	if ((defect = find_copier(table)) != NULL)
		return defect;

	LaneSpec spec = {def->is_source, def->by_priority, def->lease_column, &def->limits};

	return lane_index_map(table, &spec, def->lanes, &def->has_other_indexes);
}

static void *
build_queue(Oid relid)
{
	CachedQueue *cached = palloc0(sizeof(CachedQueue));
	Relation table = relation_open(relid, NoLock);

	extension_check_version();
	cached->def.relid = relid;
	cached->def.name = pstrdup(RelationGetRelationName(table));
	cached->def.owner = table->rd_rel->relowner;
	cached->def.columns = CreateTupleDescCopyConstr(RelationGetDescr(table));
	cached->defect = read_definition(&cached->def, table);
	relation_close(table, NoLock);
	return cached;
}

static const CachedQueue *
look_up(Oid relid)
{
	Assert(lock_is_held_on_table(relid, AccessShareLock));
	return cache_lookup(relid, build_queue);
}

const QueueDef *
queue_def_try_lookup(Oid relid)
{
	const CachedQueue *cached = look_up(relid);

	return cached->defect == NULL ? &cached->def : NULL;
}

const QueueDef *
queue_def_lookup(Oid relid)
{
	const CachedQueue *cached = look_up(relid);

	if (cached->defect != NULL)
		queue_def_report_defect(&cached->def, cached->defect);
	return &cached->def;
}

void
queue_def_report_defect(const QueueDef *queue, const char *defect)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("queue \"%s\" is not usable", queue->name), errdetail_internal("%s", defect),
			errhint("If it is being restored, wait. If it was altered by hand, undo that."));
}

void
queue_def_report_missing(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("queue \"%s\" does not exist", name),
			errhint("See dbqueue.queues, or call dbqueue.create_queue()."));
}

Oid
queue_def_resolve(const char *address)
{
	char *name = address_local_name("queue", address);
	Oid relid = extension_relation(QUEUE_SCHEMA, name);

	if (!OidIsValid(relid))
		queue_def_report_missing(name);
	return relid;
}

bool
queue_def_accepts(const QueueDef *queue, const char *message_type)
{
	ListCell *cell;

	foreach(cell, queue->message_types)
	{
		if (strcmp(lfirst(cell), message_type) == 0)
			return true;
	}
	return false;
}

PG_FUNCTION_INFO_V1(dbqueue_queue_options);

/* NULL for a table that is not a queue. Takes no lock on it. */
Datum
dbqueue_queue_options(PG_FUNCTION_ARGS)
{
	QueueTrigger guard = read_trigger(PG_GETARG_OID(0), GUARD_TRIGGER);
	QueueDef def;
	Jsonb *options = guard.argument == NULL ? NULL : try_parse_options(&def, guard.argument);

	if (options == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(options);
}

PG_FUNCTION_INFO_V1(dbqueue_linked_history);

Datum
dbqueue_linked_history(PG_FUNCTION_ARGS)
{
	Oid history = read_trigger(PG_GETARG_OID(0), HISTORY_TRIGGER).other_table;

	if (!OidIsValid(history))
		PG_RETURN_NULL();
	PG_RETURN_OID(history);
}
