/*
 * Looking at a queue's keys from outside, for dbqueue.keys() and dbqueue.health.
 *
 * A survey reads the same rows as a visit (queue/limit/visit.h), but takes no gate and tells the
 * directory nothing. So it works on a standby and holds up no consumer, and what it says of a busy
 * key may mix two moments.
 */
#ifndef DBQUEUE_KEY_SURVEY_H
#define DBQUEUE_KEY_SURVEY_H

#include "queue/limit/key_scan.h"

/* A key's waiting messages are counted up to here. */
#define WAITING_CAP 1000

typedef struct Survey
{
	Queue *queue;
	Snapshot snapshot;
	TimestampTz now;
	KeyScan scan;
	MemoryContext scratch; /* has the texts of the last reading, and is emptied by the next */
} Survey;

/* Of two messages, the one with the earlier standing, or else the lower number, is the head. */
typedef enum HeadStanding
{
	HEAD_IN_FLIGHT,
	HEAD_RETURNED, /* it has been leased before */
	HEAD_FRESH,
	HEAD_NONE
} HeadStanding;

typedef struct KeyHead
{
	HeadStanding standing;
	int64 number;
	TimestampTz sent;
	TimestampTz due;	   /* when it is or was available; if it is leased, when that ends */
	TimestampTz leased_at; /* DT_NOEND unless its lease is running */
	bool has_failed;
	text *error; /* only after a full reading, and even then it may be NULL */
} KeyHead;

/* Why none of a key's waiting messages can be taken. The queue's own limits play no part. */
typedef enum KeyHoldup
{
	HOLDUP_NONE,
	HOLDUP_PLACES,
	HOLDUP_BACKOFF,
	HOLDUP_RATE
} KeyHoldup;

/* A message waits if it is not in flight, has not lapsed, and is past its initial delay. */
typedef struct KeyFacts
{
	KeyHash hash;
	char *text; /* only after a full reading; NULL for the messages without a key */
	int64 waiting;
	int64 in_flight;
	TimestampTz since; /* when the longest wait began, or DT_NOEND */
	KeyHead head;
	KeyHoldup holdup;
} KeyFacts;

typedef enum Reading
{
	READ_BRIEFLY, /* `waiting` stops at 2 */
	READ_FULLY
} Reading;

/* The queue must have a key. */
extern void survey_begin(Survey *survey, Queue *queue);
extern void survey_end(Survey *survey);

extern KeyFacts survey_read_key(Survey *survey, KeyHash hash, Reading reading);

/*
 * Finds up to `wanted` keys, the longest wait first, and returns how many. They have yet to be
 * read. Messages that were sent after `sent_by` need not be considered. The work is
 * bounded, so in a long queue with very many keys it may miss some that have waited longer.
 */
extern int survey_oldest_keys(Survey *survey, int wanted, TimestampTz sent_by, KeyFacts **keys);

#endif
