#include "core/compat.h"

#include "utils/builtins.h"
#include "utils/json.h"

#include "core/json_text.h"

/* escape_json copies byte by byte, and most strings need no escape. */
void
json_text_append_string(StringInfo json, const char *string, int length)
{
	uint8 needs_escape = 0;

	for (int i = 0; i < length; i++)
		needs_escape |= ((uint8) string[i] < ' ') | (string[i] == '"') | (string[i] == '\\');
	if (needs_escape)
	{
		escape_json(json, pnstrdup(string, length));
		return;
	}
	appendStringInfoCharMacro(json, '"');
	appendBinaryStringInfoNT(json, string, length);
	appendStringInfoCharMacro(json, '"');
}

/* A few bytes may stand for 131,072 digits. */
static void
append_number(StringInfo json, Numeric number)
{
	char *digits = DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(number)));

	appendStringInfoString(json, digits);
	pfree(digits);
}

static void
append_scalar(StringInfo json, const JsonbValue *value)
{
	if (value->type == jbvString)
		json_text_append_string(json, value->val.string.val, value->val.string.len);
	else if (value->type == jbvNumeric)
		append_number(json, value->val.numeric);
	else if (value->type == jbvBool)
		appendStringInfoString(json, value->val.boolean ? "true" : "false");
	else
		appendStringInfoString(json, "null");
}

void
json_text_append(StringInfo json, Jsonb *document)
{
	JsonbValue value;

	if (JsonbExtractScalar(&document->root, &value))
	{
		append_scalar(json, &value);
		return;
	}

	JsonbIterator *iterator = JsonbIteratorInit(&document->root);
	JsonbIteratorToken token;
	const char *separator = "";

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		bool begins = token == WJB_BEGIN_OBJECT || token == WJB_BEGIN_ARRAY;

		if (token == WJB_END_OBJECT || token == WJB_END_ARRAY)
			appendStringInfoChar(json, token == WJB_END_OBJECT ? '}' : ']');
		else
		{
			appendStringInfoString(json, separator);
			if (begins)
				appendStringInfoChar(json, token == WJB_BEGIN_OBJECT ? '{' : '[');
			else
				append_scalar(json, &value);
		}
		separator = begins ? "" : token == WJB_KEY ? ": " : ", ";
	}
}
