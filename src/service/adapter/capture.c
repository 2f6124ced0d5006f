/*
 * A capture enqueues a message for each change to a table. It is a row trigger whose argument holds
 * its definition, so it is dumped with its table and copied to each partition. It enqueues with the
 * rights of the table's owner, so those who write to the table need no right on the queue.
 */
#include "core/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/cache.h"
#include "json/json.h"
#include "json/row_json.h"
#include "json/row_key.h"
#include "message/session_headers.h"
#include "queue/api/guard.h"
#include "queue/send/capacity.h"
#include "queue/send/compose.h"
#include "queue/send/enqueue.h"

/* One trigger of one table or partition. */
typedef struct Capture
{
	Oid trigger;
	Oid table; /* the one that was captured: for a partition, an ancestor */
	char *name;
	char *queue;
	Bitmapset *left_out; /* the columns that are no part of the message */
	List *key_columns;	 /* see row_key.h; NIL if its messages have no key */
} Capture;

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

/*
 * Follows a partition's trigger up to the one that it was copied from, and returns that one's
 * table.
 */
static Oid
captured_table(Oid trigger)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	Oid table = InvalidOid;

	while (OidIsValid(trigger))
	{
		ScanKeyData key;

		ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(trigger));

		SysScanDesc scan = systable_beginscan(triggers, TriggerOidIndexId, true, NULL, 1, &key);
		HeapTuple row = systable_getnext(scan);

		if (row == NULL)
			elog(ERROR, "could not find trigger %u", trigger);
		table = ((Form_pg_trigger) GETSTRUCT(row))->tgrelid;
		trigger = ((Form_pg_trigger) GETSTRUCT(row))->tgparentid;
		systable_endscan(scan);
	}
	table_close(triggers, AccessShareLock);
	return table;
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
read_capture(const TriggerData *event)
{
	Jsonb *options = json_parse(event->tg_trigger->tgargs[0]);
	Capture capture = {
		.trigger = event->tg_trigger->tgoid,
		.table = captured_table(event->tg_trigger->tgoid),
		.name = json_get_text(options, "name"),
		.queue = json_get_text(options, "queue"),
		.left_out = columns_left_out(RelationGetDescr(event->tg_relation),
									 json_get_texts(options, "columns")),
		.key_columns = row_key_columns(RelationGetDescr(event->tg_relation),
									   json_get_texts(options, "key_columns")),
	};

	if (capture.name == NULL || capture.queue == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("trigger \"%s\" is not a capture", event->tg_trigger->tgname),
				errhint("Drop it, and call dbqueue.create_capture()."));
	return capture;
}

static const Capture *
find_capture(const TriggerData *event)
{
	TableCaptures *table = cache_lookup(RelationGetRelid(event->tg_relation), build_table_captures);
	ListCell *cell;

	foreach(cell, table->captures)
	{
		if (((Capture *) lfirst(cell))->trigger == event->tg_trigger->tgoid)
			return lfirst(cell);
	}

	Capture read = read_capture(event);
	MemoryContext caller = MemoryContextSwitchTo(table->memory);
	Capture *capture = palloc(sizeof(Capture));

	*capture = (Capture){read.trigger,
						 read.table,
						 pstrdup(read.name),
						 pstrdup(read.queue),
						 bms_copy(read.left_out),
						 list_copy(read.key_columns)};
	table->captures = lappend(table->captures, capture);
	MemoryContextSwitchTo(caller);
	return capture;
}

/*
 * Returns the table's qualified name, and its owner. The name is not cached, since renaming a
 * partitioned table or a schema does not invalidate the partitions.
 */
static char *
describe_table(Oid relid, Oid *owner)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (row == NULL)
		elog(ERROR, "cache lookup failed for relation %u", relid);

	Form_pg_class form = (Form_pg_class) GETSTRUCT(row);
	char *name = psprintf("%s.%s", get_namespace_name(form->relnamespace), NameStr(form->relname));

	*owner = form->relowner;
	ReleaseSysCache(row);
	return name;
}

/* Opens the queue with that role's rights. No user's code runs under the borrowed identity. */
static Queue *
open_queue_as(Oid role, const char *address)
{
	Oid user;
	int security_context;

	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(role, security_context | SECURITY_LOCAL_USERID_CHANGE);

	Queue *queue = queue_open(address, QUEUE_ENQUEUE);

	SetUserIdAndSecContext(user, security_context);
	return queue;
}

static void
push_row(JsonbParseState **state, char *key, TupleTableSlot *row, const Capture *capture)
{
	JsonbValue name = {.type = jbvString, .val.string = {(int) strlen(key), key}};

	(void) pushJsonbValue(state, WJB_KEY, &name);
	(void) row_json_push(state, row, capture->left_out);
}

/* An insert has no old row, and a delete no new one. The key may be NULL. */
static void
enqueue_change(const Capture *capture, TupleTableSlot *old_row, TupleTableSlot *new_row, Jsonb *key)
{
	const char *operation = old_row == NULL ? "insert" : new_row == NULL ? "delete" : "update";
	JsonbParseState *state = NULL;
	Oid owner;
	char *table = describe_table(capture->table, &owner);

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	json_push_text(&state, "op", operation);
	json_push_text(&state, "table", table);
	if (old_row != NULL)
		push_row(&state, "old", old_row, capture);
	if (new_row != NULL)
		push_row(&state, "new", new_row, capture);

	Jsonb *body = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
	Queue *queue = open_queue_as(owner, capture->queue);
	Message message;

	enqueue_compose(&message, queue, JSON_MESSAGE_TYPE, psprintf("%s.%s", table, operation), body);
	if (key != NULL)
		message_set(&message, MSG_HEADERS, JsonbPGetDatum(json_with_member(NULL, "key", key)),
					false);
	if (session_headers_merge(&message))
		compose_check_size(queue, &message);
	capacity_reserve(queue, 1);
	(void) enqueue_send(queue, &message);
	queue_close(queue);
}

static Jsonb *
key_of(const Capture *capture, TupleTableSlot *row)
{
	return capture->key_columns == NIL ? NULL : row_key(row, capture->key_columns);
}

/* A message has one key, but a row that changes its key must keep its order under both. */
static void
enqueue_update(const Capture *capture, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	Jsonb *old_key = key_of(capture, old_row);
	Jsonb *new_key = key_of(capture, new_row);

	if (old_key == NULL || compareJsonbContainers(&old_key->root, &new_key->root) == 0)
		enqueue_change(capture, old_row, new_row, old_key);
	else
	{
		enqueue_change(capture, old_row, NULL, old_key);
		enqueue_change(capture, NULL, new_row, new_key);
	}
}

static void
enqueue_event(const Capture *capture, const TriggerData *event)
{
	TupleTableSlot *row = event->tg_trigslot;

	if (TRIGGER_FIRED_BY_INSERT(event->tg_event))
		enqueue_change(capture, NULL, row, key_of(capture, row));
	else if (TRIGGER_FIRED_BY_UPDATE(event->tg_event))
		enqueue_update(capture, row, event->tg_newslot);
	else
		enqueue_change(capture, row, NULL, key_of(capture, row));
}

static void
name_capture(void *name)
{
	errcontext("capture \"%s\"", (char *) name);
}

PG_FUNCTION_INFO_V1(dbqueue_capture);

Datum
dbqueue_capture(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(event->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(event->tg_event) || event->tg_trigger->tgnargs != 1)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("dbqueue._capture() must be an AFTER ROW trigger with one argument"),
				errhint("Call dbqueue.create_capture()."));

	const Capture *capture = find_capture(event);

	if (TRIGGER_FIRED_BY_INSERT(event->tg_event) && guard_is_restoring(capture->table))
		return PointerGetDatum(NULL);

	ErrorContextCallback context = {error_context_stack, name_capture, capture->name};

	error_context_stack = &context;
	enqueue_event(capture, event);
	error_context_stack = context.previous;
	return PointerGetDatum(NULL);
}
