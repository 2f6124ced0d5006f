#include "core/compat.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "core/settings.h"
#include "json/value.h"

static bool
is_vector(Oid type)
{
	return type == INT2VECTOROID || type == OIDVECTOROID;
}

static Datum
receive_vector(PG_FUNCTION_ARGS)
{
	StringInfo bytes = (StringInfo) PG_GETARG_POINTER(0);
	bool is_int2 = PG_GETARG_OID(1) == INT2VECTOROID;

	/* One dimension, no nulls, the element type, the length and the lower bound. */
	const uint32 empty[] = {pg_hton32(1), 0, pg_hton32(is_int2 ? INT2OID : OIDOID), 0, 0};

	if (bytes->len - bytes->cursor != sizeof(empty) ||
		memcmp(bytes->data + bytes->cursor, empty, sizeof(empty)) != 0)
		return is_int2 ? int2vectorrecv(fcinfo) : oidvectorrecv(fcinfo);
	bytes->cursor = bytes->len;
	return is_int2 ? PointerGetDatum(buildint2vector(NULL, 0))
				   : PointerGetDatum(buildoidvector(NULL, 0));
}

/* array_recv keeps its element's function in fn_extra, and takes the one that it finds there. */
void
value_find_receiver(Oid type, FmgrInfo *function, Oid *parameter)
{
	Oid receive;

	getTypeBinaryInputInfo(type, &receive, parameter);
	fmgr_info(receive, function);
	if (is_vector(type))
	{
		function->fn_addr = receive_vector;
		*parameter = type;
	}
	else if (is_vector(*parameter))
	{
		ArrayMetaState *element = palloc0(sizeof(ArrayMetaState));

		element->element_type = *parameter;
		get_typlenbyvalalign(*parameter, &element->typlen, &element->typbyval, &element->typalign);
		value_find_receiver(*parameter, &element->proc, &element->typioparam);
		function->fn_extra = element;
	}
}

bool
value_is_plainly_readable(Datum value, Oid type)
{
	switch (type)
	{
		case BOOLOID:
		case BPCHAROID:
		case BYTEAOID:
		case FLOAT4OID:
		case FLOAT8OID:
		case INETOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case JSONBOID:
		case JSONOID:
		case NUMERICOID:
		case TEXTOID:
		case TIMEOID:
		case UUIDOID:
		case VARCHAROID:
			return true;
		case DATEOID:
			return IS_VALID_DATE(DatumGetDateADT(value));
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return IS_VALID_TIMESTAMP(DatumGetTimestamp(value));
		case INTERVALOID:
		{
			const Interval *span = DatumGetIntervalP(value);

			return span->time != PG_INT64_MIN && span->day != PG_INT32_MIN &&
				   span->month != PG_INT32_MIN;
		}
		default:
			return false;
	}
}

static void
read_back_text(Datum value, Oid type)
{
	Oid output;
	Oid input;
	Oid parameter;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	getTypeInputInfo(type, &input, &parameter);

	char *text = OidOutputFunctionCall(output, value);

	/* An empty tsquery is read with a notice. */
	if (text[0] != '\0' || type != TSQUERYOID)
		(void) OidInputFunctionCall(input, text, parameter, -1);
}

static void
read_back_binary(Datum value, Oid type)
{
	Oid send;
	Oid parameter;
	bool is_varlena;
	FmgrInfo receive;
	StringInfoData bytes;

	getTypeBinaryOutputInfo(type, &send, &is_varlena);
	value_find_receiver(type, &receive, &parameter);

	bytea *sent = OidSendFunctionCall(send, value);

	initStringInfo(&bytes);
	appendBinaryStringInfo(&bytes, VARDATA(sent), (int) VARSIZE(sent) - VARHDRSZ);
	(void) ReceiveFunctionCall(&receive, &bytes, parameter, -1);
}

/* Some receive functions call a bad value an internal error. */
static void
report_unreadable(void)
{
	ErrorData *error = CopyErrorData();
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	if (category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_INSUFFICIENT_RESOURCES)
		PG_RE_THROW();
	FlushErrorState();
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("PostgreSQL cannot read this value back"),
			errdetail("A transfer or a restore would fail with: %s.", error->message));
}

/* The binary form of text is in the client's encoding, which need not have every character. */
static void
read_back(Datum value, Oid type, bool in_binary)
{
	MemoryContext caller = CurrentMemoryContext;
	int encoding = pg_get_client_encoding();
	bool needs_settings = type == XMLOID || !settings_output_is_portable();
	int settings = needs_settings ? settings_begin_portable() : 0;

	(void) SetClientEncoding(GetDatabaseEncoding());
	PG_TRY();
	{
		read_back_text(value, type);
		if (in_binary)
			read_back_binary(value, type);
	}
	PG_CATCH();
	{
		(void) SetClientEncoding(encoding);
		MemoryContextSwitchTo(caller);
		report_unreadable();
	}
	PG_END_TRY();
	(void) SetClientEncoding(encoding);
	if (needs_settings)
		settings_end_portable(settings);
}

void
value_check_readable(Datum value, Oid type, bool in_binary)
{
	if (value_is_plainly_readable(value, type))
		return;
	if (is_vector(type) || !type_is_array(type))
	{
		read_back(value, type, in_binary);
		return;
	}

	ArrayType *array = DatumGetArrayTypeP(value);
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	NullableDatum element;

	while (array_iterate(elements, &element.value, &element.isnull))
	{
		CHECK_FOR_INTERRUPTS();
		if (!element.isnull)
			value_check_readable(element.value, ARR_ELEMTYPE(array), in_binary);
	}
}
