#include "core/compat.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/tupdesc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/typcache.h"

#include "core/settings.h"
#include "json/json.h"
#include "json/row_json.h"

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
static JsonbValue
exact_value(Datum value, Oid type)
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

/* Does the type hold json, at any depth? */
static bool
holds_json(Oid type)
{
	if (type < FirstGenbkiObjectId)
		return type == JSONOID || type == JSONARRAYOID;
	check_stack_depth();

	Oid base = getBaseType(type);
	Oid inner = base != type ? base : get_element_type(type);

	if (OidIsValid(inner))
		return holds_json(inner);
	if (!type_is_rowtype(type))
		return false;

	TupleDesc columns = lookup_rowtype_tupdesc(type, -1);
	bool is_found = false;

	for (int i = 0; i < columns->natts && !is_found; i++)
		is_found = holds_json(TupleDescAttr(columns, i)->atttypid);
	ReleaseTupleDesc(columns);
	return is_found;
}

/* The parser holds nothing but memory, so its error needs no subtransaction. */
static JsonbValue
document_or_text(Datum json)
{
	MemoryContext caller = CurrentMemoryContext;
	char *source = TextDatumGetCString(json);
	Jsonb *volatile document = NULL;

	PG_TRY();
	{
		document = json_parse(source);
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());

		if (category != ERRCODE_DATA_EXCEPTION && category != ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
			category != ERRCODE_FEATURE_NOT_SUPPORTED)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
	}
	PG_END_TRY();
	return document != NULL ? document_of(JsonbPGetDatum(document))
							: string_of(source, strlen(source));
}

static JsonbValue
finish_document(JsonbParseState **state, JsonbIteratorToken end)
{
	return document_of(JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(state, end, NULL))));
}

/* The next slice of the array at that depth. */
static JsonbValue
slice_of(ArrayType *array, ArrayIterator elements, int depth)
{
	JsonbParseState *state = NULL;
	NullableDatum element;

	if (depth > 0 && depth == ARR_NDIM(array))
	{
		(void) array_iterate(elements, &element.value, &element.isnull);
		return element.isnull ? (JsonbValue){.type = jbvNull}
							  : row_json_value(element.value, ARR_ELEMTYPE(array));
	}

	(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	for (int i = 0; ARR_NDIM(array) > 0 && i < ARR_DIMS(array)[depth]; i++)
	{
		JsonbValue slice = slice_of(array, elements, depth + 1);

		(void) pushJsonbValue(&state, WJB_ELEM, &slice);
	}
	return finish_document(&state, WJB_END_ARRAY);
}

static JsonbValue
object_of(HeapTupleHeader record)
{
	TupleDesc columns = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(record),
													HeapTupleHeaderGetTypMod(record));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record), .t_data = record};
	JsonbParseState *state = NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		bool isnull;

		if (column->attisdropped)
			continue;

		Datum value = heap_getattr(&tuple, i + 1, columns, &isnull);

		row_json_push_member(&state, NameStr(column->attname), value, isnull, column->atttypid);
	}
	return finish_document(&state, WJB_END_OBJECT);
}

JsonbValue
row_json_value(Datum value, Oid type)
{
	if (!holds_json(type))
		return exact_value(value, type);
	type = getBaseType(type);
	if (type == JSONOID)
		return document_or_text(value);
	if (type_is_rowtype(type))
		return object_of(DatumGetHeapTupleHeader(value));

	ArrayType *array = DatumGetArrayTypeP(value);

	return slice_of(array, array_create_iterator(array, 0, NULL), 0);
}

static void
push_member(JsonbParseState **state, const char *name, JsonbValue member)
{
	JsonbValue key = string_of(name, strlen(name));

	(void) pushJsonbValue(state, WJB_KEY, &key);
	(void) pushJsonbValue(state, WJB_VALUE, &member);
}

void
row_json_push_member(JsonbParseState **state, const char *name, Datum value, bool isnull, Oid type)
{
	push_member(state, name, isnull ? (JsonbValue){.type = jbvNull} : row_json_value(value, type));
}

static JsonbValue *
push_row(JsonbParseState **state, TupleTableSlot *row, const Bitmapset *left_out,
		 JsonbValue (*convert)(Datum value, Oid type))
{
	slot_getallattrs(row);
	(void) pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);

		if (!column->attisdropped && !bms_is_member(i, left_out))
			push_member(state, NameStr(column->attname),
						row->tts_isnull[i] ? (JsonbValue){.type = jbvNull}
										   : convert(row->tts_values[i], column->atttypid));
	}
	return pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

JsonbValue *
row_json_push(JsonbParseState **state, TupleTableSlot *row, const Bitmapset *left_out)
{
	return push_row(state, row, left_out, row_json_value);
}

JsonbValue *
row_json_push_exactly(JsonbParseState **state, TupleTableSlot *row, const Bitmapset *left_out)
{
	return push_row(state, row, left_out, exact_value);
}
