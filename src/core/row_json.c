#include "core/compat.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/numeric.h"

#include "core/json.h"
#include "core/row_json.h"
#include "core/settings.h"

static JsonbValue
string_of(const char *text, size_t length)
{
	return (JsonbValue){.type = jbvString, .val.string = {(int) length, unconstify(char *, text)}};
}

static JsonbValue
number_of(Numeric number)
{
	return (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

static JsonbValue
document_of(Datum document)
{
	Jsonb *jsonb = DatumGetJsonbP(document);
	JsonbValue value;

	if (!JsonbExtractScalar(&jsonb->root, &value))
		JsonbToJsonbValue(jsonb, &value);
	return value;
}

/*
 * The session's settings must not round a float, or make a date or an interval ambiguous. Changing
 * them costs more than converting a value, and is seldom needed.
 */
static JsonbValue
convert_any(Datum value, Oid type)
{
	if (settings_output_is_portable())
		return document_of(json_from_value(value, type));

	int settings = settings_begin_portable();
	Datum document = json_from_value(value, type);

	settings_end_portable(settings);
	return document_of(document);
}

/* The commonest types skip to_jsonb's lookups and its detour through text. */
JsonbValue
row_json_value(Datum value, Oid type)
{
	switch (type)
	{
		case BOOLOID:
			return (JsonbValue){.type = jbvBool, .val.boolean = DatumGetBool(value)};
		case INT2OID:
			return number_of(int64_to_numeric(DatumGetInt16(value)));
		case INT4OID:
			return number_of(int64_to_numeric(DatumGetInt32(value)));
		case INT8OID:
			return number_of(int64_to_numeric(DatumGetInt64(value)));
		case NUMERICOID:
		{
			Numeric number = DatumGetNumeric(value);

			return numeric_is_nan(number) || numeric_is_inf(number) ? convert_any(value, type)
																	: number_of(number);
		}
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		{
			text *string = DatumGetTextPP(value);

			return string_of(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
		}
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		{
			char *string = JsonEncodeDateTime(NULL, value, type, NULL);

			return string_of(string, strlen(string));
		}
		case JSONBOID:
			return document_of(value);
		default:
			return convert_any(value, type);
	}
}

void
row_json_push_member(JsonbParseState **state, const char *name, Datum value, bool isnull, Oid type)
{
	JsonbValue key = string_of(name, strlen(name));
	JsonbValue member = isnull ? (JsonbValue){.type = jbvNull} : row_json_value(value, type);

	(void) pushJsonbValue(state, WJB_KEY, &key);
	(void) pushJsonbValue(state, WJB_VALUE, &member);
}

JsonbValue *
row_json_push(JsonbParseState **state, TupleTableSlot *row, const Bitmapset *left_out)
{
	slot_getallattrs(row);
	(void) pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);

		if (!column->attisdropped && !bms_is_member(i, left_out))
			row_json_push_member(state, NameStr(column->attname), row->tts_values[i],
								 row->tts_isnull[i], column->atttypid);
	}
	return pushJsonbValue(state, WJB_END_OBJECT, NULL);
}
