/* Which of a source queue's messages a service sends, by their subject and their type. */
#ifndef DBQUEUE_FILTER_H
#define DBQUEUE_FILTER_H

#include "executor/tuptable.h"
#include "utils/jsonb.h"

typedef struct Filter
{
	const char *subject; /* a pattern, or NULL for any subject or none */
	List *message_types; /* NIL for all */
} Filter;

extern Filter filter_from_options(Jsonb *options);
extern bool filter_passes(const Filter *filter, TupleTableSlot *row);

#endif
