#include "core/compat.h"

#include "catalog/pg_collation.h"
#include "utils/builtins.h"

#include "catalog/name.h"
#include "catalog/queue_def.h"
#include "core/arguments.h"
#include "queue/take/selector.h"

Selector
selector_from_arguments(FunctionCallInfo fcinfo, int subject, bool has_type)
{
	Selector selector = {.subject = argument_optional_text(fcinfo, subject),
						 .has_id = !PG_ARGISNULL(subject + 1)};

	if (selector.has_id)
		selector.id = PG_GETARG_INT64(subject + 1);
	if (has_type && !PG_ARGISNULL(subject + 2))
	{
		char *name = name_fold("message type", text_to_cstring(PG_GETARG_TEXT_PP(subject + 2)));

		/* A misspelt type would otherwise look like an empty queue. */
		(void) message_type_lookup(name);
		selector.message_type = cstring_to_text(name);
	}
	return selector;
}

bool
selector_is_empty(const Selector *selector)
{
	return selector->subject == NULL && !selector->has_id && selector->message_type == NULL;
}

static bool
text_matches(text *wanted, TupleTableSlot *row, MessageColumn column)
{
	return wanted == NULL ||
		   (!row->tts_isnull[column] &&
			DatumGetBool(DirectFunctionCall2Coll(texteq, C_COLLATION_OID, PointerGetDatum(wanted),
												 row->tts_values[column])));
}

bool
selector_matches(const Selector *selector, TupleTableSlot *row)
{
	if (selector_is_empty(selector))
		return true;
	slot_getsomeattrs(row, MSG_SUBJECT + 1);
	return (!selector->has_id || DatumGetInt64(row->tts_values[MSG_ID]) == selector->id) &&
		   text_matches(selector->subject, row, MSG_SUBJECT) &&
		   text_matches(selector->message_type, row, MSG_TYPE);
}
