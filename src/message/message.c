#include "core/compat.h"

#include "access/detoast.h"
#include "utils/builtins.h"

#include "json/row_json.h"
#include "message/message.h"

void
message_pack(Message *message)
{
	const MessageType *type = message->type;
	JsonbParseState *state = NULL;

	if (!message->nulls[MSG_BODY])
		return;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < type->field_count; i++)
		row_json_push_member(&state, type->fields[i].name, message->fields[i],
							 message->field_nulls[i], type->fields[i].type);
	message_set(message, MSG_BODY,
				JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL))),
				false);
}

static bool
needs_pinning(const Message *message, int position)
{
	const Field *field = &message->type->fields[position];

	return !message->field_nulls[position] &&
		   (field->is_temporal || (field->is_integer && message->has_zero_fraction));
}

void
message_pin_values(Message *message)
{
	const MessageType *type = message->type;
	bool has_any = false;

	for (int i = 0; type != NULL && i < type->field_count; i++)
		has_any |= needs_pinning(message, i);
	if (!has_any)
		return;

	JsonbIterator *iterator = JsonbIteratorInit(&DatumGetJsonbP(message->values[MSG_BODY])->root);
	JsonbParseState *state = NULL;
	JsonbValue key;
	JsonbValue value;

	(void) pushJsonbValue(&state, JsonbIteratorNext(&iterator, &key, true), NULL);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		int i = message_type_find_field(type, key.val.string.val, key.val.string.len);

		(void) JsonbIteratorNext(&iterator, &value, true);
		if (needs_pinning(message, i))
			value = row_json_value(message->fields[i], type->fields[i].type);
		(void) pushJsonbValue(&state, WJB_KEY, &key);
		(void) pushJsonbValue(&state, WJB_VALUE, &value);
	}
	message_set(message, MSG_BODY,
				JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL))),
				false);
}

void
message_check_accepted(const Message *message, const QueueDef *queue)
{
	char *type = TextDatumGetCString(message->values[MSG_TYPE]);

	if (!queue_def_accepts(queue, type))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("queue \"%s\" does not take messages of type \"%s\"", queue->name, type),
				errhint("See its message_types in dbqueue.queues."));
}

static Size
size_of(Datum value, bool isnull)
{
	return isnull ? 0 : toast_raw_datum_size(value) - VARHDRSZ;
}

Size
message_size(const Message *message)
{
	const MessageType *type = message->type;
	Size size = size_of(message->values[MSG_SUBJECT], message->nulls[MSG_SUBJECT]) +
				size_of(message->values[MSG_HEADERS], message->nulls[MSG_HEADERS]);

	if (!message->nulls[MSG_BODY])
		return size + size_of(message->values[MSG_BODY], false);

	for (int i = 0; i < type->field_count; i++)
	{
		int length = TupleDescAttr(type->columns, type->fields[i].attribute - 1)->attlen;

		size += length > 0 ? length : size_of(message->fields[i], message->field_nulls[i]);
	}
	return size;
}
