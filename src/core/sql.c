#include "core/compat.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "core/role.h"
#include "core/sql.h"

static SqlResult
copy_result(MemoryContext context)
{
	SqlResult result = {0};

	if (SPI_tuptable == NULL)
		return result;

	MemoryContext spi = MemoryContextSwitchTo(context);

	result.count = (int) SPI_processed;
	result.columns = CreateTupleDescCopy(SPI_tuptable->tupdesc);
	result.rows = palloc(sizeof(HeapTuple) * result.count);
	for (int i = 0; i < result.count; i++)
	{
		HeapTuple row = SPI_tuptable->vals[i];

		result.rows[i] = HeapTupleHasExternal(row) ? toast_flatten_tuple(row, result.columns)
												   : heap_copytuple(row);
	}
	MemoryContextSwitchTo(spi);
	return result;
}

SqlResult
sql_run(SqlStatement *statement, const NullableDatum *arguments)
{
	MemoryContext caller = CurrentMemoryContext;
	Datum values[SQL_MAX_ARGUMENTS];
	char nulls[SQL_MAX_ARGUMENTS];
	int count = 0;

	for (; count < SQL_MAX_ARGUMENTS && OidIsValid(statement->types[count]); count++)
	{
		values[count] = arguments[count].value;
		nulls[count] = arguments[count].isnull ? 'n' : ' ';
	}

	SPI_connect();
	if (statement->plan == NULL)
	{
		SPIPlanPtr plan = SPI_prepare(statement->text, count, statement->types);

		if (plan == NULL || SPI_keepplan(plan) != 0)
			elog(ERROR, "could not prepare \"%s\"", statement->text);
		statement->plan = plan;
	}

	int status = SPI_execute_plan(statement->plan, values, nulls, false, 0);

	if (status < 0)
		elog(ERROR, "could not run \"%s\": %s", statement->text, SPI_result_code_string(status));

	SqlResult result = copy_result(caller);

	SPI_finish();
	return result;
}

SqlResult
sql_run_as(Oid role, SqlStatement *statement, const NullableDatum *arguments)
{
	RoleSwitch saved = role_assume(role);
	SqlResult result = sql_run(statement, arguments);

	role_restore(saved);
	return result;
}

Datum
sql_read_latest(const char *query, Oid type, Datum argument, CommandId first_unseen)
{
	bool is_null;

	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = first_unseen;
	SPI_connect();
	if (SPI_execute_with_args(query, 1, &type, &argument, NULL, true, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", query);

	Form_pg_attribute column = TupleDescAttr(SPI_tuptable->tupdesc, 0);
	Datum value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null);

	Assert(!is_null);
	value = SPI_datumTransfer(value, column->attbyval, column->attlen);
	SPI_finish();
	PopActiveSnapshot();
	return value;
}

NullableDatum
sql_value(const SqlResult *result, int row, int column)
{
	NullableDatum datum;

	if (row >= result->count)
		elog(ERROR, "statement returned too few rows");
	datum.value = heap_getattr(result->rows[row], column + 1, result->columns, &datum.isnull);
	return datum;
}

char *
sql_text(const SqlResult *result, int row, int column)
{
	NullableDatum datum = sql_value(result, row, column);

	return datum.isnull ? NULL : TextDatumGetCString(datum.value);
}
