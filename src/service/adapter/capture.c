/* The triggers that enqueue a message for each change to a table; see capture_def.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "catalog/partition.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/snapmgr.h"

#include "core/role.h"
#include "queue/api/guard.h"
#include "queue/send/capacity.h"
#include "service/adapter/capture_condition.h"
#include "service/adapter/capture_message.h"

/* An insert has no old row, and a delete no new one. The key may be NULL. */
static void
enqueue_change(const Capture *capture, TupleTableSlot *old_row, TupleTableSlot *new_row, Jsonb *key)
{
	const char *operation = old_row == NULL ? "insert" : new_row == NULL ? "delete" : "update";
	CaptureSender sender;

	capture_sender_open(&sender, capture, operation);
	capacity_reserve(sender.queue, 1);
	capture_send_row(&sender, old_row, new_row, key);
	capture_sender_close(&sender);
}

/*
 * Compares bytes, since values that are equal, such as 1.0 and 1.00, may be sent differently. The
 * first test spares reading a long value that the update has left where it was.
 */
static bool
is_same_value(Datum before, Datum after, Form_pg_attribute column)
{
	return datumIsEqual(before, after, column->attbyval, column->attlen) ||
		   datum_image_eq(before, after, column->attbyval, column->attlen);
}

static bool
changes_a_captured_column(const Capture *capture, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	slot_getallattrs(old_row);
	slot_getallattrs(new_row);
	for (int i = 0; i < old_row->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(old_row->tts_tupleDescriptor, i);

		if (column->attisdropped || bms_is_member(i, capture->left_out))
			continue;
		if (old_row->tts_isnull[i] != new_row->tts_isnull[i])
			return true;
		if (!old_row->tts_isnull[i] &&
			!is_same_value(old_row->tts_values[i], new_row->tts_values[i], column))
			return true;
	}
	return false;
}

/* A message has one key, but a row that changes its key must keep its order under both. */
static void
enqueue_update(const Capture *capture, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	Jsonb *old_key = capture_key(capture, old_row);
	Jsonb *new_key = capture_key(capture, new_row);

	if (old_key != NULL && compareJsonbContainers(&old_key->root, &new_key->root) != 0)
	{
		enqueue_change(capture, old_row, NULL, old_key);
		enqueue_change(capture, NULL, new_row, new_key);
	}
	else if (!capture->skips_unchanged || changes_a_captured_column(capture, old_row, new_row))
		enqueue_change(capture, old_row, new_row, old_key);
}

/* Leaves only the rows that meet the condition, which is compiled once for each statement. */
static void
apply_condition(const Capture *capture, FunctionCallInfo fcinfo, TupleTableSlot **old_row,
				TupleTableSlot **new_row)
{
	FmgrInfo *function = fcinfo->flinfo;
	RoleSwitch saved = role_assume(capture_table_owner(capture->table));

	if (function->fn_extra == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(function->fn_mcxt);

		function->fn_extra =
			condition_compile(((TriggerData *) fcinfo->context)->tg_relation, capture);
		MemoryContextSwitchTo(caller);
	}
	if (*old_row != NULL && !condition_holds(function->fn_extra, *old_row))
		*old_row = NULL;
	if (*new_row != NULL && !condition_holds(function->fn_extra, *new_row))
		*new_row = NULL;
	role_restore(saved);
}

static void
enqueue_event(const Capture *capture, FunctionCallInfo fcinfo)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;
	TupleTableSlot *old_row = NULL;
	TupleTableSlot *new_row = event->tg_trigslot;

	if (!TRIGGER_FIRED_BY_INSERT(event->tg_event))
	{
		old_row = event->tg_trigslot;
		new_row = TRIGGER_FIRED_BY_UPDATE(event->tg_event) ? event->tg_newslot : NULL;
	}
	if (capture->has_condition)
		apply_condition(capture, fcinfo, &old_row, &new_row);

	if (old_row != NULL && new_row != NULL)
		enqueue_update(capture, old_row, new_row);
	else if (old_row != NULL || new_row != NULL)
		enqueue_change(capture, old_row, new_row,
					   capture_key(capture, old_row != NULL ? old_row : new_row));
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

	const Capture *capture = capture_of_trigger(event->tg_relation, event->tg_trigger);

	if (TRIGGER_FIRED_BY_INSERT(event->tg_event) && guard_is_restoring(capture->table))
		return PointerGetDatum(NULL);

	ErrorContextCallback context = {error_context_stack, capture_name_in_error, capture->name};

	error_context_stack = &context;
	enqueue_event(capture, fcinfo);
	error_context_stack = context.previous;
	return PointerGetDatum(NULL);
}

/* The tables that the latest TRUNCATE has sent a message for. The lists are in step. */
static struct
{
	FullTransactionId transaction;
	CommandId command;
	List *captures; /* by their root triggers */
	List *tables;
} truncated;

/*
 * TRUNCATE fires the trigger of a partitioned table, and then those of its partitions. Returns
 * false for a table that an earlier message of the statement covers.
 */
static bool
note_truncate(const Capture *capture, Oid table)
{
	FullTransactionId transaction = GetCurrentFullTransactionId();
	CommandId command = GetActiveSnapshot()->curcid;
	List *covering = lappend_oid(get_partition_ancestors(table), table);
	ListCell *earlier_capture;
	ListCell *earlier_table;

	if (!FullTransactionIdEquals(truncated.transaction, transaction) ||
		truncated.command != command)
	{
		truncated.transaction = transaction;
		truncated.command = command;
		truncated.captures = truncated.tables = NIL;
	}
	forboth(earlier_capture, truncated.captures, earlier_table, truncated.tables)
	{
		if (lfirst_oid(earlier_capture) == capture->root_trigger &&
			list_member_oid(covering, lfirst_oid(earlier_table)))
			return false;
	}

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	truncated.captures = lappend_oid(truncated.captures, capture->root_trigger);
	truncated.tables = lappend_oid(truncated.tables, table);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
enqueue_truncate(const Capture *capture, Relation table)
{
	char *partition = NULL;
	char *constraint = NULL;
	CaptureSender sender;
	Oid owner;

	if (RelationGetRelid(table) != capture->table)
	{
		partition = capture_table_name(RelationGetRelid(table), &owner);
		constraint =
			condition_text(table, (Node *) make_ands_explicit(RelationGetPartitionQual(table)));
	}
	capture_sender_open(&sender, capture, "truncate");
	capacity_reserve(sender.queue, 1);
	capture_send_truncate(&sender, partition, constraint);
	capture_sender_close(&sender);
}

static bool
would_fire(const Trigger *trigger)
{
	return trigger->tgenabled == TRIGGER_FIRES_ALWAYS ||
		   trigger->tgenabled == (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA
									  ? TRIGGER_FIRES_ON_REPLICA
									  : TRIGGER_FIRES_ON_ORIGIN);
}

PG_FUNCTION_INFO_V1(dbqueue_capture_truncate);

/* Its argument only names the capture. The row trigger on the same table decides all else. */
Datum
dbqueue_capture_truncate(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(event->tg_event) ||
		!TRIGGER_FIRED_BY_TRUNCATE(event->tg_event) || event->tg_trigger->tgnargs != 1)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("dbqueue._capture_truncate() must be an AFTER TRUNCATE trigger with one "
					   "argument"),
				errhint("Add truncate to the capture's operations with dbqueue.set_option()."));

	Relation table = event->tg_relation;
	const Trigger *row_trigger = capture_find_trigger(table, event->tg_trigger->tgargs[0]);

	if (row_trigger == NULL || !would_fire(row_trigger))
		return PointerGetDatum(NULL);

	const Capture *capture = capture_of_trigger(table, row_trigger);

	if (!capture->sends_truncates || !note_truncate(capture, RelationGetRelid(table)))
		return PointerGetDatum(NULL);

	ErrorContextCallback context = {error_context_stack, capture_name_in_error, capture->name};

	error_context_stack = &context;
	enqueue_truncate(capture, table);
	error_context_stack = context.previous;
	return PointerGetDatum(NULL);
}
