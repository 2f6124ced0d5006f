/* Matching messages against a service's filter. */
#include "core/compat.h"

#include "utils/builtins.h"

#include "catalog/queue_def.h"
#include "json/json.h"
#include "service/common/filter.h"

Filter
filter_from_options(Jsonb *options)
{
	return (Filter){.subject = json_get_text(options, "subject"),
					.message_types = json_get_texts(options, "message_types")};
}

/*
 * Words are separated by dots. In a pattern, "*" stands for one word, and a final ">" for one or
 * more. No wildcard can match in two ways, so one pass over both strings is enough.
 */
static bool
subject_matches(const char *pattern, const char *subject)
{
	for (;;)
	{
		size_t pattern_word = strcspn(pattern, ".");
		size_t subject_word = strcspn(subject, ".");
		bool is_wild = pattern_word == 1 && *pattern == '*';

		if (strcmp(pattern, ">") == 0)
			return *subject != '\0';
		if (is_wild ? subject_word == 0
					: pattern_word != subject_word || memcmp(pattern, subject, subject_word) != 0)
			return false;
		pattern += pattern_word;
		subject += subject_word;
		if (*pattern == '\0' || *subject == '\0')
			return *pattern == *subject;
		pattern++;
		subject++;
	}
}

static bool
is_listed(const char *name, List *names)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(name, lfirst(cell)) == 0)
			return true;
	}
	return false;
}

/* Returns NULL for a null value. */
static char *
text_column(TupleTableSlot *row, MessageColumn column)
{
	bool isnull;
	Datum value = slot_getattr(row, (int) column + 1, &isnull);

	return isnull ? NULL : TextDatumGetCString(value);
}

bool
filter_passes(const Filter *filter, TupleTableSlot *row)
{
	if (filter->message_types != NIL)
	{
		const char *type = text_column(row, MSG_TYPE);

		if (type == NULL || !is_listed(type, filter->message_types))
			return false;
	}
	if (filter->subject == NULL)
		return true;

	const char *subject = text_column(row, MSG_SUBJECT);

	return subject != NULL && subject_matches(filter->subject, subject);
}

PG_FUNCTION_INFO_V1(dbqueue_subject_matches);

/* (pattern, subject) */
Datum
dbqueue_subject_matches(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(subject_matches(text_to_cstring(PG_GETARG_TEXT_PP(0)),
								   text_to_cstring(PG_GETARG_TEXT_PP(1))));
}
