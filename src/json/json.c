#include "core/compat.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "json/json.h"
#include "json/json_quick.h"

Jsonb *
json_parse(const char *text)
{
	Jsonb *document = json_quick_parse(text);

	return document != NULL ? document
							: DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
}

static void
require_kind(bool is_right, const char *key, const char *kind)
{
	if (!is_right)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" must be %s", key, kind));
}

static JsonbValue *
find_member(Jsonb *object, const char *key)
{
	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("expected a JSON object"));

	JsonbValue *value = getKeyJsonValueFromContainer(&object->root, key, (int) strlen(key), NULL);

	return value == NULL || value->type == jbvNull ? NULL : value;
}

char *
json_get_text(Jsonb *object, const char *key)
{
	JsonbValue *value = find_member(object, key);

	if (value == NULL)
		return NULL;
	require_kind(value->type == jbvString, key, "a string");
	return pnstrdup(value->val.string.val, value->val.string.len);
}

int64
json_get_integer(Jsonb *object, const char *key, int64 otherwise)
{
	JsonbValue *value = find_member(object, key);

	if (value == NULL)
		return otherwise;
	require_kind(value->type == jbvNumeric, key, "an integer");

	Datum number = NumericGetDatum(value->val.numeric);

	require_kind(DatumGetInt32(DirectFunctionCall1(numeric_min_scale, number)) == 0, key,
				 "an integer");
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, number));
}

bool
json_get_boolean(Jsonb *object, const char *key)
{
	JsonbValue *value = find_member(object, key);

	if (value == NULL)
		return false;
	require_kind(value->type == jbvBool, key, "true or false");
	return value->val.boolean;
}

Jsonb *
json_get_object(Jsonb *object, const char *key)
{
	JsonbValue *value = find_member(object, key);

	if (value == NULL)
		return NULL;
	require_kind(value->type == jbvBinary && JsonContainerIsObject(value->val.binary.data), key,
				 "an object");
	return JsonbValueToJsonb(value);
}

List *
json_get_texts(Jsonb *object, const char *key)
{
	JsonbValue *value = find_member(object, key);
	List *texts = NIL;

	if (value == NULL)
		return NIL;
	require_kind(value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data), key,
				 "an array of strings");

	for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
	{
		JsonbValue *element = getIthJsonbValueFromContainer(value->val.binary.data, i);

		require_kind(element->type == jbvString, key, "an array of strings");
		texts = lappend(texts, pnstrdup(element->val.string.val, element->val.string.len));
	}
	return texts;
}

int64
json_get_duration(Jsonb *object, const char *key)
{
	char *text = json_get_text(object, key);

	if (text == NULL)
		return 0;

	Interval *span = DatumGetIntervalP(DirectFunctionCall3(
		interval_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));

	return span->time + ((int64) span->month * DAYS_PER_MONTH + span->day) * USECS_PER_DAY;
}

static void
push_string(JsonbParseState **state, JsonbIteratorToken token, const char *text)
{
	JsonbValue value = {.type = jbvString};

	value.val.string.val = unconstify(char *, text);
	value.val.string.len = (int) strlen(text);
	(void) pushJsonbValue(state, token, &value);
}

void
json_push_text(JsonbParseState **state, const char *key, const char *value)
{
	if (value == NULL)
		return;
	push_string(state, WJB_KEY, key);
	push_string(state, WJB_VALUE, value);
}

Jsonb *
json_with_member(Jsonb *object, const char *key, Jsonb *value)
{
	JsonbParseState *state = NULL;
	JsonbValue member;

	if (value == NULL)
		return DatumGetJsonbP(
			DirectFunctionCall2(jsonb_delete, JsonbPGetDatum(object), CStringGetTextDatum(key)));

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	push_string(&state, WJB_KEY, key);
	JsonbToJsonbValue(value, &member);
	(void) pushJsonbValue(&state, WJB_VALUE, &member);

	Jsonb *addition = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));

	if (object == NULL)
		return addition;
	return DatumGetJsonbP(
		DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(object), JsonbPGetDatum(addition)));
}

Datum
json_from_value(Datum value, Oid type)
{
	FmgrInfo function;
	List *arguments = list_make1(makeNullConst(type, -1, InvalidOid));

	/* to_jsonb is polymorphic, and learns its argument's type from the call's expression. */
	fmgr_info(F_TO_JSONB, &function);
	function.fn_expr = (Node *) makeFuncExpr(F_TO_JSONB, JSONBOID, arguments, InvalidOid,
											 InvalidOid, COERCE_EXPLICIT_CALL);
	return FunctionCall1(&function, value);
}
