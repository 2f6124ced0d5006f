/* Reading one key's rows under its gate; see visit.h. */
#include "core/compat.h"

#include "access/tableam.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/limit/visit.h"
#include "queue/store/gate.h"

/* For what sends no signal: the end of a prepared transaction, or of a row lock. */
#define LOOK_AGAIN_US (USECS_PER_SEC / 2)

static const Limits *
limits_of(const Visit *visit)
{
	return &visit->scan.queue->def->limits;
}

static bool
has_own_limits(const Visit *visit)
{
	return visit->notes.key != KEY_HASH_NONE;
}

static void
wait_until(Visit *visit, TimestampTz time)
{
	visit->report.until = Min(visit->report.until, time);
}

static bool
is_in_section(const Visit *visit, Section section)
{
	return visit->scan.has_entry && section_of(visit->scan.key) == section;
}

/* Goes to a section's floor, which from then on is to be found anew. False if it has no entry. */
static bool
enter_section(Visit *visit, Section section)
{
	Floor floor = visit->notes.floors.of[section];

	visit->report.floors.of[section] = visit->report.own_floors.of[section] = NO_FLOOR;
	return floor_is_set(floor) &&
		   key_scan_seek(&visit->scan, (LaneKey){visit->notes.key, floor.time, floor.number}) &&
		   is_in_section(visit, section);
}

static bool
step_within(Visit *visit, Section section)
{
	return key_scan_next(&visit->scan) && is_in_section(visit, section);
}

/* Keeps the floors at or below the entry under the scan, unless its row needs no further look. */
static void
hold_floors(Visit *visit, RowStatus status)
{
	LaneKey key = visit->scan.key;
	Floor floor = {key.time, key.number};

	if (status == ROW_GONE)
		return;
	floor_lower(&visit->report.floors.of[section_of(key)], floor);
	if (status == ROW_MINE)
		visit->saw_own_removal = true;
	else
		floor_lower(&visit->report.own_floors.of[section_of(key)], floor);
}

static RowStatus
status_of_entry(Visit *visit)
{
	return key_scan_status(&visit->scan, GetActiveSnapshot());
}

static void
count_marks(Visit *visit)
{
	for (bool has_entry = enter_section(visit, SECTION_TAKEN); has_entry;
		 has_entry = step_within(visit, SECTION_TAKEN))
	{
		RowStatus status = status_of_entry(visit);

		if (status == ROW_GONE)
			continue;
		hold_floors(visit, ROW_VISIBLE);
		visit->holds_place |= visit->dequeues && row_is_own(visit->scan.row);
		places_add(&visit->places, visit->scan.key.number, MARK_DUE, status);
		visit->saw_open = true;
	}
}

static bool
is_due(const Visit *visit)
{
	return section_due(visit->scan.key) <= visit->now;
}

/* As status_of_entry, for a row that no lease holds. One that has lapsed counts as gone. */
static RowStatus
status_of_waiting_row(Visit *visit)
{
	RowStatus status = status_of_entry(visit);

	if (status > ROW_HIDDEN &&
		visit->has_lapsed(visit->scan.queue->def, visit->scan.row, visit->now))
		status = ROW_GONE;
	hold_floors(visit, status);
	return status;
}

static void
propose(Visit *visit, RowStatus status)
{
	visit->candidates[section_of(visit->scan.key)] =
		(Candidate){status, visit->scan.key, visit->scan.row->tts_tid};
}

/* Those that have run out come first in their section, and are only candidates. */
static void
count_leases(Visit *visit, int32 limit)
{
	LaneKey running = {visit->notes.key, section_time(SECTION_LEASED, visit->now + 1),
					   PG_INT64_MIN};
	bool has_entry = enter_section(visit, SECTION_LEASED);

	while (has_entry && is_due(visit))
	{
		/* Its row is read later, if the key has room. */
		RowStatus status = status_of_entry(visit);

		hold_floors(visit, status);
		has_entry = status <= ROW_MINE ? step_within(visit, SECTION_LEASED)
									   : key_scan_seek(&visit->scan, running) &&
											 is_in_section(visit, SECTION_LEASED);
	}

	/* Without a limit, it only matters when the first lease ends. */
	for (; has_entry && (limit > 0 || visit->places.count == 0);
		 has_entry = step_within(visit, SECTION_LEASED))
	{
		RowStatus status = status_of_entry(visit);

		hold_floors(visit, status);
		places_add(&visit->places, visit->scan.key.number, section_due(visit->scan.key), status);
	}
}

bool
visit_begin(Visit *visit, KeyHash key, bool wait)
{
	Queue *queue = visit->scan.queue;

	if (wait)
		gate_enter(queue, key);
	else if (!gate_try(queue, key))
		return false;

	directory_begin_visit(queue->directory, key, &visit->notes);
	visit->report = (KeyReport){.verdict = VERDICT_WAIT,
								.until = DT_NOEND,
								.floors = visit->notes.floors,
								.own_floors = visit->notes.floors};
	visit->holds_place = visit->saw_newer = visit->has_given_up = false;
	visit->may_offer = visit->saw_open = visit->saw_own_removal = false;
	visit->unwanted = 0;
	visit->places = NO_PLACES;
	key_scan_show_dead(&visit->scan, visit->notes.has_entry);
	key_scan_restart(&visit->scan);

	int32 limit = has_own_limits(visit) ? limits_of(visit)->key_concurrency : 0;

	/* Each message without a key takes a place of its own, and only the queue counts those. */
	if (has_own_limits(visit))
		count_marks(visit);
	else
		visit->report.floors.of[SECTION_TAKEN] = visit->report.own_floors.of[SECTION_TAKEN] =
			NO_FLOOR;
	count_leases(visit, limit);
	places_finish(&visit->places);

	visit->is_ordered = limit == 1;
	visit->has_room = limit == 0 || visit->places.count - visit->holds_place < limit;
	visit->saw_open |= visit->places.saw_open;
	wait_until(visit, visit->places.first_end);
	return true;
}

bool
visit_is_within_rate(Visit *visit)
{
	Rate rate = limits_of(visit)->key_rate;

	if (rate.count == 0 || !has_own_limits(visit))
		return true;

	int64 remaining =
		directory_key_rate_allows_at(visit->scan.queue->directory, visit->notes.key, rate) -
		clock_now();

	if (remaining > 0)
		wait_until(visit, GetCurrentTimestamp() + remaining);
	return remaining <= 0;
}

/* Stops at the first row that is not due, and notes when it will be. */
static bool
has_reached_the_future(Visit *visit, Section section)
{
	if (is_due(visit))
		return false;

	/* count_leases has seen to those. */
	if (section == SECTION_LEASED)
		return true;
	if (status_of_waiting_row(visit) <= ROW_MINE)
		return false;
	wait_until(visit, section_due(visit->scan.key));
	return true;
}

/* For an ordered key: the lowest number in a section, from the entry under the scan on. */
static void
find_lowest(Visit *visit, Section section)
{
	Candidate *lowest = &visit->candidates[section];
	bool has_been_leased = section <= SECTION_RETRY;

	do
	{
		if (section != SECTION_RETRY && has_reached_the_future(visit, section))
			return;
		if ((section != SECTION_RETRY && !is_due(visit)) ||
			(lowest->status != ROW_GONE && visit->scan.key.number > lowest->key.number))
			continue;

		RowStatus status = status_of_waiting_row(visit);

		visit->saw_open |= status == ROW_HIDDEN;
		if (status > ROW_HIDDEN || (status == ROW_HIDDEN && has_been_leased))
			propose(visit, status);
	} while ((section != SECTION_READY || lowest->status == ROW_GONE) &&
			 step_within(visit, section));
}

/* For any other key: the first row that the consumer can take, from the entry under the scan on. */
static void
find_first(Visit *visit, Section section)
{
	do
	{
		if (has_reached_the_future(visit, section))
			return;
		if (!is_due(visit))
			continue;

		RowStatus status = status_of_waiting_row(visit);

		visit->saw_open |= status == ROW_HIDDEN || status == ROW_CONTENDED;
		visit->saw_newer |= status == ROW_NEWER;
		if (status != ROW_VISIBLE)
			continue;
		if (visit->is_wanted(visit->filter, visit->scan.row))
		{
			propose(visit, status);
			return;
		}
		visit->may_offer = true;
		visit->has_given_up = ++visit->unwanted > visit->patience;
	} while (!visit->has_given_up && step_within(visit, section));
}

static void
search(Visit *visit, Section section)
{
	if (visit->is_ordered)
		find_lowest(visit, section);
	else
		find_first(visit, section);
}

/* count_leases has found the floor of the leases, which is the first that is still there. */
static void
search_leases_that_ran_out(Visit *visit)
{
	Floor floor = visit->report.own_floors.of[SECTION_LEASED];
	LaneKey first = {visit->notes.key, floor.time, floor.number};

	if (!floor_is_set(floor) || section_due(first) > visit->now)
		return;
	key_scan_restart(&visit->scan);
	if (key_scan_seek(&visit->scan, first) && is_in_section(visit, SECTION_LEASED))
		search(visit, SECTION_LEASED);
}

/*
 * Rows that another transaction is taking, or that the filter turns down, keep the floor down. So a
 * batch goes on where it was, and leaves those rows and the floor to the next look.
 */
static void
search_ready(Visit *visit)
{
	KeyHash key = visit->notes.key;
	LaneKey *reached = &visit->reached[(uint64) key % lengthof(visit->reached)];
	Candidate *found = &visit->candidates[SECTION_READY];
	bool goes_on = reached->group == key && section_of(*reached) == SECTION_READY;

	visit->may_offer |= goes_on;
	if (goes_on ? key_scan_seek(&visit->scan, *reached) : enter_section(visit, SECTION_READY))
		search(visit, SECTION_READY);
	if (!visit->is_ordered && found->status != ROW_GONE &&
		(goes_on || visit->report.own_floors.of[SECTION_READY].number < found->key.number))
		*reached = found->key;
}

static Candidate *
lowest_candidate(Visit *visit)
{
	Candidate *lowest = NULL;

	for (Section section = 0; section < SECTION_COUNT; section++)
	{
		Candidate *candidate = &visit->candidates[section];

		if (candidate->status != ROW_GONE &&
			(lowest == NULL || candidate->key.number < lowest->key.number))
			lowest = candidate;
	}
	return lowest;
}

/* The snapshot sees the row, so it is still in its place. */
static TupleTableSlot *
fetch(Visit *visit, Candidate *candidate)
{
	TupleTableSlot *row = visit->scan.row;

	if ((TTS_EMPTY(row) || !ItemPointerEquals(&row->tts_tid, &candidate->place)) &&
		!table_tuple_fetch_row_version(visit->scan.queue->table, &candidate->place, SnapshotAny,
									   row))
		elog(ERROR, "a message of queue \"%s\" has vanished", visit->scan.queue->def->name);
	return row;
}

/* The head of an ordered key holds up the rest, even if it cannot be taken itself. */
static TupleTableSlot *
offer(Visit *visit)
{
	Candidate *chosen = visit->chosen = lowest_candidate(visit);

	if (chosen == NULL)
		return NULL;
	if (section_due(chosen->key) > visit->now)
		wait_until(visit, section_due(chosen->key));
	else if (chosen->status == ROW_VISIBLE)
	{
		TupleTableSlot *row = fetch(visit, chosen);

		if (visit->is_wanted(visit->filter, row))
			return row;
		visit->may_offer = true;
	}
	visit->saw_open |= chosen->status == ROW_HIDDEN || chosen->status == ROW_CONTENDED;
	visit->saw_newer |= chosen->status == ROW_NEWER && section_due(chosen->key) <= visit->now;
	return NULL;
}

TupleTableSlot *
visit_first_row(Visit *visit)
{
	Assert(visit->has_room);
	for (Section section = 0; section < SECTION_COUNT; section++)
		visit->candidates[section].status = ROW_GONE;

	search_leases_that_ran_out(visit);
	for (Section section = SECTION_RETRY; section < SECTION_COUNT; section++)
	{
		if (visit->has_given_up ||
			(visit->is_ordered && section == SECTION_DELAYED && lowest_candidate(visit) != NULL))
			break;
		if (section == SECTION_READY)
			search_ready(visit);
		else if (enter_section(visit, section))
			search(visit, section);
	}
	return offer(visit);
}

TupleTableSlot *
visit_next_row(Visit *visit)
{
	Section section = section_of(visit->chosen->key);

	visit->saw_open = true;
	if (visit->is_ordered)
		return NULL;

	visit->chosen->status = ROW_GONE;
	key_scan_restart(&visit->scan);
	if (key_scan_seek(&visit->scan, lane_key_after(visit->chosen->key)) &&
		is_in_section(visit, section))
		find_first(visit, section);
	return offer(visit);
}

void
visit_note_taken(Visit *visit, TimestampTz leased_until)
{
	Rate rate = limits_of(visit)->key_rate;

	if (rate.count > 0 && has_own_limits(visit))
		directory_count_for_key_rate(visit->scan.queue->directory, visit->notes.key, rate);

	/* After a dequeue even an ordered key may have more, for the same transaction. */
	if (visit->is_ordered && !visit->dequeues)
		wait_until(visit, leased_until);
	else
		visit->report.verdict = VERDICT_SERVED;
}

TimestampTz
visit_end(Visit *visit)
{
	Queue *queue = visit->scan.queue;
	KeyReport *report = &visit->report;

	/* What this transaction has removed comes back if it is prepared, and then rolled back. */
	if (visit->saw_open || visit->saw_own_removal || visit->notes.is_own)
		wait_until(visit, visit->now + LOOK_AGAIN_US);
	if (visit->saw_own_removal)
		report->owner = GetCurrentTransactionId();
	if (report->verdict == VERDICT_WAIT && (visit->may_offer || visit->saw_newer))
		report->verdict = VERDICT_DECLINED;

	directory_end_visit(queue->directory, &visit->notes, report);
	gate_leave(queue, visit->notes.key);
	return report->until;
}
