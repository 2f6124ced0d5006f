/* Reading a queue's key and limits from its stored options; see limits.h. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/header.h"
#include "catalog/limits.h"
#include "json/json.h"

static const struct
{
	const char *word;
	MessageColumn column;
} key_words[] = {
	{"subject", MSG_SUBJECT},  {"id", MSG_ID},		{"sender", MSG_SENDER}, {"origin", MSG_ORIGIN},
	{"headers.", MSG_HEADERS}, {"body.", MSG_BODY},
};

static void
refuse(const char *option)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("malformed option %s", option));
}

static int32
parse_concurrency(Jsonb *options, const char *option, int32 fallback)
{
	JsonbValue *value =
		getKeyJsonValueFromContainer(&options->root, option, (int) strlen(option), NULL);

	if (value == NULL)
		return fallback;
	if (value->type != jbvNumeric)
		refuse(option);
	return Max(
		DatumGetInt32(DirectFunctionCall1(numeric_int4, NumericGetDatum(value->val.numeric))), 0);
}

/* The stored form is "N/s", "N/min", "N/h" or "N/SECONDS s". */
static Rate
parse_rate(Jsonb *options, const char *option)
{
	char *text = json_get_text(options, option);
	char *period = NULL;

	if (text == NULL)
		return (Rate){0};

	Rate rate = {.count = strtoi64(text, &period, 10)};

	if (*period++ != '/')
		refuse(option);

	Interval *length = DatumGetIntervalP(DirectFunctionCall3(
		interval_in,
		CStringGetDatum(isdigit((unsigned char) *period) ? period : psprintf("1 %s", period)),
		ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));

	rate.period_us = length->time;
	if (rate.count < 1 || rate.count > PG_INT32_MAX || length->month != 0 || length->day != 0 ||
		rate.period_us < 1000 || rate.period_us > USECS_PER_DAY)
		refuse(option);
	return rate;
}

void
limits_parse(Limits *limits, Jsonb *options)
{
	*limits = (Limits){.key.option = json_get_text(options, "key"),
					   .concurrency = parse_concurrency(options, "concurrency", 0),
					   .rate = parse_rate(options, "rate")};
	if (limits_have_key(limits))
	{
		limits->key_concurrency = parse_concurrency(options, "key_concurrency", 1);
		limits->key_rate = parse_rate(options, "key_rate");
	}
	limits->is_set = limits_have_key(limits) || limits->concurrency > 0 || limits->rate.count > 0;
}

static int
find_field(TupleDesc columns, const char *name)
{
	for (int i = HEADER_COLUMNS; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (!column->attisdropped && strcmp(NameStr(column->attname), name) == 0)
			return i;
	}
	return NO_KEY_COLUMN;
}

const char *
limits_map_key(Limits *limits, TupleDesc columns, bool is_visible)
{
	KeySource *key = &limits->key;

	key->column = NO_KEY_COLUMN;
	key->path = "";
	if (key->option == NULL || strcmp(key->option, "queue") == 0)
		return NULL;

	for (size_t i = 0; i < lengthof(key_words); i++)
	{
		size_t length = strlen(key_words[i].word);

		if (strncmp(key->option, key_words[i].word, length) != 0)
			continue;
		if (is_visible && key_words[i].column == MSG_BODY)
			key->column = find_field(columns, key->option + length);
		else
		{
			key->column = (int) key_words[i].column;
			key->path = key->option + length;
		}
	}
	if (key->column == NO_KEY_COLUMN)
		return psprintf("It has no column for its key \"%s\".", key->option);
	key->type = TupleDescAttr(columns, key->column)->atttypid;
	return NULL;
}
