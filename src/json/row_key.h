/*
 * Some columns of a row as a JSON array that identifies it. A queue compares keys as text, so the
 * array depends neither on the scale of a number nor on the session's time zone.
 */
#ifndef DBQUEUE_ROW_KEY_H
#define DBQUEUE_ROW_KEY_H

#include "executor/tuptable.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* The attribute number of each name, or InvalidAttrNumber if a row has no such value. */
extern List *row_key_columns(TupleDesc columns, List *names);

/* A column that is missing gives null. */
extern Jsonb *row_key(TupleTableSlot *row, List *key_columns);

#endif
