/* The SQL functions for leases. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "core/arguments.h"
#include "message/message_row.h"
#include "queue/api/output.h"
#include "queue/history/history.h"
#include "queue/take/lease.h"

#define MAX_REASON_BYTES 1024

typedef struct Receive
{
	Output output;
	int64 lease_us;
	text *holder;
} Receive;

/* `row` stays the version before the lease, so the new msg_due and attempt are put in here. */
static bool
claim_on_lease(Take *take, Queue *queue, TupleTableSlot *row)
{
	Receive *receive = take->argument;
	TimestampTz until = Min(take->now + receive->lease_us, END_TIMESTAMP - 1);
	Receipt receipt;
	Message message;

	if (!lease_grant(take, queue, row, until, receive->holder, &receipt))
		return false;

	MemoryContext caller = MemoryContextSwitchTo(receive->output.scratch);

	message_from_row(&message, queue->def, row);
	message_set(&message, MSG_DUE, TimestampTzGetDatum(until), false);
	message_set(&message, MSG_ATTEMPTS,
				Int32GetDatum(DatumGetInt32(message.values[MSG_ATTEMPTS]) + 1), false);
	output_message(&receive->output, &message, receipt_format(receipt));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(receive->output.scratch);
	return true;
}

/* Consumers often share a login, and a lease outlasts its pid, so the application is named too. */
static text *
this_holder(void)
{
	return cstring_to_text(psprintf("%s (pid %d)%s%s", GetUserNameFromId(GetSessionUserId(), false),
									MyProcPid, *application_name != '\0' ? ", " : "",
									application_name));
}

PG_FUNCTION_INFO_V1(dbqueue_receive);

/* (queue, max_messages, lease, wait, subject, id, message_type) */
Datum
dbqueue_receive(PG_FUNCTION_ARGS)
{
	char *address = argument_required_text(fcinfo, 0, "queue");
	Queue *queue = queue_open(address, QUEUE_CONSUME);
	TimestampTz now = GetCurrentTimestamp();
	Receive receive = {
		.lease_us = argument_later_deadline(fcinfo, 2, "lease", now) - now,
		.holder = this_holder(),
	};
	Take take = {.selector = selector_from_arguments(fcinfo, 4, true),
				 .max_messages = argument_count(fcinfo, 1, "max_messages"),
				 .claim = claim_on_lease,
				 .argument = &receive,
				 .call = fcinfo,
				 .changes_rows = true};

	output_begin(&receive.output, fcinfo);
	take_waiting(&take, queue, address, argument_wait(fcinfo, 3));
	return (Datum) 0;
}

static Queue *
queue_argument(FunctionCallInfo fcinfo)
{
	return queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_CONSUME);
}

static Receipt
receipt_argument(FunctionCallInfo fcinfo)
{
	return receipt_parse(argument_required_text(fcinfo, 1, "receipt"));
}

PG_FUNCTION_INFO_V1(dbqueue_ack);

Datum
dbqueue_ack(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_argument(fcinfo);
	Receipt receipt = receipt_argument(fcinfo);
	int held = lease_acknowledge(queue, &receipt, 1);

	queue_close(queue);
	PG_RETURN_BOOL(held == 1);
}

PG_FUNCTION_INFO_V1(dbqueue_complete);

/* (queue, receipt, result) */
Datum
dbqueue_complete(PG_FUNCTION_ARGS)
{
	extension_require_execute("ack");

	Queue *queue = queue_argument(fcinfo);
	Jsonb *result = PG_ARGISNULL(2) ? NULL : PG_GETARG_JSONB_P(2);

	history_check_result(queue, result);

	bool was_held = lease_complete(queue, receipt_argument(fcinfo), result);

	queue_close(queue);
	PG_RETURN_BOOL(was_held);
}

PG_FUNCTION_INFO_V1(dbqueue_ack_batch);

Datum
dbqueue_ack_batch(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_argument(fcinfo);
	Datum *texts = NULL;
	bool *nulls = NULL;
	int count = 0;

	/* array_agg gives NULL when nothing was received. */
	if (!PG_ARGISNULL(1))
		deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &texts,
						  &nulls, &count);

	Receipt *receipts = palloc(sizeof(Receipt) * count);

	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("receipt must not be null"),
					errhint("Pass the receipts as dbqueue.receive() returned them."));
		receipts[i] = receipt_parse(TextDatumGetCString(texts[i]));
	}

	int held = lease_acknowledge(queue, receipts, count);

	queue_close(queue);
	PG_RETURN_INT32(held);
}

/* A reason is cut short rather than refused, since the caller is already handling a failure. */
static text *
shortened(text *reason)
{
	if (reason == NULL)
		return NULL;
	return cstring_to_text_with_len(
		VARDATA_ANY(reason),
		pg_mbcliplen(VARDATA_ANY(reason), (int) VARSIZE_ANY_EXHDR(reason), MAX_REASON_BYTES));
}

PG_FUNCTION_INFO_V1(dbqueue_nack);

/* (queue, receipt, delay, reason, retry) */
Datum
dbqueue_nack(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_argument(fcinfo);
	Receipt receipt = receipt_argument(fcinfo);
	Refusal refusal = {.has_due = !PG_ARGISNULL(2),
					   .reason = shortened(argument_optional_text(fcinfo, 3)),
					   .retry = DatumGetBool(argument_required(fcinfo, 4, "retry"))};

	if (refusal.has_due)
		refusal.due = argument_deadline(fcinfo, 2, "delay", GetCurrentTimestamp());

	int held = lease_refuse(queue, &receipt, 1, &refusal);

	queue_close(queue);
	PG_RETURN_BOOL(held == 1);
}

PG_FUNCTION_INFO_V1(dbqueue_release);

/* (queue, receipt, delay) */
Datum
dbqueue_release(PG_FUNCTION_ARGS)
{
	extension_require_execute("nack");

	Queue *queue = queue_argument(fcinfo);
	Receipt receipt = receipt_argument(fcinfo);
	TimestampTz now = GetCurrentTimestamp();
	int held = lease_release(queue, &receipt, 1,
							 PG_ARGISNULL(2) ? now : argument_deadline(fcinfo, 2, "delay", now));

	queue_close(queue);
	PG_RETURN_BOOL(held == 1);
}

PG_FUNCTION_INFO_V1(dbqueue_extend_lease);

Datum
dbqueue_extend_lease(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_argument(fcinfo);
	Receipt receipt = receipt_argument(fcinfo);
	int held = lease_extend(queue, &receipt, 1,
							argument_later_deadline(fcinfo, 2, "lease", GetCurrentTimestamp()));

	queue_close(queue);
	PG_RETURN_BOOL(held == 1);
}
