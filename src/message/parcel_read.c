/*
 * Reading a parcel. Its bytes are not trusted, so each length and count is checked before it is
 * used.
 */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/name.h"
#include "json/json.h"
#include "json/value.h"
#include "message/field.h"
#include "message/parcel_format.h"

static void
require_form(bool is_right)
{
	if (!is_right)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("malformed parcel of messages"),
				errhint("Only a dbqueue transfer should call this function."));
}

static const char *
take_bytes(Parcel *parcel, int length)
{
	StringInfo bytes = &parcel->bytes;

	require_form(length >= 0 && length <= bytes->len - bytes->cursor);
	bytes->cursor += length;
	return bytes->data + bytes->cursor - length;
}

/* Reads a big-endian integer of `length` bytes. */
static uint64
read_number(Parcel *parcel, int length)
{
	uint64 number = 0;

	memcpy((char *) &number + sizeof(number) - length, take_bytes(parcel, length), length);
	return pg_ntoh64(number);
}

void
parcel_start_reading(Parcel *parcel, bytea *bytes)
{
	if (pg_get_client_encoding() != PG_UTF8)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a transfer needs client_encoding UTF8"));
	*parcel = (Parcel){.memory = CurrentMemoryContext};
	parcel->bytes.data = VARDATA_ANY(bytes);
	parcel->bytes.len = (int) VARSIZE_ANY_EXHDR(bytes);

	int version = (int) read_number(parcel, 1);

	if (version != FORMAT_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("parcel has format %d, and this dbqueue reads %d", version, FORMAT_VERSION),
				errhint("Update dbqueue at the target."));
	parcel->count = (int) read_number(parcel, 4);
	require_form(parcel->count >= 0 && parcel->count < parcel->bytes.len);
}

/*
 * Reads a length and that many bytes. Returns a copy that ends with a zero byte, as input functions
 * expect, or NULL for a null.
 */
static char *
read_bytes(Parcel *parcel, int *length)
{
	*length = (int) read_number(parcel, 4);
	if (*length == -1)
		return NULL;

	const char *bytes = take_bytes(parcel, *length);
	char *copy = memcpy(palloc(*length + 1), bytes, *length);

	copy[*length] = '\0';
	return copy;
}

static char *
read_string(Parcel *parcel, bool required)
{
	int length;
	char *bytes = read_bytes(parcel, &length);

	require_form(bytes != NULL || !required);
	return bytes == NULL ? NULL : pg_any_to_server(bytes, length, PG_UTF8);
}

static void
read_text(Parcel *parcel, Message *message, MessageColumn column, bool required)
{
	char *string = read_string(parcel, required);

	message_set(message, column, string == NULL ? (Datum) 0 : CStringGetTextDatum(string),
				string == NULL);
}

static void
read_json(Parcel *parcel, Message *message, MessageColumn column, bool required)
{
	char *string = read_string(parcel, required);

	message_set(message, column, string == NULL ? (Datum) 0 : JsonbPGetDatum(json_parse(string)),
				string == NULL);
}

/* DT_NOBEGIN stands for NULL. */
static void
read_time(Parcel *parcel, Message *message, MessageColumn column)
{
	TimestampTz time = (int64) read_number(parcel, 8);

	require_form(IS_VALID_TIMESTAMP(time) || (time == DT_NOBEGIN && column != MSG_TIME));
	message_set(message, column, TimestampTzGetDatum(time), time == DT_NOBEGIN);
}

/*
 * Matches a column of the source's type to this database's, by name. Their types must be the same.
 */
static void
read_column(Parcel *parcel, ParcelType *type, ParcelColumn *column)
{
	column->name = read_string(parcel, true);
	column->field = message_type_find_field(type->local, column->name, (int) strlen(column->name));

	Oid sent_type = (Oid) read_number(parcel, 4);
	int32 sent_typmod = (int32) read_number(parcel, 4);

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
	value_find_receiver(field->type, &column->function, &column->parameter);
}

static void
read_type(Parcel *parcel)
{
	MemoryContext caller = MemoryContextSwitchTo(parcel->memory);
	char *name = name_fold("message type", read_string(parcel, true));
	MessageType *local = message_type_lookup(name);
	int count = (int) read_number(parcel, 2);

	require_form(count <= (local == NULL ? 0 : MAX_FIELDS));

	ParcelType *type = parcel_add_type(parcel, cstring_to_text(name), local, count);

	for (int i = 0; i < count; i++)
		read_column(parcel, type, &type->columns[i]);
	MemoryContextSwitchTo(caller);
}

static void
report_missing_column(const ParcelType *type, const char *column, const char *end)
{
	ereport(
		ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
		errmsg("message type \"%s\" lacks column \"%s\" at the %s", type->local->name, column, end),
		errhint("Give the message type the same columns at both ends."));
}

/* A server without infinite intervals would take their binary form for a very long one. */
static void
refuse_infinite_intervals(const Field *field, const StringInfoData *value)
{
	static const uint8 infinities[][sizeof(Interval)] = {
		{0x7F, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x7F, 0xFF, 0xFF, 0xFF, 0x7F, 0xFF, 0xFF,
		 0xFF},
		{0x80, 0, 0, 0, 0, 0, 0, 0, 0x80, 0, 0, 0, 0x80, 0, 0, 0}};

	if (field->type != INTERVALOID && field->type != INTERVALARRAYOID)
		return;
	for (int i = 0; i < lengthof(infinities); i++)
	{
		if (memmem(value->data, value->len, infinities[i], sizeof(Interval)) != NULL)
			ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
					errmsg("column \"%s\" holds an infinite interval, which needs PostgreSQL 17 at "
						   "the target",
						   field->name));
	}
}

static void
read_fields(Parcel *parcel, ParcelType *type, Message *message)
{
	message->type = type->local;
	message_set(message, MSG_BODY, (Datum) 0, true);
	memset(message->field_nulls, true, type->local->field_count);

	for (int i = 0; i < type->column_count; i++)
	{
		ParcelColumn *column = &type->columns[i];
		StringInfoData value = {0};

		value.data = read_bytes(parcel, &value.len);
		if (value.data == NULL)
			continue;
		if (column->field < 0)
			report_missing_column(type, column->name, "target");
		if (!HAS_INFINITE_INTERVALS)
			refuse_infinite_intervals(&type->local->fields[column->field], &value);
		message->fields[column->field] =
			ReceiveFunctionCall(&column->function, &value, column->parameter,
								type->local->fields[column->field].typmod);
		message->field_nulls[column->field] = false;
		require_form(value.cursor == value.len);
		field_check_packable(message, column->field);
	}
	for (int i = 0; i < type->local->field_count; i++)
	{
		if (message->field_nulls[i] && type->local->fields[i].is_required)
			report_missing_column(type, type->local->fields[i].name, "source, or its value");
	}
}

/* A column that the target lacks is left out while it is null. */
static Jsonb *
without_unknown_columns(const ParcelType *type, Jsonb *body)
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
read_body(Parcel *parcel, const ParcelType *type, Message *message)
{
	read_json(parcel, message, MSG_BODY, true);
	message->type = NULL;
	if (type->has_unknown_columns)
		message->values[MSG_BODY] = JsonbPGetDatum(
			without_unknown_columns(type, DatumGetJsonbP(message->values[MSG_BODY])));
	if (type->local != NULL)
		fields_from_body(message);
}

char *
parcel_read(Parcel *parcel, Message *message)
{
	int record;

	while ((record = (int) read_number(parcel, 1)) == RECORD_TYPE)
		read_type(parcel);

	int number = (int) read_number(parcel, 2);

	require_form((record == RECORD_BODY || record == RECORD_FIELDS) &&
				 number < list_length(parcel->types));

	ParcelType *type = list_nth(parcel->types, number);

	message_set(message, MSG_TYPE, PointerGetDatum(type->name), false);
	message_set(message, MSG_NO, Int64GetDatum((int64) read_number(parcel, 8)), false);
	message_set(message, MSG_ID, Int64GetDatum((int64) read_number(parcel, 8)), false);
	message_set(message, MSG_PRIORITY, Int32GetDatum((int32) read_number(parcel, 4)), false);
	message_set(message, MSG_ATTEMPTS, Int32GetDatum((int32) read_number(parcel, 4)), false);
	read_time(parcel, message, MSG_TIME);
	read_time(parcel, message, MSG_DUE);
	read_time(parcel, message, MSG_EXPIRES);
	read_text(parcel, message, MSG_SUBJECT, false);
	read_text(parcel, message, MSG_SENDER, true);
	read_text(parcel, message, MSG_ORIGIN, true);

	char *route = read_string(parcel, false);

	read_json(parcel, message, MSG_HEADERS, false);
	require_form(DatumGetInt32(message->values[MSG_ATTEMPTS]) >= 0 &&
				 (message->nulls[MSG_HEADERS] ||
				  JB_ROOT_IS_OBJECT(DatumGetJsonbP(message->values[MSG_HEADERS]))));

	if (record == RECORD_FIELDS && type->local != NULL)
		read_fields(parcel, type, message);
	else
	{
		require_form(record == RECORD_BODY);
		read_body(parcel, type, message);
	}
	return route;
}

void
parcel_end_reading(const Parcel *parcel)
{
	require_form(parcel->bytes.cursor == parcel->bytes.len);
}
