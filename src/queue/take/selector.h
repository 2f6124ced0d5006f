/* The filter of dequeue, receive, browse and redrive. */
#ifndef DBQUEUE_SELECTOR_H
#define DBQUEUE_SELECTOR_H

#include "executor/tuptable.h"

typedef struct Selector
{
	text *subject;
	bool has_id;
	int64 id;
	text *message_type;
} Selector;

/* From the arguments subject, id and, if the function has it, message_type; in that order. */
extern Selector selector_from_arguments(FunctionCallInfo fcinfo, int subject, bool has_type);

extern bool selector_is_empty(const Selector *selector);
extern bool selector_matches(const Selector *selector, TupleTableSlot *row);

#endif
