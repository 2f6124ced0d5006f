/* Writing messages as JSON for subscribers, listeners and workers; see frame.h. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "catalog/header.h"
#include "json/json_text.h"
#include "message/frame.h"

#define MEMBER_LEAD(constant, name, type, is_required) ",\"" name "\":",

/* What comes before each column's value: a comma, which the first one skips, and the key. */
static const char *const member_leads[MESSAGE_COLUMNS] = {MESSAGE_COLUMN_LIST(MEMBER_LEAD)};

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
		appendStringInfoString(json, member_leads[i] + (i == 0));
		if (message->nulls[i])
			appendStringInfoString(json, "null");
		else
			append_value(json, message->values[i], message_columns[i].type);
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
