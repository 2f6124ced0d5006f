#include "core/compat.h"

#include "utils/builtins.h"
#include "utils/json.h"

#include "json/json_text.h"

#define BLOCK_BYTES 16

static inline uint8
is_special(char byte)
{
	return ((uint8) byte < ' ') | (byte == '"') | (byte == '\\');
}

/* In blocks of a fixed size, which compilers vectorise at -O2. */
bool
json_text_needs_escape(const char *string, int length)
{
	uint8 found[BLOCK_BYTES] = {0};
	static const uint8 none[BLOCK_BYTES];

	for (; length >= BLOCK_BYTES; string += BLOCK_BYTES, length -= BLOCK_BYTES)
	{
		for (int i = 0; i < BLOCK_BYTES; i++)
			found[i] |= is_special(string[i]);
	}
	for (int i = 0; i < length; i++)
		found[i] |= is_special(string[i]);
	return memcmp(found, none, BLOCK_BYTES) != 0;
}

/* escape_json copies byte by byte, and most strings need no escape. */
void
json_text_append_string(StringInfo json, const char *string, int length)
{
	if (json_text_needs_escape(string, length))
	{
		escape_json(json, pnstrdup(string, length));
		return;
	}
	appendStringInfoCharMacro(json, '"');
	appendBinaryStringInfoNT(json, string, length);
	appendStringInfoCharMacro(json, '"');
}

/* Frees the digits at once, since a numeric of a few bytes may have 131,072 of them. */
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
