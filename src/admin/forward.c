#include "core/compat.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "admin/forward.h"
#include "catalog/extension.h"
#include "core/settings.h"
#include "core/sql.h"

/* Null unless the queue is at a site. */
static NullableDatum
address_at_site(FunctionCallInfo fcinfo)
{
	static SqlStatement find = {"SELECT dbqueue._address_at_site('queue', $1)", {TEXTOID}};
	SqlResult result = sql_run(&find, fcinfo->args);

	return sql_value(&result, 0, 0);
}

bool
forward_is_needed(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(0))
		return false;

	text *queue = PG_GETARG_TEXT_PP(0);

	return memchr(VARDATA_ANY(queue), ':', VARSIZE_ANY_EXHDR(queue)) != NULL &&
		   extension_is_updated() && !address_at_site(fcinfo).isnull;
}

/* All but the queue, as an array of text. */
static Datum
further_arguments(FunctionCallInfo fcinfo)
{
	ArrayBuildState *texts = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	Oid *types;
	int count;

	(void) get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
	for (int i = 1; i < count; i++)
	{
		Datum value = (Datum) 0;
		Oid write;
		bool is_varlena;

		getTypeOutputInfo(types[i], &write, &is_varlena);
		if (!PG_ARGISNULL(i))
			value = CStringGetTextDatum(OidOutputFunctionCall(write, PG_GETARG_DATUM(i)));
		(void) accumArrayResult(texts, value, PG_ARGISNULL(i), TEXTOID, CurrentMemoryContext);
	}
	return makeArrayResult(texts, CurrentMemoryContext);
}

static void
return_rows(FunctionCallInfo fcinfo, ArrayIterator rows)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue row", ALLOCSET_DEFAULT_SIZES);
	Datum row;
	bool is_null;

	InitMaterializedSRF(fcinfo, 0);

	TupleDesc columns = BlessTupleDesc(CreateTupleDescCopy(result->setDesc));
	Datum *values = palloc(sizeof(Datum) * columns->natts);
	bool *nulls = palloc(sizeof(bool) * columns->natts);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	while (array_iterate(rows, &row, &is_null))
	{
		CHECK_FOR_INTERRUPTS();

		HeapTupleData tuple = {.t_data = DatumGetHeapTupleHeader(OidInputFunctionCall(
								   F_RECORD_IN, is_null ? "" : TextDatumGetCString(row),
								   columns->tdtypeid, columns->tdtypmod))};

		tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
		heap_deform_tuple(&tuple, columns, values, nulls);
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static Datum
return_value(FunctionCallInfo fcinfo, ArrayIterator rows)
{
	Datum row;
	bool is_null;
	Oid read;
	Oid parameter;

	if (!array_iterate(rows, &row, &is_null) || is_null)
		PG_RETURN_NULL();
	getTypeInputInfo(get_func_rettype(fcinfo->flinfo->fn_oid), &read, &parameter);
	return OidInputFunctionCall(read, TextDatumGetCString(row), parameter, -1);
}

Datum
forward_call(FunctionCallInfo fcinfo)
{
	static SqlStatement call = {"SELECT dbqueue._call_site($1, $2, $3)",
								{TEXTOID, TEXTOID, TEXTARRAYOID}};
	int settings = settings_begin_portable();
	Datum name = CStringGetTextDatum(get_func_name(fcinfo->flinfo->fn_oid));
	SqlResult answer = sql_run(&call, SQL_ARGUMENTS(SQL_VALUE(name), address_at_site(fcinfo),
													SQL_VALUE(further_arguments(fcinfo))));
	ArrayIterator rows =
		array_create_iterator(DatumGetArrayTypeP(sql_value(&answer, 0, 0).value), 0, NULL);
	Datum result = (Datum) 0;

	if (fcinfo->flinfo->fn_retset)
		return_rows(fcinfo, rows);
	else
		result = return_value(fcinfo, rows);
	settings_end_portable(settings);
	return result;
}
