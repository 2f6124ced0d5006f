/* Writing a parcel; see parcel.h. */
#include "core/compat.h"

#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "json/json_text.h"
#include "message/parcel_format.h"

void
parcel_start_writing(Parcel *parcel)
{
	/*
	 * The binary form of text is in the client encoding. Each reload of the configuration resets
	 * that.
	 */
	if (pg_get_client_encoding() != PG_UTF8 &&
		(PrepareClientEncoding(PG_UTF8) < 0 || SetClientEncoding(PG_UTF8) < 0))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this database's encoding cannot be converted to UTF8"));
	*parcel = (Parcel){.memory = CurrentMemoryContext};
	initStringInfo(&parcel->bytes);
	pq_sendbyte(&parcel->bytes, FORMAT_VERSION);
	pq_sendint32(&parcel->bytes, 0);
}

static void
write_bytes(Parcel *parcel, const char *bytes, Size length)
{
	pq_sendint32(&parcel->bytes, length);
	pq_sendbytes(&parcel->bytes, bytes, (int) length);
}

static void
write_string(Parcel *parcel, const char *string, Size length)
{
	const char *converted = pg_server_to_any(string, (int) length, PG_UTF8);

	write_bytes(parcel, converted, converted == string ? length : strlen(converted));
}

static void
write_text(Parcel *parcel, Datum value, bool isnull)
{
	text *string = isnull ? NULL : DatumGetTextPP(value);

	if (isnull)
		pq_sendint32(&parcel->bytes, -1);
	else
		write_string(parcel, VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

static void
write_json(Parcel *parcel, Datum value, bool isnull)
{
	StringInfoData string;

	if (isnull)
	{
		pq_sendint32(&parcel->bytes, -1);
		return;
	}
	initStringInfo(&string);
	json_text_append(&string, DatumGetJsonbP(value));
	write_string(parcel, string.data, string.len);
}

static void
write_time(Parcel *parcel, const Message *message, MessageColumn column)
{
	pq_sendint64(&parcel->bytes, message->nulls[column]
									 ? DT_NOBEGIN
									 : DatumGetTimestampTz(message->values[column]));
}

static void
describe_type(Parcel *parcel, text *name)
{
	MemoryContext caller = MemoryContextSwitchTo(parcel->memory);
	char *folded = text_to_cstring(name);
	MessageType *local = message_type_lookup(folded);
	ParcelType *type = parcel_add_type(parcel, cstring_to_text(folded), local,
									   local == NULL ? 0 : local->field_count);

	pq_sendbyte(&parcel->bytes, RECORD_TYPE);
	write_string(parcel, folded, strlen(folded));
	pq_sendint16(&parcel->bytes, type->column_count);
	for (int i = 0; local != NULL && i < local->field_count; i++)
	{
		const Field *field = &local->fields[i];
		Oid send;
		bool is_varlena;

		write_string(parcel, field->name, strlen(field->name));
		pq_sendint32(&parcel->bytes, field->type);
		pq_sendint32(&parcel->bytes, field->typmod);
		getTypeBinaryOutputInfo(field->type, &send, &is_varlena);
		fmgr_info(send, &type->columns[i].function);
	}
	MemoryContextSwitchTo(caller);
}

/* Returns the type's place in the parcel, and describes it first if it is new. */
static int
type_number(Parcel *parcel, text *name)
{
	ListCell *cell;

	foreach(cell, parcel->types)
	{
		text *known = ((ParcelType *) lfirst(cell))->name;

		if (VARSIZE_ANY_EXHDR(known) == VARSIZE_ANY_EXHDR(name) &&
			memcmp(VARDATA_ANY(known), VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name)) == 0)
			return foreach_current_index(cell);
	}
	describe_type(parcel, name);
	return list_length(parcel->types) - 1;
}

static void
write_fields(Parcel *parcel, ParcelType *type, const Message *message)
{
	if (type->local != message->type)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("message type \"%s\" changed during a parcel", message->type->name));

	for (int i = 0; i < type->column_count; i++)
	{
		bytea *bytes = message->field_nulls[i]
						   ? NULL
						   : SendFunctionCall(&type->columns[i].function, message->fields[i]);

		if (bytes == NULL)
			pq_sendint32(&parcel->bytes, -1);
		else
			write_bytes(parcel, VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
	}
}

void
parcel_write(Parcel *parcel, Message *message, const char *route)
{
	const Datum *values = message->values;
	const bool *nulls = message->nulls;
	int number = type_number(parcel, DatumGetTextPP(values[MSG_TYPE]));

	pq_sendbyte(&parcel->bytes, nulls[MSG_BODY] ? RECORD_FIELDS : RECORD_BODY);
	pq_sendint16(&parcel->bytes, number);
	pq_sendint64(&parcel->bytes, DatumGetInt64(values[MSG_NO]));
	pq_sendint64(&parcel->bytes, DatumGetInt64(values[MSG_ID]));
	pq_sendint32(&parcel->bytes, DatumGetInt32(values[MSG_PRIORITY]));
	pq_sendint32(&parcel->bytes, DatumGetInt32(values[MSG_ATTEMPTS]));
	write_time(parcel, message, MSG_TIME);
	write_time(parcel, message, MSG_DUE);
	write_time(parcel, message, MSG_EXPIRES);
	write_text(parcel, values[MSG_SUBJECT], nulls[MSG_SUBJECT]);
	write_text(parcel, values[MSG_SENDER], false);
	write_text(parcel, values[MSG_ORIGIN], false);
	write_text(parcel, route == NULL ? (Datum) 0 : CStringGetTextDatum(route), route == NULL);
	write_json(parcel, values[MSG_HEADERS], nulls[MSG_HEADERS]);
	if (nulls[MSG_BODY])
		write_fields(parcel, list_nth(parcel->types, number), message);
	else
		write_json(parcel, values[MSG_BODY], false);

	/* The count at the start is kept up to date, so the parcel is whole after each message. */
	uint32 count = pg_hton32(++parcel->count);

	memcpy(parcel->bytes.data + COUNT_OFFSET, &count, sizeof(count));
}
