/* Writing messages as JSON for subscribers, listeners and workers; see frame.h. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "json/json_text.h"
#include "message/frame.h"

static const struct
{
	const char *lead; /* all that comes before the value */
	Oid type;
} members[MESSAGE_COLUMNS] = {
	[MSG_NO] = {"\"msg_no\":", INT8OID},
	[MSG_ID] = {",\"msg_id\":", INT8OID},
	[MSG_TYPE] = {",\"msg_type\":", TEXTOID},
	[MSG_SUBJECT] = {",\"msg_subject\":", TEXTOID},
	[MSG_PRIORITY] = {",\"msg_priority\":", INT4OID},
	[MSG_TIME] = {",\"msg_time\":", TIMESTAMPTZOID},
	[MSG_SENDER] = {",\"msg_sender\":", TEXTOID},
	[MSG_ORIGIN] = {",\"msg_origin\":", TEXTOID},
	[MSG_HEADERS] = {",\"msg_headers\":", JSONBOID},
	[MSG_DUE] = {",\"msg_due\":", TIMESTAMPTZOID},
	[MSG_EXPIRES] = {",\"msg_expires\":", TIMESTAMPTZOID},
	[MSG_ATTEMPTS] = {",\"msg_attempts\":", INT4OID},
	[MSG_BODY] = {",\"body\":", JSONBOID},
};

static void
append_integer(StringInfo json, int64 value)
{
	enlargeStringInfo(json, MAXINT8LEN);
	json->len += pg_lltoa(value, json->data + json->len);
}

static void
append_value(StringInfo json, Datum value, Oid type)
{
	switch (type)
	{
		case INT4OID:
			append_integer(json, DatumGetInt32(value));
			break;
		case INT8OID:
			append_integer(json, DatumGetInt64(value));
			break;
		case TEXTOID:
		{
			text *string = DatumGetTextPP(value);

			json_text_append_string(json, VARDATA_ANY(string), (int) VARSIZE_ANY_EXHDR(string));
			break;
		}
		case TIMESTAMPTZOID:
		{
			char *time = JsonEncodeDateTime(NULL, value, TIMESTAMPTZOID, NULL);

			json_text_append_string(json, time, (int) strlen(time));
			break;
		}
		default:
			json_text_append(json, DatumGetJsonbP(value));
	}
}

static void
append_members(StringInfo json, Message *message)
{
	message_pack(message);
	for (int i = 0; i < MESSAGE_COLUMNS; i++)
	{
		appendStringInfoString(json, members[i].lead);
		if (message->nulls[i])
			appendStringInfoString(json, "null");
		else
			append_value(json, message->values[i], members[i].type);
	}
}

/* Re-encodes the text from `start` to the end. In an SQL_ASCII database it only checks it. */
static void
convert_to_utf8(StringInfo frame, int start)
{
	char *converted = pg_server_to_any(frame->data + start, frame->len - start, PG_UTF8);

	if (converted == frame->data + start)
		return;
	frame->len = start;
	appendStringInfoString(frame, converted);
	pfree(converted);
}

StringInfo
frame_for_subscribers(const char *queue, Message *message, int64 seq)
{
	StringInfo frame = makeStringInfo();

	appendStringInfo(
		frame, "%s:%s", queue,
		message->nulls[MSG_SUBJECT] ? "" : TextDatumGetCString(message->values[MSG_SUBJECT]));
	convert_to_utf8(frame, 0);
	appendStringInfoChar(frame, '\0');

	int json_start = frame->len;

	appendStringInfo(frame, "{\"seq\":%lld,", (long long) seq);
	append_members(frame, message);
	appendStringInfoChar(frame, '}');
	convert_to_utf8(frame, json_start);
	return frame;
}

void
frame_append_message(StringInfo frame, Message *message, const char *receipt)
{
	int start = frame->len;

	appendStringInfoChar(frame, '{');
	append_members(frame, message);
	if (receipt != NULL)
		appendStringInfo(frame, ",\"receipt\":\"%s\"", receipt);
	appendStringInfoChar(frame, '}');
	convert_to_utf8(frame, start);
}
