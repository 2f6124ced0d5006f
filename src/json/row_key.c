/* The array that identifies a row; see row_key.h. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/numeric.h"

#include "json/row_json.h"
#include "json/row_key.h"

static int
find_column(TupleDesc columns, const char *name)
{
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		bool is_stored =
			column->attgenerated == '\0' || column->attgenerated == ATTRIBUTE_GENERATED_STORED;

		if (!column->attisdropped && is_stored && strcmp(NameStr(column->attname), name) == 0)
			return column->attnum;
	}
	return InvalidAttrNumber;
}

List *
row_key_columns(TupleDesc columns, List *names)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach(cell, names)
		numbers = lappend_int(numbers, find_column(columns, lfirst(cell)));
	return numbers;
}

/* Setting the time zone costs more than the rest, so the usual types of key go without. */
static JsonbValue
value_in_utc(Datum value, Oid type)
{
	if (type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID ||
		type == TEXTOID || type == VARCHAROID || type == UUIDOID || type == DATEOID)
		return row_json_value(value, type);

	int level = NewGUCNestLevel();

	(void) set_config_option("timezone", "UTC0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
							 0, false);

	JsonbValue result = row_json_value(value, type);

	AtEOXact_GUC(true, level);
	return result;
}

static void
push_scalar(JsonbParseState **state, JsonbIteratorToken token, JsonbValue value)
{
	if (value.type == jbvNumeric)
		value.val.numeric = DatumGetNumeric(
			DirectFunctionCall1(numeric_trim_scale, NumericGetDatum(value.val.numeric)));
	(void) pushJsonbValue(state, token, &value);
}

static void
push_container(JsonbParseState **state, JsonbContainer *container)
{
	JsonbIterator *iterator = JsonbIteratorInit(container);
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		if (token == WJB_KEY || token == WJB_VALUE || token == WJB_ELEM)
			push_scalar(state, token, value);
		else
			(void) pushJsonbValue(state, token, NULL);
	}
}

Jsonb *
row_key(TupleTableSlot *row, List *key_columns)
{
	JsonbParseState *state = NULL;
	ListCell *cell;

	slot_getallattrs(row);
	(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	foreach(cell, key_columns)
	{
		int i = lfirst_int(cell) - 1;
		JsonbValue value = {.type = jbvNull};

		if (i >= 0 && !row->tts_isnull[i])
			value = value_in_utc(row->tts_values[i],
								 TupleDescAttr(row->tts_tupleDescriptor, i)->atttypid);
		if (value.type == jbvBinary)
			push_container(&state, value.val.binary.data);
		else
			push_scalar(&state, WJB_ELEM, value);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL));
}
