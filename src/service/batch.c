#include "core/compat.h"

#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/name.h"
#include "core/json.h"
#include "service/batch.h"

#define FORMAT_VERSION 1
#define COUNT_OFFSET 1
#define MAX_TYPES 4096

#define RECORD_TYPE 'T'
#define RECORD_BODY 'B'
#define RECORD_FIELDS 'F'

typedef struct BatchColumn
{
	const char *name;
	int field; /* in this database's type, or -1 */
	FmgrInfo function;
	Oid parameter;
} BatchColumn;

struct BatchType
{
	text *name;
	MessageType *local; /* NULL for json */
	bool has_unknown_columns;
	int column_count;
	BatchColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

static void
require_utf8_client(void)
{
	if (pg_get_client_encoding() != PG_UTF8)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a transfer needs client_encoding UTF8"));
}

static BatchType *
add_type(Batch *batch, text *name, MessageType *local, int column_count)
{
	BatchType *type = palloc0(offsetof(BatchType, columns) + sizeof(BatchColumn) * column_count);

	if (list_length(batch->types) == MAX_TYPES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a batch can have at most %d message types", MAX_TYPES));
	type->name = name;
	type->local = local;
	type->column_count = column_count;
	batch->types = lappend(batch->types, type);
	return type;
}

void
batch_start_writing(Batch *batch)
{
	require_utf8_client();
	*batch = (Batch){.memory = CurrentMemoryContext};
	initStringInfo(&batch->bytes);
	pq_sendbyte(&batch->bytes, FORMAT_VERSION);
	pq_sendint32(&batch->bytes, 0);
}

static void
write_bytes(Batch *batch, const char *bytes, Size length)
{
	pq_sendint32(&batch->bytes, length);
	pq_sendbytes(&batch->bytes, bytes, (int) length);
}

static void
write_string(Batch *batch, const char *string, Size length)
{
	const char *converted = pg_server_to_any(string, (int) length, PG_UTF8);

	write_bytes(batch, converted, converted == string ? length : strlen(converted));
}

static void
write_text(Batch *batch, Datum value, bool isnull)
{
	text *string = isnull ? NULL : DatumGetTextPP(value);

	if (isnull)
		pq_sendint32(&batch->bytes, -1);
	else
		write_string(batch, VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

static void
write_json(Batch *batch, Datum value, bool isnull)
{
	StringInfoData string;

	if (isnull)
	{
		pq_sendint32(&batch->bytes, -1);
		return;
	}

	Jsonb *document = DatumGetJsonbP(value);

	initStringInfo(&string);
	(void) JsonbToCString(&string, &document->root, (int) VARSIZE(document));
	write_string(batch, string.data, string.len);
}

static void
write_time(Batch *batch, const Message *message, MessageColumn column)
{
	pq_sendint64(&batch->bytes, message->nulls[column]
									? DT_NOBEGIN
									: DatumGetTimestampTz(message->values[column]));
}

static void
describe_type(Batch *batch, text *name)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->memory);
	char *folded = text_to_cstring(name);
	MessageType *local = message_type_lookup(folded);
	BatchType *type =
		add_type(batch, cstring_to_text(folded), local, local == NULL ? 0 : local->field_count);

	pq_sendbyte(&batch->bytes, RECORD_TYPE);
	write_string(batch, folded, strlen(folded));
	pq_sendint16(&batch->bytes, type->column_count);
	for (int i = 0; local != NULL && i < local->field_count; i++)
	{
		const Field *field = &local->fields[i];
		Oid send;
		bool is_varlena;

		write_string(batch, field->name, strlen(field->name));
		pq_sendint32(&batch->bytes, field->type);
		pq_sendint32(&batch->bytes, field->typmod);
		getTypeBinaryOutputInfo(field->type, &send, &is_varlena);
		fmgr_info(send, &type->columns[i].function);
	}
	MemoryContextSwitchTo(caller);
}

static int
type_number(Batch *batch, text *name)
{
	ListCell *cell;

	foreach(cell, batch->types)
	{
		text *known = ((BatchType *) lfirst(cell))->name;

		if (VARSIZE_ANY_EXHDR(known) == VARSIZE_ANY_EXHDR(name) &&
			memcmp(VARDATA_ANY(known), VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name)) == 0)
			return foreach_current_index(cell);
	}
	describe_type(batch, name);
	return list_length(batch->types) - 1;
}

static void
write_fields(Batch *batch, BatchType *type, const Message *message)
{
	if (type->local != message->type)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("message type \"%s\" changed during a batch", message->type->name));

	for (int i = 0; i < type->column_count; i++)
	{
		bytea *bytes = message->field_nulls[i]
						   ? NULL
						   : SendFunctionCall(&type->columns[i].function, message->fields[i]);

		if (bytes == NULL)
			pq_sendint32(&batch->bytes, -1);
		else
			write_bytes(batch, VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
	}
}

void
batch_write(Batch *batch, Message *message, text *origin)
{
	const Datum *values = message->values;
	const bool *nulls = message->nulls;
	int number = type_number(batch, DatumGetTextPP(values[MSG_TYPE]));

	pq_sendbyte(&batch->bytes, nulls[MSG_BODY] ? RECORD_FIELDS : RECORD_BODY);
	pq_sendint16(&batch->bytes, number);
	pq_sendint64(&batch->bytes, DatumGetInt64(values[MSG_NO]));
	pq_sendint64(&batch->bytes, DatumGetInt64(values[MSG_ID]));
	pq_sendint32(&batch->bytes, DatumGetInt32(values[MSG_PRIORITY]));
	pq_sendint32(&batch->bytes, DatumGetInt32(values[MSG_ATTEMPTS]));
	write_time(batch, message, MSG_TIME);
	write_time(batch, message, MSG_DUE);
	write_time(batch, message, MSG_EXPIRES);
	write_text(batch, values[MSG_SUBJECT], nulls[MSG_SUBJECT]);
	write_text(batch, values[MSG_SENDER], false);
	write_text(batch, nulls[MSG_ORIGIN] ? PointerGetDatum(origin) : values[MSG_ORIGIN], false);
	write_json(batch, values[MSG_HEADERS], nulls[MSG_HEADERS]);
	if (nulls[MSG_BODY])
		write_fields(batch, list_nth(batch->types, number), message);
	else
		write_json(batch, values[MSG_BODY], false);

	uint32 count = pg_hton32(++batch->count);

	memcpy(batch->bytes.data + COUNT_OFFSET, &count, sizeof(count));
}

static void
require_form(bool is_right)
{
	if (!is_right)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("malformed batch of messages"),
				errhint("Only a dbqueue transfer should call this function."));
}

void
batch_start_reading(Batch *batch, bytea *bytes)
{
	require_utf8_client();
	*batch = (Batch){.memory = CurrentMemoryContext};
	batch->bytes.data = VARDATA_ANY(bytes);
	batch->bytes.len = (int) VARSIZE_ANY_EXHDR(bytes);

	int version = pq_getmsgbyte(&batch->bytes);

	if (version != FORMAT_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("batch has format %d, and this dbqueue reads %d", version, FORMAT_VERSION),
				errhint("Update dbqueue at the target."));
	batch->count = (int) pq_getmsgint(&batch->bytes, 4);
	require_form(batch->count >= 0 && batch->count < batch->bytes.len);
}

/* A copy that ends with a zero byte, as input functions expect; NULL for a null. */
static char *
read_bytes(Batch *batch, int *length)
{
	*length = (int) pq_getmsgint(&batch->bytes, 4);
	if (*length == -1)
		return NULL;

	const char *bytes = pq_getmsgbytes(&batch->bytes, *length);
	char *copy = memcpy(palloc(*length + 1), bytes, *length);

	copy[*length] = '\0';
	return copy;
}

static char *
read_string(Batch *batch, bool required)
{
	int length;
	char *bytes = read_bytes(batch, &length);

	require_form(bytes != NULL || !required);
	return bytes == NULL ? NULL : pg_any_to_server(bytes, length, PG_UTF8);
}

static void
read_text(Batch *batch, Message *message, MessageColumn column, bool required)
{
	char *string = read_string(batch, required);

	message_set(message, column, string == NULL ? (Datum) 0 : CStringGetTextDatum(string),
				string == NULL);
}

static void
read_json(Batch *batch, Message *message, MessageColumn column, bool required)
{
	char *string = read_string(batch, required);

	message_set(message, column, string == NULL ? (Datum) 0 : JsonbPGetDatum(json_parse(string)),
				string == NULL);
}

static void
read_time(Batch *batch, Message *message, MessageColumn column)
{
	TimestampTz time = pq_getmsgint64(&batch->bytes);

	require_form(IS_VALID_TIMESTAMP(time) || (time == DT_NOBEGIN && column != MSG_TIME));
	message_set(message, column, TimestampTzGetDatum(time), time == DT_NOBEGIN);
}

static void
read_column(Batch *batch, BatchType *type, BatchColumn *column)
{
	column->name = read_string(batch, true);
	column->field = message_type_find_field(type->local, column->name, (int) strlen(column->name));

	Oid sent_type = pq_getmsgint(&batch->bytes, 4);
	int32 sent_typmod = (int32) pq_getmsgint(&batch->bytes, 4);
	Oid receive;

	if (column->field < 0)
	{
		type->has_unknown_columns = true;
		return;
	}

	const Field *field = &type->local->fields[column->field];

	if (field->type != sent_type || field->typmod != sent_typmod)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg(
				"column \"%s\" of message type \"%s\" is %s at the target, but not at the source",
				field->name, type->local->name,
				format_type_with_typemod(field->type, field->typmod)),
			errhint("Give the message type the same columns at both ends."));
	getTypeBinaryInputInfo(field->type, &receive, &column->parameter);
	fmgr_info(receive, &column->function);
}

static void
read_type(Batch *batch)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->memory);
	char *name = name_fold("message type", read_string(batch, true));
	MessageType *local = message_type_lookup(name);
	int count = (int) pq_getmsgint(&batch->bytes, 2);

	require_form(count <= (local == NULL ? 0 : MAX_FIELDS));

	BatchType *type = add_type(batch, cstring_to_text(name), local, count);

	for (int i = 0; i < count; i++)
		read_column(batch, type, &type->columns[i]);
	MemoryContextSwitchTo(caller);
}

static void
report_missing_column(const BatchType *type, const char *column, const char *end)
{
	ereport(
		ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
		errmsg("message type \"%s\" lacks column \"%s\" at the %s", type->local->name, column, end),
		errhint("Give the message type the same columns at both ends."));
}

static void
read_fields(Batch *batch, BatchType *type, Message *message)
{
	require_form(type->local != NULL);
	message->type = type->local;
	message_set(message, MSG_BODY, (Datum) 0, true);
	memset(message->field_nulls, true, type->local->field_count);

	for (int i = 0; i < type->column_count; i++)
	{
		BatchColumn *column = &type->columns[i];
		StringInfoData value = {0};

		value.data = read_bytes(batch, &value.len);
		if (value.data == NULL)
			continue;
		if (column->field < 0)
			report_missing_column(type, column->name, "target");
		message->fields[column->field] =
			ReceiveFunctionCall(&column->function, &value, column->parameter,
								type->local->fields[column->field].typmod);
		message->field_nulls[column->field] = false;
		require_form(value.cursor == value.len);
	}
	for (int i = 0; i < type->local->field_count; i++)
	{
		if (message->field_nulls[i] && type->local->fields[i].is_required)
			report_missing_column(type, type->local->fields[i].name, "source, or its value");
	}
}

/* A column that the target lacks is left out while it is null. */
static Jsonb *
without_unknown_columns(const BatchType *type, Jsonb *body)
{
	for (int i = 0; i < type->column_count && JB_ROOT_IS_OBJECT(body); i++)
	{
		const char *name = type->columns[i].name;
		JsonbValue *value =
			type->columns[i].field >= 0
				? NULL
				: getKeyJsonValueFromContainer(&body->root, name, (int) strlen(name), NULL);

		if (value != NULL && value->type != jbvNull)
			report_missing_column(type, name, "target");
		if (value != NULL)
			body = json_with_member(body, name, NULL);
	}
	return body;
}

static void
read_body(Batch *batch, const BatchType *type, Message *message)
{
	read_json(batch, message, MSG_BODY, true);
	message->type = NULL;
	if (type->has_unknown_columns)
		message->values[MSG_BODY] = JsonbPGetDatum(
			without_unknown_columns(type, DatumGetJsonbP(message->values[MSG_BODY])));
	if (type->local != NULL)
		message_unpack(message);
}

void
batch_read(Batch *batch, Message *message)
{
	StringInfo bytes = &batch->bytes;
	int record;

	while ((record = pq_getmsgbyte(bytes)) == RECORD_TYPE)
		read_type(batch);

	int number = (int) pq_getmsgint(bytes, 2);

	require_form((record == RECORD_BODY || record == RECORD_FIELDS) &&
				 number < list_length(batch->types));

	BatchType *type = list_nth(batch->types, number);

	message_set(message, MSG_TYPE, PointerGetDatum(type->name), false);
	message_set(message, MSG_NO, Int64GetDatum(pq_getmsgint64(bytes)), false);
	message_set(message, MSG_ID, Int64GetDatum(pq_getmsgint64(bytes)), false);
	message_set(message, MSG_PRIORITY, Int32GetDatum((int32) pq_getmsgint(bytes, 4)), false);
	message_set(message, MSG_ATTEMPTS, Int32GetDatum((int32) pq_getmsgint(bytes, 4)), false);
	read_time(batch, message, MSG_TIME);
	read_time(batch, message, MSG_DUE);
	read_time(batch, message, MSG_EXPIRES);
	read_text(batch, message, MSG_SUBJECT, false);
	read_text(batch, message, MSG_SENDER, true);
	read_text(batch, message, MSG_ORIGIN, true);
	read_json(batch, message, MSG_HEADERS, false);
	require_form(DatumGetInt32(message->values[MSG_ATTEMPTS]) >= 0 &&
				 (message->nulls[MSG_HEADERS] ||
				  JB_ROOT_IS_OBJECT(DatumGetJsonbP(message->values[MSG_HEADERS]))));

	if (record == RECORD_FIELDS)
		read_fields(batch, type, message);
	else
		read_body(batch, type, message);
}
