#include "core/compat.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "core/sql.h"
#include "core/subtransaction.h"
#include "json/json.h"
#include "service/poller/poll_status.h"

/* One of a poller's two status values. */
typedef struct Status
{
	const char *poller;
	Relation table;
	Form_pg_attribute column;
	const char *option;
	char *text;	 /* NULL for SQL's NULL */
	Datum value; /* as the column would store it */
} Status;

static void
refuse(const Status *status, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid %s for poller \"%s\"", status->option, status->poller),
			errdetail_internal("%s", detail),
			errhint("Give values for unread and read rows that column \"%s\" can hold, and that "
					"differ.",
					NameStr(status->column->attname)));
}

static void
read_value(void *argument)
{
	Status *status = argument;
	Oid input;
	Oid parameter;

	getTypeInputInfo(status->column->atttypid, &input, &parameter);
	status->value = OidInputFunctionCall(input, status->text, parameter, status->column->atttypmod);
}

/* Is the condition true of a row whose status column has this value? */
static bool
is_true_of(Status *status, const char *condition)
{
	Form_pg_attribute column = status->column;
	char *query =
		psprintf("SELECT FROM (SELECT $1%s AS %s) t WHERE %s",
				 OidIsValid(column->attcollation)
					 ? psprintf(" COLLATE %s", generate_collation_name(column->attcollation))
					 : "",
				 quote_identifier(NameStr(column->attname)), condition);

	if (SPI_execute_with_args(query, 1, &column->atttypid, &status->value,
							  status->text == NULL ? "n" : " ", false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", query);
	return SPI_processed > 0;
}

/* The same comparison as a poll makes. */
static bool
equals(Status *status, const char *text)
{
	return is_true_of(status, psprintf("%s OPERATOR(pg_catalog.=) %s",
									   quote_identifier(NameStr(status->column->attname)),
									   quote_literal_cstr(text)));
}

/* Old rows may break a constraint that is NOT VALID, but a row that is being marked may not. */
static void
check_constraints(Status *status, bool is_written)
{
	static SqlStatement checks = {
		"SELECT conname::text, pg_get_expr(conbin, conrelid) FROM pg_constraint WHERE conrelid = $1 "
		"AND contype = 'c' AND conkey = ARRAY[$2] AND (convalidated OR $3) "
		"AND (to_jsonb(pg_constraint) ->> 'conenforced') IS DISTINCT FROM 'false' ORDER BY 1",
		{OIDOID, INT2OID, BOOLOID}};
	SqlResult found =
		sql_run(&checks, SQL_ARGUMENTS(SQL_VALUE(ObjectIdGetDatum(RelationGetRelid(status->table))),
									   SQL_VALUE(Int16GetDatum(status->column->attnum)),
									   SQL_VALUE(BoolGetDatum(is_written))));

	for (int i = 0; i < found.count; i++)
	{
		if (is_true_of(status, psprintf("NOT (%s)", sql_text(&found, i, 1))))
			refuse(status, psprintf("The table's constraint \"%s\" does not allow it.",
									sql_text(&found, i, 0)));
	}
}

static void
check_storable(Status *status, bool is_written)
{
	if (status->text == NULL && status->column->attnotnull)
		refuse(status, "Without one, the unread rows are those with NULL, but the column is NOT "
					   "NULL.");

	ErrorData *error = subtransaction_try(read_value, status);

	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION &&
		ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
		ReThrowError(error);
	if (error != NULL)
		refuse(status, psprintf("The value does not fit: %s.", error->message));
	check_constraints(status, is_written);
}

void
poll_status_check(const char *poller, Relation table, Jsonb *options)
{
	char *column = json_get_text(options, "status_column");

	if (column == NULL)
		return;

	TupleDesc columns = RelationGetDescr(table);
	int number = SPI_fnumber(columns, column);

	if (number <= 0)
		return;

	Status unread = {poller, table, TupleDescAttr(columns, number - 1), "unread_value",
					 json_get_text(options, "unread_value")};
	Status read = {poller, table, unread.column, "read_value",
				   json_get_text(options, "read_value")};

	check_storable(&unread, false);
	if (unread.text != NULL && !equals(&unread, unread.text))
		refuse(&unread, "The column would round it, so no row can have it.");
	if (strcmp(json_get_text(options, "strategy"), "delete") != 0)
	{
		check_storable(&read, true);
		if (unread.text != NULL && equals(&read, unread.text))
			refuse(&read, "In the column it would equal the unread_value.");
	}
}
