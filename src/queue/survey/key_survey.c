/* Finding the keys that have waited longest, and reading one; see key_survey.h. */
#include "core/compat.h"

#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/survey/key_survey.h"
#include "queue/limit/places.h"
#include "queue/store/row.h"
#include "queue/store/scan.h"
#include "queue/take/receipt.h"

/* A search looks at this many entries of each lane, and at as many more as keys are wanted. */
#define LANE_BUDGET 4096

/* The key of a large row may have to be fetched, so it counts as this many entries. */
#define LARGE_ROW_COST 32

#define BRIEF_CAP 2

/* The reading of one key. */
typedef struct Reader
{
	Survey *survey;
	Reading reading;
	Floors floors;
	Places places;
	KeyFacts facts;
} Reader;

typedef struct FoundKey
{
	KeyHash hash;
	TimestampTz since;
	int64 number; /* the lowest, which breaks a tie */
} FoundKey;

void
survey_begin(Survey *survey, Queue *queue)
{
	survey->queue = queue;
	survey->snapshot = RegisterSnapshot(GetLatestSnapshot());
	survey->now = GetCurrentTimestamp();
	survey->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue key", ALLOCSET_DEFAULT_SIZES);
	key_scan_open(&survey->scan, queue);
}

void
survey_end(Survey *survey)
{
	key_scan_close(&survey->scan);
	MemoryContextDelete(survey->scratch);
	UnregisterSnapshot(survey->snapshot);
}

static TimestampTz
time_sent(TupleTableSlot *row)
{
	bool isnull;

	return DatumGetTimestampTz(slot_getattr(row, MSG_TIME + 1, &isnull));
}

static bool
is_running_lease(const Survey *survey, LaneKey entry)
{
	return section_of(entry) == SECTION_LEASED && section_due(entry) > survey->now;
}

static bool
is_still_delayed(const Survey *survey, LaneKey entry)
{
	return section_of(entry) == SECTION_DELAYED && section_due(entry) > survey->now;
}

/* A retry has waited since it was sent, since a key that keeps failing would otherwise look new. */
static TimestampTz
start_of_wait(LaneKey entry, TupleTableSlot *row)
{
	return section_of(entry) == SECTION_DELAYED ? Max(time_sent(row), section_due(entry))
												: time_sent(row);
}

static void
consider_as_head(Reader *reader, HeadStanding standing)
{
	Survey *survey = reader->survey;
	TupleTableSlot *row = survey->scan.row;
	LaneKey entry = survey->scan.key;
	KeyHead *head = &reader->facts.head;

	if (standing > head->standing || (standing == head->standing && entry.number > head->number))
		return;

	Delivery delivery = row_delivery(survey->queue->def, row);
	bool has_run_out = section_of(entry) == SECTION_LEASED && !is_running_lease(survey, entry);

	if (head->error != NULL)
		pfree(head->error);
	*head = (KeyHead){.standing = standing,
					  .number = entry.number,
					  .sent = time_sent(row),
					  .due = Max(time_sent(row), delivery.due),
					  .leased_at =
						  is_running_lease(survey, entry)
							  ? receipt_lease_start(delivery.lease, time_sent(row), survey->now)
							  : DT_NOEND,
					  .has_failed = has_run_out ||
									(section_of(entry) == SECTION_RETRY && delivery.attempts > 0) ||
									(section_of(entry) <= SECTION_RETRY && delivery.error != NULL)};
	if (reader->reading == READ_FULLY && has_run_out)
		head->error = cstring_to_text(LEASE_RAN_OUT);
	else if (reader->reading == READ_FULLY && delivery.error != NULL)
		head->error = DatumGetTextPCopy(PointerGetDatum(delivery.error));
}

static void
note_text(Reader *reader)
{
	Survey *survey = reader->survey;

	if (reader->reading == READ_FULLY && reader->facts.text == NULL &&
		reader->facts.hash != KEY_HASH_NONE)
		reader->facts.text = key_text_of_row(&survey->queue->def->limits.key, survey->scan.row);
}

/*
 * Counts the entry under the scan, and says whether its message waits. A message that another
 * transaction is taking counts by its committed version. This transaction's own dequeues have left
 * only their mark.
 */
static bool
count_entry(Reader *reader)
{
	Survey *survey = reader->survey;
	KeyFacts *facts = &reader->facts;
	LaneKey entry = survey->scan.key;
	RowStatus status = key_scan_status(&survey->scan, survey->snapshot);
	bool is_mark = section_of(entry) == SECTION_TAKEN;
	bool has_place = is_mark || is_running_lease(survey, entry);

	if (has_place)
		places_add(&reader->places, entry.number, is_mark ? MARK_DUE : section_due(entry), status);
	if (is_mark ? status != ROW_MINE || TTS_EMPTY(survey->scan.row) : status <= ROW_HIDDEN)
		return false;
	if (!has_place && lane_has_lapsed(survey->queue->def, survey->scan.row, survey->now))
		return false;

	bool is_waiting = !has_place && status != ROW_CONTENDED;
	MemoryContext caller = MemoryContextSwitchTo(survey->scratch);

	note_text(reader);
	if (is_waiting)
	{
		facts->waiting++;
		facts->since = Min(facts->since, start_of_wait(entry, survey->scan.row));
		consider_as_head(reader, section_of(entry) <= SECTION_RETRY ? HEAD_RETURNED : HEAD_FRESH);
	}
	else
	{
		facts->in_flight++;
		consider_as_head(reader, HEAD_IN_FLIGHT);
	}
	MemoryContextSwitchTo(caller);
	return is_waiting;
}

static int
cap_of(const Reader *reader)
{
	return reader->reading == READ_FULLY ? WAITING_CAP : BRIEF_CAP;
}

/* Reads the entries of a section whose msg_due lies between the two times, inclusive. */
static void
read_section(Reader *reader, Section section, TimestampTz from, TimestampTz to)
{
	KeyScan *scan = &reader->survey->scan;
	Floor floor = reader->floors.of[section];
	LaneKey start = {reader->facts.hash, section_time(section, from), PG_INT64_MIN};
	int waiting = 0;

	if (!floor_is_set(floor))
		return;
	if (floor.time >= start.time)
		start = (LaneKey){start.group, floor.time, floor.number};
	for (bool has_entry = key_scan_seek(scan, start);
		 has_entry && scan->key.time <= section_time(section, to) && waiting < cap_of(reader);
		 has_entry = key_scan_next(scan))
		waiting += count_entry(reader);
}

static KeyHoldup
holdup_of(const Reader *reader, bool is_over_rate)
{
	const KeyFacts *facts = &reader->facts;
	int32 limit = reader->survey->queue->def->limits.key_concurrency;

	if (facts->waiting == 0 || facts->hash == KEY_HASH_NONE)
		return HOLDUP_NONE;
	if (limit > 0 && reader->places.count >= limit)
		return HOLDUP_PLACES;
	if (limit == 1 && facts->head.standing == HEAD_RETURNED &&
		facts->head.due > reader->survey->now)
		return HOLDUP_BACKOFF;
	return is_over_rate ? HOLDUP_RATE : HOLDUP_NONE;
}

KeyFacts
survey_read_key(Survey *survey, KeyHash hash, Reading reading)
{
	Queue *queue = survey->queue;
	Reader reader = {.survey = survey,
					 .reading = reading,
					 .places = NO_PLACES,
					 .facts = {.hash = hash, .since = DT_NOEND, .head.standing = HEAD_NONE}};
	bool is_over_rate = false;

	MemoryContextReset(survey->scratch);
	floors_set_unknown(&reader.floors);
	if (queue->directory != NULL && queue->ranges_apply)
		is_over_rate =
			directory_peek_key(queue->directory, hash, queue->def->limits.key_rate, &reader.floors);

	key_scan_restart(&survey->scan);
	read_section(&reader, SECTION_TAKEN, DT_NOBEGIN, DT_NOEND);
	read_section(&reader, SECTION_LEASED, DT_NOBEGIN, survey->now);
	read_section(&reader, SECTION_LEASED, survey->now + 1, DT_NOEND);
	read_section(&reader, SECTION_RETRY, DT_NOBEGIN, DT_NOEND);
	read_section(&reader, SECTION_DELAYED, DT_NOBEGIN, survey->now);
	read_section(&reader, SECTION_READY, DT_NOBEGIN, DT_NOEND);
	places_finish(&reader.places);

	reader.facts.waiting = Min(reader.facts.waiting, cap_of(&reader));
	reader.facts.holdup = holdup_of(&reader, is_over_rate);
	return reader.facts;
}

static void
note_key(HTAB *found, KeyHash hash, TimestampTz since, int64 number)
{
	bool is_known;
	FoundKey *key = hash_search(found, &hash, HASH_ENTER, &is_known);

	key->since = is_known ? Min(key->since, since) : since;
	key->number = is_known ? Min(key->number, number) : number;
}

/*
 * Notes the keys of the first messages of a lane. Says whether it got to the end, or in the number
 * lane to messages that were sent after `sent_by`.
 */
static bool
search_lane(Survey *survey, LaneScan *scan, int64 budget, TimestampTz sent_by, HTAB *found)
{
	const QueueDef *def = survey->queue->def;
	TupleTableSlot *row;
	bool is_recent = false;

	scan->budget = budget;
	while (budget > 0 && (row = scan_peek(scan)) != NULL)
	{
		LaneKey entry = lane_key_by_key(def, row, KEY_HASH_NONE);
		bool is_leased = is_running_lease(survey, entry);

		is_recent = time_sent(row) > sent_by;
		if (!is_recent && !is_still_delayed(survey, entry) &&
			(is_leased || !lane_has_lapsed(def, row, survey->now)))
		{
			note_key(found, key_hash_of_row(&def->limits.key, row),
					 is_leased || scan->is_contended ? DT_NOEND : start_of_wait(entry, row),
					 entry.number);
			budget -= row_is_large(row) ? LARGE_ROW_COST : 1;
		}
		scan_advance(scan, false);
	}

	bool is_complete =
		(budget > 0 && !scan->has_stopped) || (is_recent && scan->lane == LANE_NUMBER);

	scan_close(scan);
	return is_complete;
}

/* Goes from key to key, however many messages each has. */
static void
search_key_lane(Survey *survey, int64 budget, HTAB *found)
{
	KeyHash hash = key_scan_first_key(&survey->scan, KEY_HASH_START);

	for (; hash != KEY_HASH_END && budget > 0; budget--)
	{
		KeyFacts facts = survey_read_key(survey, hash, READ_BRIEFLY);

		if (facts.head.standing != HEAD_NONE)
			note_key(found, hash, facts.since, facts.head.number);
		hash = key_scan_first_key(&survey->scan, hash + 1);
	}
}

static int
compare_waits(const void *a, const void *b)
{
	const KeyFacts *first = a;
	const KeyFacts *second = b;

	if (first->since != second->since)
		return first->since < second->since ? -1 : 1;
	if (first->head.number != second->head.number)
		return first->head.number < second->head.number ? -1 : 1;
	return (first->hash > second->hash) - (first->hash < second->hash);
}

int
survey_oldest_keys(Survey *survey, int wanted, TimestampTz sent_by, KeyFacts **keys)
{
	HASHCTL layout = {
		.keysize = sizeof(KeyHash), .entrysize = sizeof(FoundKey), .hcxt = CurrentMemoryContext};
	HTAB *found = hash_create("dbqueue keys", 256, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	int64 budget = (int64) LANE_BUDGET + wanted;
	Range whole = {LANE_KEY_FIRST, LANE_KEY_LAST};

	/* The number lane has the oldest first, so its start will do if enough keys are there. */
	bool has_enough =
		search_lane(survey,
					scan_open_numbers(survey->queue, PG_INT64_MIN, PG_INT64_MAX, survey->snapshot),
					budget, sent_by, found) ||
		hash_get_num_entries(found) >= wanted;

	if (!search_lane(survey, scan_open(survey->queue, LANE_DUE, whole, survey->snapshot), budget,
					 sent_by, found) ||
		!has_enough)
		search_key_lane(survey, budget, found);

	HASH_SEQ_STATUS each;
	FoundKey *key;
	int count = 0;

	*keys = MemoryContextAllocHuge(CurrentMemoryContext,
								   sizeof(KeyFacts) * (hash_get_num_entries(found) + 1));
	hash_seq_init(&each, found);
	while ((key = hash_seq_search(&each)) != NULL)
		(*keys)[count++] =
			(KeyFacts){.hash = key->hash, .since = key->since, .head.number = key->number};
	hash_destroy(found);
	qsort(*keys, count, sizeof(KeyFacts), compare_waits);
	return Min(count, wanted);
}
