/* The messages of a capture; see capture_message.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "json/json.h"
#include "json/row_json.h"
#include "json/row_key.h"
#include "message/session_headers.h"
#include "queue/send/compose.h"
#include "queue/send/enqueue.h"
#include "service/adapter/capture_message.h"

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

static Jsonb *
transaction_header(void)
{
	JsonbParseState *state = NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	json_push_text(&state, "transaction",
				   psprintf(UINT64_FORMAT, U64FromFullTransactionId(GetTopFullTransactionId())));
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

void
capture_sender_open(CaptureSender *sender, const Capture *capture, const char *operation)
{
	Message *message = &sender->message;
	Oid owner;

	sender->capture = capture;
	sender->operation = operation;
	sender->table = capture_table_name(capture->table, &owner);
	sender->queue = open_queue_as(owner, capture->queue);

	compose_begin(message, sender->queue, cstring_to_text(JSON_MESSAGE_TYPE));
	message_set(message, MSG_SUBJECT,
				CStringGetTextDatum(psprintf("%s.%s", sender->table, operation)), false);
	if (capture->has_transaction_header)
		message_set(message, MSG_HEADERS, JsonbPGetDatum(transaction_header()), false);
	(void) session_headers_merge(message);
	sender->headers =
		message->nulls[MSG_HEADERS] ? NULL : DatumGetJsonbP(message->values[MSG_HEADERS]);
}

void
capture_sender_close(CaptureSender *sender)
{
	queue_close(sender->queue);
}

Jsonb *
capture_key(const Capture *capture, TupleTableSlot *row)
{
	return capture->key_columns == NIL ? NULL : row_key(row, capture->key_columns);
}

static JsonbParseState *
begin_body(const CaptureSender *sender)
{
	JsonbParseState *body = NULL;

	(void) pushJsonbValue(&body, WJB_BEGIN_OBJECT, NULL);
	json_push_text(&body, "op", sender->operation);
	json_push_text(&body, "table", sender->table);
	return body;
}

static void
send_body(CaptureSender *sender, JsonbParseState *body, Jsonb *key)
{
	Message *message = &sender->message;
	Jsonb *headers = key == NULL ? sender->headers : json_with_member(sender->headers, "key", key);
	Jsonb *finished = JsonbValueToJsonb(pushJsonbValue(&body, WJB_END_OBJECT, NULL));

	message->nulls[MSG_ID] = true;
	message_set(message, MSG_HEADERS, PointerGetDatum(headers), headers == NULL);
	compose_body(message, sender->queue, (NullableDatum){.value = JsonbPGetDatum(finished)});
	(void) enqueue_send(sender->queue, message);
}

static void
push_row(JsonbParseState **state, char *key, TupleTableSlot *row, const Capture *capture)
{
	JsonbValue name = {.type = jbvString, .val.string = {(int) strlen(key), key}};

	(void) pushJsonbValue(state, WJB_KEY, &name);
	(void) row_json_push(state, row, capture->left_out);
}

void
capture_send_row(CaptureSender *sender, TupleTableSlot *old_row, TupleTableSlot *new_row,
				 Jsonb *key)
{
	JsonbParseState *body = begin_body(sender);

	if (old_row != NULL)
		push_row(&body, "old", old_row, sender->capture);
	if (new_row != NULL)
		push_row(&body, "new", new_row, sender->capture);
	send_body(sender, body, key);
}

void
capture_send_truncate(CaptureSender *sender, const char *partition, const char *constraint)
{
	JsonbParseState *body = begin_body(sender);

	json_push_text(&body, "partition", partition);
	json_push_text(&body, "partition_constraint", constraint);
	send_body(sender, body, NULL);
}
