/* Finding a message's key; see key.h. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "message/key.h"

static char *
text_of_json(JsonbValue *value)
{
	switch (value->type)
	{
		case jbvNull:
			return NULL;
		case jbvString:
			return pnstrdup(value->val.string.val, value->val.string.len);
		case jbvNumeric:
			return numeric_normalize(value->val.numeric);
		case jbvBool:
			return value->val.boolean ? "true" : "false";
		default:
			return JsonbToCString(NULL, value->val.binary.data, value->val.binary.len);
	}
}

static char *
text_at_path(Jsonb *document, const char *path)
{
	JsonbContainer *object = &document->root;
	JsonbValue value;

	for (;;)
	{
		int length = (int) strcspn(path, ".");

		if (!JsonContainerIsObject(object) ||
			getKeyJsonValueFromContainer(object, path, length, &value) == NULL)
			return NULL;
		if (path[length] == '\0')
			return text_of_json(&value);
		if (value.type != jbvBinary)
			return NULL;
		object = value.val.binary.data;
		path += length + 1;
	}
}

/* The type's own output would follow extra_float_digits, and may have an exponent. */
static char *
text_of_float(char *digits)
{
	return numeric_normalize(DatumGetNumeric(DirectFunctionCall3(
		numeric_in, CStringGetDatum(digits), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))));
}

static char *
text_without_padding(Datum padded)
{
	char *letters = TextDatumGetCString(padded);

	letters[bpchartruelen(letters, (int) strlen(letters))] = '\0';
	return letters;
}

char *
key_text_of_value(NullableDatum value, Oid type, const char *path)
{
	if (value.isnull)
		return NULL;

	switch (type)
	{
		case JSONBOID:
			return text_at_path(DatumGetJsonbP(value.value), path);
		case TEXTOID:
		case VARCHAROID:
			return TextDatumGetCString(value.value);
		case BPCHAROID:
			return text_without_padding(value.value);
		case BOOLOID:
			return DatumGetBool(value.value) ? "true" : "false";
		case INT2OID:
			return DatumGetCString(DirectFunctionCall1(int2out, value.value));
		case INT4OID:
			return DatumGetCString(DirectFunctionCall1(int4out, value.value));
		case INT8OID:
			return DatumGetCString(DirectFunctionCall1(int8out, value.value));
		case UUIDOID:
			return DatumGetCString(DirectFunctionCall1(uuid_out, value.value));
		case NUMERICOID:
			return numeric_normalize(DatumGetNumeric(value.value));
		case FLOAT4OID:
			return text_of_float(float_to_shortest_decimal(DatumGetFloat4(value.value)));
		case FLOAT8OID:
			return text_of_float(double_to_shortest_decimal(DatumGetFloat8(value.value)));
		default:
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("a key cannot be of type %s", format_type_be(type)));
	}
}

char *
key_text_of_row(const KeySource *source, TupleTableSlot *row)
{
	NullableDatum value;

	if (source->column == NO_KEY_COLUMN)
		return "queue";
	value.value = slot_getattr(row, source->column + 1, &value.isnull);
	return key_text_of_value(value, source->type, source->path);
}

/* The hash is the one that hash partitioning stores, so it is stable across versions. */
KeyHash
key_hash_of_text(const char *text)
{
	if (text == NULL)
		return KEY_HASH_NONE;

	KeyHash hash =
		(KeyHash) hash_bytes_extended((const unsigned char *) text, (int) strlen(text), 0);

	return Min(Max(hash, KEY_HASH_NONE + 1), KEY_HASH_END - 1);
}

KeyHash
key_hash_of_row(const KeySource *source, TupleTableSlot *row)
{
	static MemoryContext scratch;

	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "dbqueue key", ALLOCSET_DEFAULT_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(scratch);
	KeyHash hash = key_hash_of_text(key_text_of_row(source, row));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch);
	return hash;
}
