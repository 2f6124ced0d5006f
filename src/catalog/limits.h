/* The options of a target queue that say where a message's key is, and what limits apply. */
#ifndef DBQUEUE_LIMITS_H
#define DBQUEUE_LIMITS_H

#include "access/tupdesc.h"
#include "utils/jsonb.h"

/* At most `count` hand-outs in any period. A count of 0 is no limit. */
typedef struct Rate
{
	int64 count;
	int64 period_us;
} Rate;

/* For the key "queue", which is the same for every message. */
#define NO_KEY_COLUMN (-1)

typedef struct KeySource
{
	const char *option; /* as the queue's owner gave it, or NULL if the queue has no key */
	int column;			/* counting from 0 */
	Oid type;			/* of that column */
	const char *path;	/* within a jsonb column: fields with dots between them; else empty */
} KeySource;

/* A concurrency of 0 is no limit. */
typedef struct Limits
{
	bool is_set; /* false for a queue that uses none of this, which then pays for none of it */
	KeySource key;
	int32 key_concurrency;
	int32 concurrency;
	Rate key_rate;
	Rate rate;
} Limits;

/* Raises an error if the options are malformed. */
extern void limits_parse(Limits *limits, Jsonb *options);

/* Finds the key's column. Returns why the table is not usable as a queue, or NULL. */
extern const char *limits_map_key(Limits *limits, TupleDesc columns, bool is_visible);

static inline bool
limits_have_key(const Limits *limits)
{
	return limits->key.option != NULL;
}

#endif
