/* dbqueue.keys(): the keys that have waited longest, or one by name. */
#include "core/compat.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "admin/forward.h"
#include "core/arguments.h"
#include "queue/survey/key_survey.h"

/* In whole seconds, as in dbqueue.queues. */
static Datum
age_of(TimestampTz since, TimestampTz now)
{
	int64 age = since < now && !TIMESTAMP_NOT_FINITE(since) ? now - since : 0;

	return DirectFunctionCall2(timestamp_mi, TimestampTzGetDatum(now),
							   TimestampTzGetDatum(now - age + age % USECS_PER_SEC));
}

/* Shows nothing for a key that has no message waiting or in flight. */
static void
show_key(ReturnSetInfo *result, Survey *survey, KeyHash hash)
{
	KeyFacts key = survey_read_key(survey, hash, READ_FULLY);
	MemoryContext caller = MemoryContextSwitchTo(survey->scratch);
	Datum values[] = {CStringGetTextDatum(key.text != NULL ? key.text : ""),
					  Int64GetDatum(key.waiting), Int64GetDatum(key.in_flight),
					  age_of(key.since, survey->now), Int64GetDatum(key.head.number)};
	bool nulls[] = {key.text == NULL, false, false, key.waiting == 0, key.holdup == HOLDUP_NONE};

	MemoryContextSwitchTo(caller);
	if (key.head.standing != HEAD_NONE)
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void
show_oldest_keys(ReturnSetInfo *result, Survey *survey, int wanted)
{
	KeyFacts *keys;
	int count = survey_oldest_keys(survey, wanted, DT_NOEND, &keys);

	for (int i = 0; i < count; i++)
		show_key(result, survey, keys[i].hash);
}

PG_FUNCTION_INFO_V1(dbqueue_keys);

/* (queue, max_keys, key) */
Datum
dbqueue_keys(PG_FUNCTION_ARGS)
{
	if (forward_is_needed(fcinfo))
		return forward_call(fcinfo);

	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_BROWSE);
	int32 wanted = argument_count(fcinfo, 1, "max_keys");
	text *key = argument_optional_text(fcinfo, 2);
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Survey survey;

	InitMaterializedSRF(fcinfo, 0);
	if (limits_have_key(&queue->def->limits) && wanted > 0)
	{
		survey_begin(&survey, queue);
		if (key != NULL)
			show_key(result, &survey, key_hash_of_text(text_to_cstring(key)));
		else
			show_oldest_keys(result, &survey, wanted);
		survey_end(&survey);
	}
	queue_close(queue);
	return (Datum) 0;
}
