#include "core/compat.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "catalog/header.h"

#define DESCRIBE(constant, name, type, is_required) [constant] = {name, type, is_required},

const HeaderColumn message_columns[MESSAGE_COLUMNS] = {MESSAGE_COLUMN_LIST(DESCRIBE)};
const HeaderColumn lease_columns[] = {LEASE_COLUMN_LIST(DESCRIBE)};

StaticAssertDecl(MSG_NO == 0, "a row is numbered by overwriting the start of its data");
StaticAssertDecl(MESSAGE_COLUMNS == 13, "frames and parcels have a released set of columns");

static void
put_column(ReturnSetInfo *result, int place, const char *part, const HeaderColumn *column)
{
	NameData name;

	namestrcpy(&name, column->name);

	Datum values[] = {Int32GetDatum(place), CStringGetTextDatum(part), NameGetDatum(&name),
					  ObjectIdGetDatum(column->type), BoolGetDatum(column->is_required)};
	bool nulls[lengthof(values)] = {false};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(dbqueue_header_columns);

/* (place, part, name, type, is_required) for each column of a packaged queue's table */
Datum
dbqueue_header_columns(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	int place = 1;

	InitMaterializedSRF(fcinfo, 0);
	for (size_t i = 0; i < lengthof(message_columns); i++)
		put_column(result, place++, i == MSG_BODY ? "body" : "header", &message_columns[i]);
	for (size_t i = 0; i < lengthof(lease_columns); i++)
		put_column(result, place++, "lease", &lease_columns[i]);
	return (Datum) 0;
}
