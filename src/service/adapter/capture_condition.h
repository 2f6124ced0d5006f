/*
 * A capture's condition. It is kept in the WHEN clause of a trigger that never fires, as
 * CASE WHEN false THEN condition END over OLD. So PostgreSQL tracks what it depends on, dumps it,
 * and gives each partition a copy with that partition's column numbers.
 *
 * The table's owner is its author, so it is read and run as that role, whoever defines it or writes
 * the row.
 */
#ifndef DBQUEUE_CAPTURE_CONDITION_H
#define DBQUEUE_CAPTURE_CONDITION_H

#include "executor/tuptable.h"

#include "service/adapter/capture_def.h"

typedef struct Condition Condition;

/* The expression of the captured table's capture with that name, or NULL. */
extern Node *condition_find(Relation table, const char *capture);

/* An expression over the table's columns, as text that does not depend on any setting. */
extern char *condition_text(Relation table, Node *expression);

/*
 * The caller of these two has assumed the owner's role. The result lasts as long as the current
 * memory context. A row for which the condition is null does not meet it.
 */
extern Condition *condition_compile(Relation table, const Capture *capture);
extern bool condition_holds(Condition *condition, TupleTableSlot *row);

#endif
