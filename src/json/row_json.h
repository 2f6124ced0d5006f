/*
 * Rows of users' tables as JSON objects: what to_jsonb() gives, but without loss. The type json
 * takes text that jsonb rejects, such as "\u0000". Such a value becomes a string of its text.
 */
#ifndef DBQUEUE_ROW_JSON_H
#define DBQUEUE_ROW_JSON_H

#include "executor/tuptable.h"
#include "nodes/bitmapset.h"
#include "utils/jsonb.h"

/* One value as JSON, whatever the session's settings. The result may point into the value. */
extern JsonbValue row_json_value(Datum value, Oid type);

extern void row_json_push_member(JsonbParseState **state, const char *name, Datum value,
								 bool isnull, Oid type);

/* Adds the row as an object, leaving out the columns at the given positions. */
extern JsonbValue *row_json_push(JsonbParseState **state, TupleTableSlot *row,
								 const Bitmapset *left_out);

/* Likewise, but a json value that jsonb rejects is an error. */
extern JsonbValue *row_json_push_exactly(JsonbParseState **state, TupleTableSlot *row,
										 const Bitmapset *left_out);

#endif
