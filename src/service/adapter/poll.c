/*
 * A poll locks unread rows one by one, enqueues them, and marks them with one statement. The lock,
 * the message and the mark share a transaction, so no row is taken twice or lost.
 *
 * An index on the queue or a trigger on the table may reject a row long after it was read. The poll
 * is then undone, and done again carefully: each row is written and marked in a subtransaction.
 */
#include "core/compat.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "core/settings.h"
#include "core/subtransaction.h"
#include "json/json.h"
#include "json/row_json.h"
#include "message/message_row.h"
#include "qtm/companion.h"
#include "qtm/statistics.h"
#include "queue/send/capacity.h"
#include "queue/send/enqueue.h"
#include "queue/send/flush.h"
#include "service/adapter/poll.h"
#include "service/adapter/poll_crash.h"
#include "service/adapter/poll_query.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rls.h"

/* How many rows that cannot be taken a poll looks past. */
#define MAX_REFUSED_ROWS 1000

/* A poll takes no further row once it has this much. */
#define MAX_BYTES ((Size) 64 * 1024 * 1024)

typedef struct Batch
{
	Poll *poll;
	Queue *queue;
	PollQuery query;
	const char *subject;
	const char *message_type;
	int64 raise_size;
	MemoryContext lasting; /* the caller's */
	PollCrashes crashes;
	bool is_careful;
	bool is_marking; /* the last thing that it has begun */
	bool is_full;
	bool has_seen_all;

	TupleTableSlot *row;
	Bitmapset *left_out;
	Jsonb *body;	 /* the row as an object, or in an array of one */
	Message message; /* with that body */

	/* The bodies of the next message, if messages are arrays. */
	MemoryContext group_memory;
	List *group;
	Size group_bytes;

	ArrayBuildState *tables;
	ArrayBuildState *places;
	Size bytes;
} Batch;

/* The status column is the poller's own business, so a message type need not have it. */
static Bitmapset *
columns_left_out(const Batch *batch, TupleDesc columns)
{
	Bitmapset *left_out = bms_add_member(bms_make_singleton(POLL_TABLEOID), POLL_CTID);
	char *status = json_get_text(batch->poll->options, "status_column");
	const MessageType *type = message_type_lookup(batch->message_type);

	if (status != NULL && type != NULL &&
		message_type_find_field(type, status, (int) strlen(status)) < 0)
		left_out = bms_add_member(left_out, SPI_fnumber(columns, status) - 1);
	return left_out;
}

/* Writes nothing, so its subtransaction uses no transaction id. */
static void
convert_row(void *argument)
{
	Batch *batch = argument;
	JsonbParseState *state = NULL;

	if (batch->raise_size > 1)
		(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);

	JsonbValue *body = row_json_push_exactly(&state, batch->row, batch->left_out);

	if (batch->raise_size > 1)
		body = pushJsonbValue(&state, WJB_END_ARRAY, NULL);
	batch->body = JsonbValueToJsonb(body);
	enqueue_compose(&batch->message, batch->queue, batch->message_type, batch->subject,
					batch->body);
	if (batch->queue->def->is_visible)
		(void) message_to_row(&batch->message, batch->queue->def, NULL);
}

/* A cancellation or a lack of memory is no fault of the row. */
static bool
is_about_row(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		   category == ERRCODE_PLPGSQL_ERROR || category == ERRCODE_TRIGGERED_ACTION_EXCEPTION ||
		   category == ERRCODE_FEATURE_NOT_SUPPORTED;
}

static void
send_group(Batch *batch)
{
	JsonbParseState *state = NULL;
	Message message;
	ListCell *cell;

	if (batch->group == NIL)
		return;

	MemoryContext caller = MemoryContextSwitchTo(batch->group_memory);

	(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	foreach(cell, batch->group)
		(void) pushJsonbValue(&state, WJB_ELEM,
							  getIthJsonbValueFromContainer(&((Jsonb *) lfirst(cell))->root, 0));
	enqueue_compose(&message, batch->queue, batch->message_type, batch->subject,
					JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL)));
	(void) enqueue_send(batch->queue, &message);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(batch->group_memory);
	batch->group = NIL;
	batch->group_bytes = 0;
}

/* False if the queue has no room. That is an error only if nothing at all could be taken. */
static bool
send_row(Batch *batch)
{
	/* No less than what the row adds to an array, padding included. */
	Size size = message_size(&batch->message);

	if (list_length(batch->group) == batch->raise_size ||
		batch->group_bytes + size > (Size) setting_max_message_size)
		send_group(batch);

	if (batch->poll->taken == 0)
		capacity_reserve(batch->queue, 1);
	else if (batch->group == NIL && capacity_reserve_up_to(batch->queue, 1) == 0)
		return false;

	batch->bytes += size;
	if (batch->raise_size == 1)
	{
		(void) enqueue_send(batch->queue, &batch->message);
		return true;
	}

	MemoryContext caller = MemoryContextSwitchTo(batch->group_memory);

	batch->group = lappend(batch->group,
						   memcpy(palloc(VARSIZE(batch->body)), batch->body, VARSIZE(batch->body)));
	batch->group_bytes += size;
	MemoryContextSwitchTo(caller);
	return true;
}

static void
remember(ArrayBuildState *array, const TupleTableSlot *row, int column)
{
	(void) accumArrayResult(array, row->tts_values[column], false, array->element_type,
							array->mcontext);
}

static void
forget_rows(Batch *batch)
{
	batch->tables = initArrayResult(OIDOID, CurrentMemoryContext, true);
	batch->places = initArrayResult(TIDOID, CurrentMemoryContext, true);
	batch->group = NIL;
	batch->group_bytes = 0;
}

static void
mark_rows(Batch *batch)
{
	int count = batch->places->nelems;
	Datum rows[] = {makeArrayResult(batch->tables, CurrentMemoryContext),
					makeArrayResult(batch->places, CurrentMemoryContext)};
	bool isnull;

	if (SPI_execute_plan(batch->query.mark, rows, NULL, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not mark the polled rows");
	if (DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull)) !=
		count)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				errmsg("rows of table \"%s\" are still unread after being marked",
					   RelationGetRelationName(batch->query.table)),
				errdetail("They would be taken again, so none was enqueued."),
				errhint("Look for a trigger that undoes the change, or a read_value that equals "
						"the unread_value."));
	SPI_freetuptable(SPI_tuptable);
}

/* For the rows that have been taken since forget_rows. */
static void
write_and_mark(Batch *batch)
{
	if (batch->places->nelems == 0)
		return;
	send_group(batch);
	if (batch->queue->def->has_other_indexes)
		flush_now();
	batch->is_marking = true;
	mark_rows(batch);

	/* A deferred check that fails here is laid to a row. In poll(), the transaction is the
	 * caller's. */
	if (batch->poll->service != NULL)
		AfterTriggerSetState(
			&(ConstraintsSetStmt){.type = T_ConstraintsSetStmt, .deferred = false});
}

static void
add_row(Batch *batch)
{
	batch->is_full = !send_row(batch);
	if (batch->is_full)
		return;
	remember(batch->tables, batch->row, POLL_TABLEOID);
	remember(batch->places, batch->row, POLL_CTID);
}

static void
take_row_alone(void *argument)
{
	Batch *batch = argument;

	forget_rows(batch);
	convert_row(batch);
	add_row(batch);
	write_and_mark(batch);
}

static void
note_refusal(Batch *batch, HeapTuple row, const char *reason)
{
	if (batch->poll->refusal != NULL)
		return;
	batch->poll->refusal = MemoryContextStrdup(
		batch->lasting,
		psprintf("row %s cannot be %s: %s",
				 poll_query_name_row(&batch->query, row, batch->row->tts_tupleDescriptor),
				 batch->is_marking ? "marked" : "enqueued", reason));
}

static void
take_row(Batch *batch, HeapTuple row)
{
	(void) ExecStoreHeapTuple(row, batch->row, false);
	batch->is_marking = false;
	if (!poll_crashes_admit(&batch->crashes, row))
	{
		note_refusal(batch, row, "the server has crashed over it, so it waits until it is updated");
		return;
	}

	ErrorData *error = subtransaction_try(batch->is_careful ? take_row_alone : convert_row, batch);

	if (error != NULL && !is_about_row(error))
		ReThrowError(error);
	if (error != NULL)
	{
		note_refusal(batch, row, error->message);
		return;
	}
	if (!batch->is_careful)
		add_row(batch);
	batch->poll->taken += !batch->is_full;
}

static void
take_rows(void *argument)
{
	Batch *batch = argument;
	Poll *poll = batch->poll;
	int64 limit = poll->max_rows + MAX_REFUSED_ROWS;
	Portal portal =
		SPI_cursor_open(NULL, batch->query.take, (Datum[]){Int64GetDatum(limit)}, NULL, false);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue polled row", ALLOCSET_DEFAULT_SIZES);

	batch->row = MakeSingleTupleTableSlot(CreateTupleDescCopy(portal->tupDesc), &TTSOpsHeapTuple);
	batch->left_out = columns_left_out(batch, portal->tupDesc);
	batch->bytes = 0;
	batch->is_full = batch->has_seen_all = false;
	poll->taken = 0;
	poll->refusal = NULL;
	forget_rows(batch);

	for (; !batch->is_full && poll->taken < poll->max_rows && batch->bytes < MAX_BYTES; limit--)
	{
		SPI_cursor_fetch(portal, true, 1);
		if (SPI_processed == 0)
		{
			batch->has_seen_all = limit > 0;
			break;
		}

		SPITupleTable *fetched = SPI_tuptable;
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		take_row(batch, fetched->vals[0]);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		SPI_freetuptable(fetched);
	}
	ExecDropSingleTupleTableSlot(batch->row);
	SPI_cursor_close(portal);
	if (!batch->is_careful)
		write_and_mark(batch);
}

/* If no row at all can be marked, a caller of poll() gets the error itself. */
static void
take_rows_either_way(Batch *batch)
{
	ErrorData *error = batch->is_careful ? NULL : subtransaction_try(take_rows, batch);
	bool was_marking = batch->is_marking;

	if (!batch->is_careful && error == NULL)
		return;
	if (error != NULL && !is_about_row(error))
		ReThrowError(error);
	batch->is_careful = true;
	take_rows(batch);
	if (error != NULL && was_marking && batch->poll->taken == 0 && batch->poll->service == NULL)
		ReThrowError(error);
}

static void
refuse_row_security(Relation table)
{
	if (check_enable_rls(RelationGetRelid(table), InvalidOid, true) == RLS_ENABLED)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("table \"%s\" has row-level security that applies to role \"%s\"",
				   RelationGetRelationName(table), GetUserNameFromId(GetUserId(), false)),
			errdetail("A poller never bypasses policies, and under them would leave rows behind "
					  "unnoticed."),
			errhint("Poll as a role to which the policies do not apply."));
}

void
poll_run(Poll *poll)
{
	Batch batch = {.poll = poll,
				   .lasting = CurrentMemoryContext,
				   .queue = queue_open_table(poll->queue, QUEUE_ENQUEUE),
				   .subject = json_get_text(poll->options, "subject"),
				   .message_type = json_get_text(poll->options, "message_type"),
				   .raise_size = json_get_integer(poll->options, "max_raise_size", 1)};
	int settings = settings_begin_portable();

	SPI_connect();
	batch.query = poll_query_prepare(poll->options);
	refuse_row_security(batch.query.table);
	batch.group_memory =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue polled rows", ALLOCSET_DEFAULT_SIZES);
	if (poll->service != NULL)
	{
		companion_release_catalog(poll->service);
		batch.crashes = poll_crashes_begin(poll->service);
		batch.is_careful = batch.crashes.seeks_culprit;
	}

	/* What the caller has enqueued before must not be laid to a row. */
	if (batch.queue->def->has_other_indexes)
		flush_now();
	take_rows_either_way(&batch);
	poll_crashes_end(&batch.crashes, batch.has_seen_all);
	if (poll->taken > 0)
		statistics_count(&poll->id, poll->queue, poll->taken);
	statistics_set_error(&poll->id, poll->queue, poll->refusal);

	table_close(batch.query.table, NoLock);
	SPI_finish();
	queue_close(batch.queue);

	/* Also undoes what the table's triggers have set. */
	AtEOXact_GUC(false, settings);
}
