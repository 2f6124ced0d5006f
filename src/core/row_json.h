/* Rows of users' tables as JSON objects: what to_jsonb() gives, but without loss. */
#ifndef DBQUEUE_ROW_JSON_H
#define DBQUEUE_ROW_JSON_H

#include "executor/tuptable.h"
#include "nodes/bitmapset.h"
#include "utils/jsonb.h"

/* Adds the row as an object, leaving out the columns at the given positions. */
extern JsonbValue *row_json_push(JsonbParseState **state, TupleTableSlot *row,
								 const Bitmapset *left_out);

#endif
