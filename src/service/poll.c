/*
 * A poll locks unread rows one by one, enqueues them, and marks them with one statement. The lock,
 * the message and the mark share a transaction, so no row is taken twice or lost.
 */
#include "core/compat.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "core/json.h"
#include "core/row_json.h"
#include "core/settings.h"
#include "core/subtransaction.h"
#include "qtm/companion.h"
#include "qtm/ledger.h"
#include "queue/capacity.h"
#include "queue/enqueue.h"
#include "service/poll.h"
#include "service/poll_query.h"

/* How many rows that cannot be enqueued a poll looks past. */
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

	JsonbValue *body = row_json_push(&state, batch->row, batch->left_out);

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
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION || category == ERRCODE_PLPGSQL_ERROR;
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

/* False to end the poll. What has to outlast the row goes into `lasting`. */
static bool
take_row(Batch *batch, HeapTuple row, MemoryContext lasting)
{
	Poll *poll = batch->poll;

	(void) ExecStoreHeapTuple(row, batch->row, false);

	ErrorData *error = subtransaction_try(convert_row, batch);

	if (error != NULL && !is_about_row(error))
		ReThrowError(error);
	if (error != NULL && poll->refusal == NULL)
		poll->refusal = MemoryContextStrdup(
			lasting,
			psprintf("row %s cannot be enqueued: %s",
					 poll_query_name_row(&batch->query, row, batch->row->tts_tupleDescriptor),
					 error->message));
	if (error != NULL)
		return true;
	if (!send_row(batch))
		return false;

	remember(batch->tables, batch->row, POLL_TABLEOID);
	remember(batch->places, batch->row, POLL_CTID);
	poll->taken++;
	return poll->taken < poll->max_rows && batch->bytes < MAX_BYTES;
}

static void
take_rows(Batch *batch, MemoryContext lasting)
{
	Datum limit = Int64GetDatum(batch->poll->max_rows + MAX_REFUSED_ROWS);
	Portal cursor = SPI_cursor_open(NULL, batch->query.take, &limit, NULL, false);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue polled row", ALLOCSET_DEFAULT_SIZES);
	bool goes_on = true;

	if (batch->poll->service != NULL)
		companion_release_catalog(batch->poll->service);
	batch->row = MakeSingleTupleTableSlot(CreateTupleDescCopy(cursor->tupDesc), &TTSOpsHeapTuple);
	batch->left_out = columns_left_out(batch, cursor->tupDesc);

	while (goes_on)
	{
		SPI_cursor_fetch(cursor, true, 1);
		if (SPI_processed == 0)
			break;

		SPITupleTable *fetched = SPI_tuptable;
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		goes_on = take_row(batch, fetched->vals[0], lasting);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		SPI_freetuptable(fetched);
	}
	send_group(batch);
	ExecDropSingleTupleTableSlot(batch->row);
	SPI_cursor_close(cursor);
}

static void
mark_rows(Batch *batch)
{
	Datum rows[] = {makeArrayResult(batch->tables, CurrentMemoryContext),
					makeArrayResult(batch->places, CurrentMemoryContext)};
	bool isnull;

	if (SPI_execute_plan(batch->query.mark, rows, NULL, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not mark the polled rows");
	if (DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull)) !=
		batch->poll->taken)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				errmsg("rows of table \"%s\" are still unread after being marked",
					   RelationGetRelationName(batch->query.table)),
				errdetail("They would be taken again, so none was enqueued."),
				errhint("Look for a trigger that undoes the change, or a read_value that equals "
						"the unread_value."));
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
	MemoryContext caller = CurrentMemoryContext;
	Batch batch = {.poll = poll,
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
	batch.tables = initArrayResult(OIDOID, CurrentMemoryContext, true);
	batch.places = initArrayResult(TIDOID, CurrentMemoryContext, true);

	take_rows(&batch, caller);
	if (poll->taken > 0)
	{
		mark_rows(&batch);
		ledger_count(&poll->id, poll->queue, poll->taken);
	}
	ledger_set_error(&poll->id, poll->queue, poll->refusal);

	table_close(batch.query.table, NoLock);
	SPI_finish();
	queue_close(batch.queue);

	/* Also undoes what the table's triggers have set. */
	AtEOXact_GUC(false, settings);
}
