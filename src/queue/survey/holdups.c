/* What dbqueue.health asks about a queue with a key or a limit: what holds its messages back. */
#include "core/compat.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/survey/key_survey.h"
#include "queue/limit/places.h"

#define KEYS_TO_READ 500
#define KEYS_SHOWN 10

/* What the keys that have waited since `cutoff` or longer have in common. */
typedef struct Verdict
{
	bool has_blocked_key;
	bool has_free_key; /* a consumer could have taken its head for all that time */
} Verdict;

static void
show_cause(ReturnSetInfo *result, const char *cause)
{
	Datum values[6] = {CStringGetTextDatum(cause)};
	bool nulls[] = {false, true, true, true, true, true};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Even while the head is being tried again, so that the row stays until the key moves. */
static bool
is_failing(const Survey *survey, const KeyFacts *key, TimestampTz cutoff)
{
	return survey->queue->def->limits.key_concurrency == 1 && key->hash != KEY_HASH_NONE &&
		   key->head.has_failed && key->head.sent <= cutoff;
}

/* Its head has not failed, but was put off. With nothing behind it, that is only a delay. */
static bool
is_postponed(const KeyFacts *key, TimestampTz cutoff)
{
	return key->holdup == HOLDUP_BACKOFF && !key->head.has_failed && key->waiting > 1 &&
		   key->since <= cutoff;
}

/*
 * Where consumers are behind, some old key is in flight at any moment through no fault of its own.
 * There a key counts only if its lease is old too.
 */
static bool
is_held(const KeyFacts *key, TimestampTz cutoff, bool is_queue_behind)
{
	return key->holdup == HOLDUP_PLACES && key->since <= cutoff &&
		   (!is_queue_behind || key->head.leased_at <= cutoff);
}

/* The key and the error are part of the messages, so only a reader of the queue sees them. */
static void
show_key(ReturnSetInfo *result, Survey *survey, KeyHash hash, TimestampTz cutoff)
{
	KeyFacts key = survey_read_key(survey, hash, READ_FULLY);

	if (key.text == NULL || key.head.standing == HEAD_NONE)
		return;

	bool is_secret = !queue_may_be_read(survey->queue);
	bool has_failed = is_failing(survey, &key, cutoff);
	bool is_counted = key.head.standing != HEAD_IN_FLIGHT && key.waiting < WAITING_CAP;
	bool is_put_off = is_postponed(&key, cutoff);
	Datum values[] = {CStringGetTextDatum(has_failed   ? "failing"
										  : is_put_off ? "postponed"
													   : "held"),
					  CStringGetTextDatum(key.text),
					  Int64GetDatum(key.head.number),
					  PointerGetDatum(key.head.error),
					  Int64GetDatum(key.waiting - is_counted),
					  TimestampTzGetDatum(has_failed ? key.head.sent : key.since)};
	bool nulls[] = {false, is_secret, false, is_secret || key.head.error == NULL, false, false};

	if (has_failed || is_put_off || key.holdup == HOLDUP_PLACES)
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static Verdict
show_blocked_keys(ReturnSetInfo *result, Queue *queue, TimestampTz cutoff, bool is_at_limit)
{
	Survey survey;
	Verdict verdict = {0};
	KeyFacts *keys;

	survey_begin(&survey, queue);

	int count = survey_oldest_keys(&survey, KEYS_TO_READ, cutoff, &keys);

	for (int i = 0; i < count; i++)
	{
		keys[i] = survey_read_key(&survey, keys[i].hash, READ_BRIEFLY);
		if (keys[i].since > cutoff)
			continue;
		if (keys[i].holdup == HOLDUP_NONE &&
			(keys[i].head.standing != HEAD_RETURNED || keys[i].head.due <= cutoff ||
			 !is_failing(&survey, &keys[i], cutoff)))
			verdict.has_free_key = true;
		else
			verdict.has_blocked_key = true;
	}

	for (int i = 0, shown = 0; i < count && shown < KEYS_SHOWN; i++)
	{
		if (is_failing(&survey, &keys[i], cutoff) || is_postponed(&keys[i], cutoff) ||
			is_held(&keys[i], cutoff, verdict.has_free_key || is_at_limit))
		{
			show_key(result, &survey, keys[i].hash, cutoff);
			shown++;
		}
	}
	survey_end(&survey);
	return verdict;
}

/* The option of the whole queue that lets no further message out, or NULL. */
static const char *
limit_reached(Queue *queue)
{
	const Limits *limits = &queue->def->limits;

	if (limits->concurrency > 0 &&
		places_of_queue(queue, GetCurrentTimestamp()).count >= limits->concurrency)
		return "concurrency";
	if (limits->rate.count > 0 && queue->directory != NULL &&
		directory_is_near_rate(queue->directory, limits->rate))
		return "rate";
	return NULL;
}

static void
show_holdups(ReturnSetInfo *result, Queue *queue, TimestampTz cutoff)
{
	const char *cause = limit_reached(queue);

	if (limits_have_key(&queue->def->limits))
	{
		Verdict verdict = show_blocked_keys(result, queue, cutoff, cause != NULL);

		/* A higher limit for the queue would not help then. */
		if (verdict.has_blocked_key && !verdict.has_free_key)
			cause = "keys";
		if (queue->directory != NULL && directory_lacks_memory(queue->directory))
			show_cause(result, "memory");
	}
	if (cause != NULL)
		show_cause(result, cause);
}

PG_FUNCTION_INFO_V1(dbqueue_find_holdups);

/* (queue, cutoff); sql/health/holdups.sql describes the rows. */
Datum
dbqueue_find_holdups(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open_if_usable(PG_GETARG_OID(0), QUEUE_OBSERVE);

	InitMaterializedSRF(fcinfo, 0);
	if (queue == NULL)
		return (Datum) 0;
	PushActiveSnapshot(GetLatestSnapshot());
	show_holdups((ReturnSetInfo *) fcinfo->resultinfo, queue,
				 Min(Max(PG_GETARG_TIMESTAMPTZ(1), MIN_TIMESTAMP), GetCurrentTimestamp()));
	PopActiveSnapshot();
	queue_release(queue);
	return (Datum) 0;
}
