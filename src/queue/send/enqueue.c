/* The enqueue functions. compose.h makes and checks their messages. */
#include "core/compat.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/extension.h"
#include "core/arguments.h"
#include "message/dead_letter_header.h"
#include "message/field.h"
#include "message/message_row.h"
#include "queue/send/capacity.h"
#include "queue/send/compose.h"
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
				 DatumGetInt64(message->values[MSG_ID]), message_to_row(message, def, holder));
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
enqueue_unchecked(Queue *queue, Message *message)
{
	spool_message(queue, message, NULL);
}

void
enqueue_compose(Message *message, const Queue *queue, const char *type, const char *subject,
				Jsonb *body)
{
	compose_begin(message, queue, type == NULL ? NULL : cstring_to_text(type));
	if (subject != NULL)
		message_set(message, MSG_SUBJECT, CStringGetTextDatum(subject), false);
	compose_body(message, queue, (NullableDatum){.value = JsonbPGetDatum(body)});
}

void
enqueue_give_id(Queue *queue, Message *message)
{
	if (message->nulls[MSG_ID])
		message_set(message, MSG_ID,
					Int64GetDatum((int64) pg_atomic_fetch_add_u64(&queue->state->next_id, 1)),
					false);
}

Datum
enqueue_send(Queue *queue, Message *message)
{
	enqueue_give_id(queue, message);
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
	static const HeaderArguments at = {.message_type = 2,
									   .subject = 3,
									   .id = 4,
									   .priority = 5,
									   .headers = 6,
									   .delay = 7,
									   .ttl = 8};
	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_ENQUEUE);
	Message message;

	compose_header(&message, queue, fcinfo, &at);
	compose_body(&message, queue, fcinfo->args[1]);
	return send_one(queue, &message);
}

PG_FUNCTION_INFO_V1(dbqueue_enqueue_at);

/* (queue, run_at, body, message_type, subject, id, priority, headers, ttl) */
Datum
dbqueue_enqueue_at(PG_FUNCTION_ARGS)
{
	static const HeaderArguments at = {.run_at = 1,
									   .message_type = 3,
									   .subject = 4,
									   .id = 5,
									   .priority = 6,
									   .headers = 7,
									   .ttl = 8};

	extension_require_execute("enqueue");

	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_ENQUEUE);
	Message message;

	(void) argument_required(fcinfo, at.run_at, "run_at");
	compose_header(&message, queue, fcinfo, &at);
	compose_body(&message, queue, fcinfo->args[2]);
	return send_one(queue, &message);
}

PG_FUNCTION_INFO_V1(dbqueue_enqueue_fields);

/* (queue, subject, id, priority, headers, delay, ttl, fields...) */
Datum
dbqueue_enqueue_fields(PG_FUNCTION_ARGS)
{
	static const HeaderArguments at = {
		.subject = 1, .id = 2, .priority = 3, .headers = 4, .delay = 5, .ttl = 6};
	Queue *queue =
		queue_open_table(DatumGetObjectId(argument_required(fcinfo, 0, "queue")), QUEUE_ENQUEUE);
	Message message;

	queue_require_visible(queue);
	compose_header(&message, queue, fcinfo, &at);
	message.type = message_type_lookup(linitial(queue->def->message_types));
	fields_from_arguments(&message, fcinfo, 7);
	fields_check_readable(&message, queue->def);
	compose_check_size(queue, &message);
	return send_one(queue, &message);
}

PG_FUNCTION_INFO_V1(dbqueue_enqueue_batch);

/* (queue, bodies, message_type, subject, priority, headers, delay, ttl) */
Datum
dbqueue_enqueue_batch(PG_FUNCTION_ARGS)
{
	static const HeaderArguments at = {
		.message_type = 2, .subject = 3, .priority = 4, .headers = 5, .delay = 6, .ttl = 7};
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_ENQUEUE);
	ArrayType *bodies = DatumGetArrayTypeP(argument_required(fcinfo, 1, "bodies"));
	ArrayIterator iterator = array_create_iterator(bodies, 0, NULL);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue message", ALLOCSET_DEFAULT_SIZES);
	NullableDatum body;
	Message message;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	compose_header(&message, queue, fcinfo, &at);
	capacity_reserve(queue, ArrayGetNItems(ARR_NDIM(bodies), ARR_DIMS(bodies)));

	/* Marking a dead_letter header replaces the headers with a copy in the scratch context. */
	Datum headers = message.values[MSG_HEADERS];

	while (array_iterate(iterator, &body.value, &body.isnull))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		message.nulls[MSG_ID] = true;
		message.values[MSG_HEADERS] = headers;
		compose_body(&message, queue, body);
		tuplestore_putvalues(result->setResult, result->setDesc,
							 (Datum[]){enqueue_send(queue, &message)}, (bool[]){false});
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	queue_close(queue);
	return (Datum) 0;
}
