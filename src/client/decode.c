/*
 * Decodes messages. Bodies and headers are copied as text and never parsed, so that their numbers
 * keep every digit. Unknown members are ignored, since a newer server may send more.
 */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "client/decode.h"
#include "client/error.h"

typedef enum FieldKind
{
	FIELD_INT,
	FIELD_INT64,
	FIELD_TEXT,
	FIELD_JSON
} FieldKind;

/* A member of a message's JSON object, and where it goes in a dbqueue_message. */
typedef struct Field
{
	const char *key;
	FieldKind kind;
	size_t offset;
} Field;

static const Field fields[] = {
	{"msg_no", FIELD_INT64, offsetof(dbqueue_message, no)},
	{"msg_id", FIELD_INT64, offsetof(dbqueue_message, id)},
	{"msg_type", FIELD_TEXT, offsetof(dbqueue_message, type)},
	{"msg_subject", FIELD_TEXT, offsetof(dbqueue_message, subject)},
	{"msg_priority", FIELD_INT, offsetof(dbqueue_message, priority)},
	{"msg_time", FIELD_TEXT, offsetof(dbqueue_message, time)},
	{"msg_sender", FIELD_TEXT, offsetof(dbqueue_message, sender)},
	{"msg_origin", FIELD_TEXT, offsetof(dbqueue_message, origin)},
	{"msg_headers", FIELD_JSON, offsetof(dbqueue_message, headers)},
	{"msg_due", FIELD_TEXT, offsetof(dbqueue_message, due)},
	{"msg_expires", FIELD_TEXT, offsetof(dbqueue_message, expires)},
	{"msg_attempts", FIELD_INT, offsetof(dbqueue_message, attempts)},
	{"body", FIELD_JSON, offsetof(dbqueue_message, body)},
	{"receipt", FIELD_TEXT, offsetof(dbqueue_message, receipt)},
	{"seq", FIELD_INT64, offsetof(dbqueue_message, seq)},
};

static const Field *
find_field(Span key)
{
	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++)
	{
		if (span_equals(key, fields[i].key))
			return &fields[i];
	}
	return NULL;
}

/* Copies the text into the free space at *room, and moves *room past it. */
static const char *
store_text(char **room, const char *text, size_t length)
{
	char *copy = memcpy(*room, text, length);

	copy[length] = '\0';
	*room += length + 1;
	return copy;
}

/* Returns false if the value is not of the field's type. */
static bool
set_field(dbqueue_message *message, char **room, const Field *field, Span value)
{
	void *target = (char *) message + field->offset;

	/* A null leaves the field unset, except in the body, where null is a valid value. */
	if (span_equals(value, "null") && target != &message->body)
		return true;
	if (field->kind == FIELD_JSON)
	{
		*(const char **) target = store_text(room, value.start, span_length(value));
		return true;
	}

	json_t *scalar = json_loadb(value.start, span_length(value), JSON_DECODE_ANY, NULL);
	bool fits = field->kind == FIELD_TEXT ? json_is_string(scalar) : json_is_integer(scalar);

	if (fits && field->kind == FIELD_TEXT)
		*(const char **) target =
			store_text(room, json_string_value(scalar), json_string_length(scalar));
	else if (fits && field->kind == FIELD_INT64)
		*(int64_t *) target = json_integer_value(scalar);
	else if (fits)
	{
		*(int *) target = (int) json_integer_value(scalar);
		fits = *(int *) target == json_integer_value(scalar);
	}
	json_decref(scalar);
	return fits;
}

/* Returns false if the object is malformed, or lacks a field that every message has. */
static bool
set_fields(dbqueue_message *message, char *room, Span object)
{
	Span key;
	Span value;
	int found;

	if (!span_enter(&object, '{'))
		return false;
	while ((found = span_next_member(&object, &key, &value)) > 0)
	{
		const Field *field = find_field(key);

		if (field != NULL && !set_field(message, &room, field, value))
			return false;
	}
	return found == 0 && message->no > 0 && message->type != NULL && message->time != NULL &&
		   message->sender != NULL && message->body != NULL;
}

dbqueue_message *
decode_message(Span json, const char *topic, dbqueue_error *error)
{
	/*
	 * The struct is followed by the whole JSON text, the topic and the text fields. The fields need
	 * no more room than the JSON, since each is shorter than the member that it comes from.
	 */
	size_t topic_length = topic != NULL ? strlen(topic) : 0;
	dbqueue_message *message = malloc(sizeof(*message) + 2 * span_length(json) + topic_length + 2);

	if (message == NULL)
	{
		error_no_memory(error);
		return NULL;
	}

	char *room = (char *) (message + 1);

	*message = (dbqueue_message){.json = store_text(&room, json.start, span_length(json))};
	if (topic != NULL)
		message->topic = store_text(&room, topic, topic_length);
	if (set_fields(message, room, json))
		return message;
	free(message);
	error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "received something that is not a message");
	return NULL;
}

int
decode_into(dbqueue_messages *messages, Span json, dbqueue_error *error)
{
	/* The list doubles when it grows, so it is full whenever its length is 0 or a power of two. */
	if ((messages->count & (messages->count - 1)) == 0)
	{
		size_t capacity = messages->count > 0 ? 2 * messages->count : 1;
		dbqueue_message **items = realloc(messages->items, capacity * sizeof(*items));

		if (items == NULL)
			return error_no_memory(error);
		messages->items = items;
	}

	dbqueue_message *message = decode_message(json, NULL, error);

	if (message == NULL)
		return -1;
	messages->items[messages->count++] = message;
	return 0;
}

int
decode_reply(dbqueue_messages *messages, Span reply, dbqueue_error *error)
{
	Span list;
	Span item;
	int found = -1;

	if (span_find(reply, "messages", &list) && span_enter(&list, '['))
	{
		while ((found = span_next_element(&list, &item)) > 0)
		{
			if (decode_into(messages, item, error) < 0)
				break;
		}
	}
	if (found == 0)
		return 0;
	if (found < 0)
		error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "the reply has no list of messages");
	dbqueue_messages_free(messages);
	return -1;
}

void
dbqueue_messages_free(dbqueue_messages *messages)
{
	for (size_t i = 0; i < messages->count; i++)
		free(messages->items[i]);
	free(messages->items);
	*messages = (dbqueue_messages){0};
}
