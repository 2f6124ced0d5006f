/* Turning polled rows into messages; see poll_messages.h. */
#include "core/compat.h"

#include "utils/memutils.h"

#include "core/settings.h"
#include "json/json.h"
#include "json/row_json.h"
#include "message/message_row.h"
#include "queue/send/capacity.h"
#include "queue/send/enqueue.h"
#include "service/poller/poll_messages.h"
#include "service/poller/poll_query.h"

void
poll_messages_init(PollMessages *messages, Queue *queue, Jsonb *options)
{
	messages->queue = queue;
	messages->subject = json_get_text(options, "subject");
	messages->message_type = json_get_text(options, "message_type");
	messages->status_column = json_get_text(options, "status_column");
	messages->raise_size = json_get_integer(options, "max_raise_size", 1);
	messages->group_memory =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue polled rows", ALLOCSET_DEFAULT_SIZES);
}

/* The status column is the poller's own business, so a message type need not have it. */
static Bitmapset *
columns_left_out(const PollMessages *messages, TupleDesc columns)
{
	Bitmapset *left_out = bms_add_member(bms_make_singleton(POLL_TABLEOID), POLL_CTID);
	const char *status = messages->status_column;
	const MessageType *type = message_type_lookup(messages->message_type);

	if (status != NULL && type != NULL &&
		message_type_find_field(type, status, (int) strlen(status)) < 0)
		left_out = bms_add_member(left_out, SPI_fnumber(columns, status) - 1);
	return left_out;
}

void
poll_messages_begin(PollMessages *messages, TupleDesc columns)
{
	messages->left_out = columns_left_out(messages, columns);
	messages->bytes = 0;
}

void
poll_messages_convert(PollMessages *messages, TupleTableSlot *row)
{
	JsonbParseState *state = NULL;

	if (messages->raise_size > 1)
		(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);

	JsonbValue *body = row_json_push_exactly(&state, row, messages->left_out);

	if (messages->raise_size > 1)
		body = pushJsonbValue(&state, WJB_END_ARRAY, NULL);
	messages->body = JsonbValueToJsonb(body);
	enqueue_compose(&messages->message, messages->queue, messages->message_type, messages->subject,
					messages->body);
	if (messages->queue->def->is_visible)
		(void) message_to_row(&messages->message, messages->queue->def, NULL);
}

void
poll_messages_send_group(PollMessages *messages)
{
	JsonbParseState *state = NULL;
	Message message;
	ListCell *cell;

	if (messages->group == NIL)
		return;

	MemoryContext caller = MemoryContextSwitchTo(messages->group_memory);

	(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	foreach(cell, messages->group)
		(void) pushJsonbValue(&state, WJB_ELEM,
							  getIthJsonbValueFromContainer(&((Jsonb *) lfirst(cell))->root, 0));
	enqueue_compose(&message, messages->queue, messages->message_type, messages->subject,
					JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL)));
	(void) enqueue_send(messages->queue, &message);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(messages->group_memory);
	poll_messages_forget_group(messages);
}

bool
poll_messages_add(PollMessages *messages, bool is_first)
{
	/* This is at least what the row adds to an array, padding included. */
	Size size = message_size(&messages->message);

	if (list_length(messages->group) == messages->raise_size ||
		messages->group_bytes + size > (Size) setting_max_message_size)
		poll_messages_send_group(messages);

	/* A group takes one place in the queue, which is reserved with its first row. */
	if (is_first)
		capacity_reserve(messages->queue, 1);
	else if (messages->group == NIL && capacity_reserve_up_to(messages->queue, 1) == 0)
		return false;

	messages->bytes += size;
	if (messages->raise_size == 1)
	{
		(void) enqueue_send(messages->queue, &messages->message);
		return true;
	}

	MemoryContext caller = MemoryContextSwitchTo(messages->group_memory);

	messages->group = lappend(messages->group, memcpy(palloc(VARSIZE(messages->body)),
													  messages->body, VARSIZE(messages->body)));
	messages->group_bytes += size;
	MemoryContextSwitchTo(caller);
	return true;
}

void
poll_messages_forget_group(PollMessages *messages)
{
	messages->group = NIL;
	messages->group_bytes = 0;
}
