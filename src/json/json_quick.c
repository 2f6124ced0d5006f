#include "core/compat.h"

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "json/json_quick.h"
#include "json/json_text.h"

#define MAX_DEPTH 32
#define MAX_BYTES ((size_t) 1024 * 1024)
#define MAX_NUMBER_BYTES 64
#define DIGITS "0123456789"

typedef struct Parser
{
	const char *at;
	JsonbParseState *state;
	JsonbValue *closed; /* the last container to end */
} Parser;

static bool
skip(Parser *parser, const char *token)
{
	size_t length = strlen(token);

	while (*parser->at == ' ')
		parser->at++;
	if (strncmp(parser->at, token, length) != 0)
		return false;
	parser->at += length;
	return true;
}

static bool
read_string(Parser *parser, JsonbValue *value)
{
	const char *start = skip(parser, "\"") ? parser->at : NULL;
	const char *end = start != NULL ? strchr(start, '"') : NULL;

	if (end == NULL)
		return false;
	*value = (JsonbValue){.type = jbvString,
						  .val.string = {(int) (end - start), unconstify(char *, start)}};
	parser->at = end + 1;
	return !json_text_needs_escape(start, value->val.string.len);
}

static bool
read_number(Parser *parser, JsonbValue *value)
{
	const char *digits = parser->at + (*parser->at == '-');
	const char *end = digits + strspn(digits, DIGITS);

	if (end == digits || (*digits == '0' && end > digits + 1))
		return false;
	if (*end == '.' && strspn(end + 1, DIGITS) > 0)
		end += 1 + strspn(end + 1, DIGITS);
	if (end - parser->at > MAX_NUMBER_BYTES)
		return false;

	Datum number =
		DirectFunctionCall3(numeric_in, CStringGetDatum(pnstrdup(parser->at, end - parser->at)),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));

	*value = (JsonbValue){.type = jbvNumeric, .val.numeric = DatumGetNumeric(number)};
	parser->at = end;
	return true;
}

static bool
read_scalar(Parser *parser, JsonbValue *value)
{
	if (*parser->at == '"')
		return read_string(parser, value);
	*value = (JsonbValue){.type = jbvBool, .val.boolean = *parser->at == 't'};
	if (skip(parser, "true") || skip(parser, "false"))
		return true;
	value->type = jbvNull;
	return skip(parser, "null") || read_number(parser, value);
}

/* Reads an object or an array, if one is next, and otherwise a scalar to add as `token`. */
static bool
read_value(Parser *parser, int depth, JsonbIteratorToken token)
{
	bool is_object = skip(parser, "{");
	JsonbValue value;

	if (!is_object && !skip(parser, "["))
	{
		if (depth == 0 || !read_scalar(parser, &value))
			return false;
		(void) pushJsonbValue(&parser->state, token, &value);
		return true;
	}
	if (depth == MAX_DEPTH)
		return false;

	(void) pushJsonbValue(&parser->state, is_object ? WJB_BEGIN_OBJECT : WJB_BEGIN_ARRAY, NULL);
	for (bool is_first = true; !skip(parser, is_object ? "}" : "]"); is_first = false)
	{
		if (!is_first && !skip(parser, ","))
			return false;
		if (is_object && (!read_string(parser, &value) || !skip(parser, ":")))
			return false;
		if (is_object)
			(void) pushJsonbValue(&parser->state, WJB_KEY, &value);
		if (!read_value(parser, depth + 1, is_object ? WJB_VALUE : WJB_ELEM))
			return false;
	}
	parser->closed =
		pushJsonbValue(&parser->state, is_object ? WJB_END_OBJECT : WJB_END_ARRAY, NULL);
	return true;
}

Jsonb *
json_quick_parse(const char *text)
{
	Parser parser = {.at = text};

	if (strnlen(text, MAX_BYTES) == MAX_BYTES || !read_value(&parser, 0, WJB_VALUE) ||
		*parser.at != '\0')
		return NULL;
	return JsonbValueToJsonb(parser.closed);
}
