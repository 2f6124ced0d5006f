/*
 * The enqueue functions. Rows are written only at commit, so a message is checked here, where an
 * error still points at the statement that passed it.
 */
#include "core/compat.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/name.h"
#include "core/arguments.h"
#include "core/settings.h"
#include "message/dead_letter_header.h"
#include "message/field.h"
#include "message/message_row.h"
#include "queue/send/capacity.h"
#include "queue/send/enqueue.h"
#include "queue/send/flush.h"
#include "queue/send/spool.h"
#include "queue/store/transaction.h"

static void
spool_message(Queue *queue, Message *message, const char *holder)
{
	const QueueDef *def = queue->def;
	QueueTransaction *transaction = transaction_of(queue);

	Assert(queue->lock_mode == RowExclusiveLock);
	Assert(!message->nulls[MSG_BODY] || message->type != NULL);
	message_set(message, MSG_NO, Int64GetDatum(0), false);
	spool_append(def->relid, flush_shape_of(def->columns, def->columns->natts),
				 message_to_row(message, def, holder));
	transaction->spooled++;
	transaction->counters.enqueued++;
}

void
enqueue_held_message(Queue *queue, Message *message, const char *holder)
{
	if (!message->nulls[MSG_HEADERS] && !queue->def->is_source)
		dead_letter_header_check(message);
	spool_message(queue, message, holder);
}

void
enqueue_message(Queue *queue, Message *message)
{
	enqueue_held_message(queue, message, NULL);
}

void
enqueue_dead_letter(Queue *queue, Message *message)
{
	spool_message(queue, message, NULL);
}

static char *
choose_type(const QueueDef *queue, text *given)
{
	if (given == NULL && list_length(queue->message_types) > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("queue \"%s\" takes several message types", queue->name),
				errhint("Say which one with the argument message_type."));
	if (given == NULL)
		return linitial(queue->message_types);

	char *name = name_fold("message type", text_to_cstring(given));

	/* If the type does not exist, say so, and not that the queue does not take it. */
	if (!queue_def_accepts(queue, name))
		(void) message_type_lookup(name);
	return name;
}

static void
set_time(Message *message, MessageColumn column, TimestampTz time)
{
	message_set(message, column, TimestampTzGetDatum(time), false);
}

static void
set_argument(Message *message, MessageColumn column, FunctionCallInfo fcinfo, int position)
{
	message_set(message, column, PG_GETARG_DATUM(position), PG_ARGISNULL(position));
}

/* Every enqueue function has the arguments priority, headers, delay and ttl in a row. */
static void
set_options(Message *message, FunctionCallInfo fcinfo, int priority)
{
	int headers = priority + 1;
	int delay = priority + 2;
	int ttl = priority + 3;
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz due = PG_ARGISNULL(delay) ? now : argument_deadline(fcinfo, delay, "delay", now);

	set_time(message, MSG_TIME, now);
	message_set(message, MSG_PRIORITY,
				PG_ARGISNULL(priority) ? Int32GetDatum(0) : PG_GETARG_DATUM(priority), false);
	if (due > now)
		set_time(message, MSG_DUE, due);
	if (!PG_ARGISNULL(ttl))
		set_time(message, MSG_EXPIRES, argument_later_deadline(fcinfo, ttl, "ttl", now));

	set_argument(message, MSG_HEADERS, fcinfo, headers);
	if (!PG_ARGISNULL(headers) && !JB_ROOT_IS_OBJECT(PG_GETARG_JSONB_P(headers)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("headers must be a JSON object"),
				errhint("Pass something like '{\"traceparent\": \"...\"}'."));
}

static void
start_message(Message *message, const Queue *queue, text *type)
{
	memset(message->nulls, true, sizeof(message->nulls));
	message->type = NULL;
	message_set(message, MSG_TYPE, CStringGetTextDatum(choose_type(queue->def, type)), false);
	message_check_accepted(message, queue->def);
	message_set(message, MSG_SENDER,
				CStringGetTextDatum(GetUserNameFromId(GetSessionUserId(), false)), false);
	message_set(message, MSG_ATTEMPTS, Int32GetDatum(0), false);
}

void
enqueue_check_size(const Queue *queue, const Message *message)
{
	Size size = message_size(message);

	if (size > (Size) setting_max_message_size)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("message for queue \"%s\" is too large", queue->def->name),
				errdetail("It has %zu bytes, and the limit is %d.", size, setting_max_message_size),
				errhint("Send a reference to the data, or raise dbqueue.max_message_size."));
}

static void
set_body(Message *message, const Queue *queue, NullableDatum body)
{
	if (body.isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("body of a message for queue \"%s\" must not be null", queue->def->name),
				errhint("For a JSON null, pass 'null'::jsonb."));
	message_set(message, MSG_BODY, body.value, false);
	message->type = NULL;
	enqueue_check_size(queue, message);
	fields_from_body(message);
	if (message->type != NULL)
		fields_check_readable(message, queue->def);
	if (!queue->def->is_visible)
		message_pin_times(message);
}

void
enqueue_compose(Message *message, const Queue *queue, const char *type, const char *subject,
				Jsonb *body)
{
	start_message(message, queue, type == NULL ? NULL : cstring_to_text(type));
	if (subject != NULL)
		message_set(message, MSG_SUBJECT, CStringGetTextDatum(subject), false);
	message_set(message, MSG_PRIORITY, Int32GetDatum(0), false);
	set_time(message, MSG_TIME, GetCurrentTimestamp());
	set_body(message, queue, (NullableDatum){.value = JsonbPGetDatum(body)});
}

Datum
enqueue_send(Queue *queue, Message *message)
{
	if (message->nulls[MSG_ID])
		message_set(message, MSG_ID,
					Int64GetDatum((int64) pg_atomic_fetch_add_u64(&queue->state->next_id, 1)),
					false);
	enqueue_message(queue, message);
	return message->values[MSG_ID];
}

static Datum
send_one(Queue *queue, Message *message)
{
	capacity_reserve(queue, 1);

	Datum id = enqueue_send(queue, message);

	queue_close(queue);
	return id;
}

PG_FUNCTION_INFO_V1(dbqueue_enqueue);

/* (queue, body, message_type, subject, id, priority, headers, delay, ttl) */
Datum
dbqueue_enqueue(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_ENQUEUE);
	Message message;

	start_message(&message, queue, argument_optional_text(fcinfo, 2));
	set_argument(&message, MSG_SUBJECT, fcinfo, 3);
	set_argument(&message, MSG_ID, fcinfo, 4);
	set_options(&message, fcinfo, 5);
	set_body(&message, queue, fcinfo->args[1]);
	return send_one(queue, &message);
}

PG_FUNCTION_INFO_V1(dbqueue_enqueue_fields);

/* (queue, subject, id, priority, headers, delay, ttl, fields...) */
Datum
dbqueue_enqueue_fields(PG_FUNCTION_ARGS)
{
	Queue *queue =
		queue_open_table(DatumGetObjectId(argument_required(fcinfo, 0, "queue")), QUEUE_ENQUEUE);
	Message message;

	queue_require_visible(queue);
	start_message(&message, queue, NULL);
	set_argument(&message, MSG_SUBJECT, fcinfo, 1);
	set_argument(&message, MSG_ID, fcinfo, 2);
	set_options(&message, fcinfo, 3);
	message.type = message_type_lookup(linitial(queue->def->message_types));
	fields_from_arguments(&message, fcinfo, 7);
	fields_check_readable(&message, queue->def);
	enqueue_check_size(queue, &message);
	return send_one(queue, &message);
}

PG_FUNCTION_INFO_V1(dbqueue_enqueue_batch);

/* (queue, bodies, message_type, subject, priority, headers, delay, ttl) */
Datum
dbqueue_enqueue_batch(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_ENQUEUE);
	ArrayType *bodies = DatumGetArrayTypeP(argument_required(fcinfo, 1, "bodies"));
	ArrayIterator iterator = array_create_iterator(bodies, 0, NULL);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue message", ALLOCSET_DEFAULT_SIZES);
	NullableDatum body;
	Message message;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	start_message(&message, queue, argument_optional_text(fcinfo, 2));
	set_argument(&message, MSG_SUBJECT, fcinfo, 3);
	set_options(&message, fcinfo, 4);
	capacity_reserve(queue, ArrayGetNItems(ARR_NDIM(bodies), ARR_DIMS(bodies)));

	/* Marking a dead_letter header replaces the headers with a copy in the scratch context. */
	Datum headers = message.values[MSG_HEADERS];

	while (array_iterate(iterator, &body.value, &body.isnull))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		message.nulls[MSG_ID] = true;
		message.values[MSG_HEADERS] = headers;
		set_body(&message, queue, body);
		tuplestore_putvalues(result->setResult, result->setDesc,
							 (Datum[]){enqueue_send(queue, &message)}, (bool[]){false});
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	queue_close(queue);
	return (Datum) 0;
}
