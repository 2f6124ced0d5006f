/*
 * Running the extension's own fixed statements. Each is planned once for each process, and its
 * rows are copied into the caller's memory context.
 */
#ifndef DBQUEUE_SQL_H
#define DBQUEUE_SQL_H

#include "executor/spi.h"

#define SQL_MAX_ARGUMENTS 8

/* Declare it static, with the text and the argument types filled in. */
typedef struct SqlStatement
{
	const char *text;
	Oid types[SQL_MAX_ARGUMENTS];
	SPIPlanPtr plan;
} SqlStatement;

typedef struct SqlResult
{
	int count;
	HeapTuple *rows;
	TupleDesc columns;
} SqlResult;

#define SQL_ARGUMENTS(...) ((const NullableDatum[]){__VA_ARGS__})
#define SQL_VALUE(datum) ((NullableDatum){.value = (datum)})
#define SQL_NULL ((NullableDatum){.isnull = true})

extern SqlResult sql_run(SqlStatement *statement, const NullableDatum *arguments);

/* The same as another role; see role.h. */
extern SqlResult sql_run_as(Oid role, SqlStatement *statement, const NullableDatum *arguments);

/*
 * The one value of a query that sees all that has been committed by now, whatever the isolation
 * level, and this transaction's commands before `first_unseen`. It must call only STABLE functions.
 */
extern Datum sql_read_latest(const char *query, Oid type, Datum argument, CommandId first_unseen);

/* Rows and columns count from 0. */
extern NullableDatum sql_value(const SqlResult *result, int row, int column);

/* NULL for a null value. */
extern char *sql_text(const SqlResult *result, int row, int column);

#endif
