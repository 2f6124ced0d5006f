/* Reading one key's rows under its gate; see visit.h. */
#include "core/compat.h"

#include "access/tableam.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/limit/visit.h"
#include "queue/store/gate.h"
#include "queue/store/passed.h"

/* For what sends no signal: the end of a prepared transaction, or of a row lock. */
#define LOOK_AGAIN_US (USECS_PER_SEC / 2)

/* A section is in the order of msg_due, so its lowest number is sought among this many rows. */
#define MOST_COMPARED 256

static const Limits *
limits_of(const Visit *visit)
{
	return &visit->walk.scan.queue->def->limits;
}

static bool
has_own_limits(const Visit *visit)
{
	return visit->walk.notes.key != KEY_HASH_NONE;
}

static void
wait_until(Visit *visit, TimestampTz time)
{
	visit->walk.report.until = Min(visit->walk.report.until, time);
}

static RowStatus
status_of_entry(Visit *visit)
{
	return key_scan_status(&visit->walk.scan, GetActiveSnapshot());
}

static void
count_marks(Visit *visit)
{
	for (bool has_entry = walk_enter(&visit->walk, SECTION_TAKEN); has_entry;
		 has_entry = walk_step(&visit->walk, SECTION_TAKEN))
	{
		RowStatus status = status_of_entry(visit);

		/* Even a transaction's own mark must be found again. */
		walk_judge(&visit->walk, status == ROW_GONE ? ROW_GONE : ROW_VISIBLE);
		if (status == ROW_GONE)
			continue;
		visit->holds_place |= visit->dequeues && row_is_own(visit->walk.scan.row);
		places_add(&visit->places, visit->walk.scan.key.number, MARK_DUE, status);
		visit->saw_open = true;
	}
}

static bool
is_due(const Visit *visit)
{
	return section_due(visit->walk.scan.key) <= visit->now;
}

/* As status_of_entry, for a row that no lease holds. One that has lapsed counts as gone. */
static RowStatus
status_of_waiting_row(Visit *visit)
{
	RowStatus status = status_of_entry(visit);

	if (status > ROW_HIDDEN &&
		visit->has_lapsed(visit->walk.scan.queue->def, visit->walk.scan.row, visit->now))
		status = ROW_GONE;
	walk_judge(&visit->walk, status);
	return status;
}

static void
propose(Visit *visit, RowStatus status)
{
	visit->candidates[section_of(visit->walk.scan.key)] =
		(Candidate){status, visit->walk.scan.key, visit->walk.scan.row->tts_tid};
}

/* Those that have run out come first in their section, and are only candidates. */
static void
count_leases(Visit *visit, bool counts_all)
{
	LaneKey running = {visit->walk.notes.key, section_time(SECTION_LEASED, visit->now + 1),
					   PG_INT64_MIN};
	bool has_entry = walk_enter(&visit->walk, SECTION_LEASED);

	while (has_entry && is_due(visit))
	{
		/* Its row is read later, if the key has room. */
		RowStatus status = status_of_entry(visit);

		walk_judge(&visit->walk, status);
		has_entry = status <= ROW_MINE ? walk_step(&visit->walk, SECTION_LEASED)
									   : walk_jump(&visit->walk, running);
	}

	/* Far from the limit, it only matters when the first lease ends. */
	for (; has_entry && (counts_all || visit->places.first_end == DT_NOEND);
		 has_entry = walk_step(&visit->walk, SECTION_LEASED))
	{
		RowStatus status = status_of_entry(visit);

		walk_judge(&visit->walk, status);
		places_add(&visit->places, visit->walk.scan.key.number, section_due(visit->walk.scan.key),
				   status);
	}
}

bool
visit_begin(Visit *visit, KeyHash key, bool wait)
{
	Queue *queue = visit->walk.scan.queue;

	if (wait)
		gate_enter(queue, key);
	else if (!gate_try(queue, key))
		return false;

	walk_begin(&visit->walk, key);
	visit->holds_place = visit->saw_newer = visit->has_given_up = false;
	visit->may_offer = visit->saw_open = false;
	visit->unwanted = 0;
	visit->last_dead = (LaneKey){0};
	visit->places = NO_PLACES;

	int32 limit = has_own_limits(visit) ? limits_of(visit)->key_concurrency : 0;

	/* Each message without a key takes a place of its own, and only the queue counts those. */
	if (has_own_limits(visit))
		count_marks(visit);
	else
		visit->walk.report.floors.of[SECTION_TAKEN] =
			visit->walk.report.own_floors.of[SECTION_TAKEN] = NO_FLOOR;

	bool may_be_full = limit > 0 && visit->walk.notes.most_places >= limit;

	count_leases(visit, may_be_full);
	places_finish(&visit->places);

	/* A transaction's own floors hide the leases that it has settled, which others must count. */
	if (may_be_full && !visit->walk.notes.is_own)
		visit->walk.report.most_places = visit->places.count + visit->places.own_settled;

	/* A look that began later may have counted most_places when a lease had already run out. */
	visit->has_room = limit == 0 || visit->places.count - visit->holds_place < limit;
	visit->is_ordered = limit == 1;

	/* Another transaction may have reused a place that it has freed, which then counts twice. */
	visit->has_room |= visit->holds_place && !visit->is_ordered;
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

	int64 remaining = directory_key_rate_allows_at(visit->walk.scan.queue->directory,
												   visit->walk.notes.key, rate) -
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

	/*
	 * An edited message leaves many versions under one key. Waking for it in vain costs less than
	 * looking at each of them.
	 */
	if (lane_key_compare(visit->walk.scan.key, visit->last_dead) == 0)
		walk_judge(&visit->walk, ROW_VISIBLE);
	else if (status_of_waiting_row(visit) <= ROW_MINE)
	{
		visit->last_dead = visit->walk.scan.key;
		return false;
	}
	wait_until(visit, section_due(visit->walk.scan.key));
	return true;
}

/* For an ordered key: the lowest number in a section, from the entry under the scan on. */
static void
find_lowest(Visit *visit, Section section)
{
	Candidate *lowest = &visit->candidates[section];
	int compared = 0;

	do
	{
		if (section != SECTION_RETRY && has_reached_the_future(visit, section))
			return;
		if ((section != SECTION_RETRY && !is_due(visit)) ||
			(lowest->status != ROW_GONE && visit->walk.scan.key.number > lowest->key.number))
			continue;

		RowStatus status = status_of_waiting_row(visit);

		/* Only a message whose own insert is still open has no place in the line yet. */
		visit->saw_open |= status == ROW_HIDDEN;
		if (status > ROW_HIDDEN ||
			(status == ROW_HIDDEN &&
			 row_is_new_version(ExecFetchSlotHeapTuple(visit->walk.scan.row, false, NULL))))
			propose(visit, status);
	} while (
		(lowest->status == ROW_GONE || (section != SECTION_READY && ++compared < MOST_COMPARED)) &&
		walk_step(&visit->walk, section));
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
		if (status == ROW_CONTENDED)
			passed_note(visit->walk.scan.queue, visit->walk.scan.row);
		if (status != ROW_VISIBLE)
			continue;
		if (visit->is_wanted(visit->filter, visit->walk.scan.row))
		{
			propose(visit, status);
			return;
		}
		visit->may_offer = true;
		visit->has_given_up = ++visit->unwanted > visit->patience;
	} while (!visit->has_given_up && walk_step(&visit->walk, section));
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
	Floor floor = visit->walk.report.own_floors.of[SECTION_LEASED];
	LaneKey first = {visit->walk.notes.key, floor.time, floor.number};

	if (!floor_is_set(floor) || section_due(first) > visit->now)
		return;
	key_scan_restart(&visit->walk.scan);
	if (walk_jump(&visit->walk, first))
		search(visit, SECTION_LEASED);
}

/*
 * Rows that another transaction is taking, or that the filter turns down, keep the floor down. So a
 * batch goes on where it was, and leaves those rows and the floor to the next look.
 */
static void
search_ready(Visit *visit)
{
	KeyHash key = visit->walk.notes.key;
	LaneKey *reached = &visit->reached[(uint64) key % lengthof(visit->reached)];
	Candidate *found = &visit->candidates[SECTION_READY];
	bool goes_on = reached->group == key && section_of(*reached) == SECTION_READY;

	visit->may_offer |= goes_on;
	if (goes_on ? walk_jump(&visit->walk, *reached) : walk_enter(&visit->walk, SECTION_READY))
		search(visit, SECTION_READY);
	if (!visit->is_ordered && found->status != ROW_GONE &&
		(goes_on || visit->walk.report.own_floors.of[SECTION_READY].number < found->key.number))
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
	TupleTableSlot *row = visit->walk.scan.row;

	if ((TTS_EMPTY(row) || !ItemPointerEquals(&row->tts_tid, &candidate->place)) &&
		!table_tuple_fetch_row_version(visit->walk.scan.queue->table, &candidate->place,
									   SnapshotAny, row))
		elog(ERROR, "a message of queue \"%s\" has vanished", visit->walk.scan.queue->def->name);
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

		/* A plain DELETE of that row would send no signal. */
		visit->may_offer = visit->saw_open = true;
	}
	else if (chosen->status == ROW_CONTENDED)
		passed_note(visit->walk.scan.queue, fetch(visit, chosen));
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
		else if (walk_enter(&visit->walk, section))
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
	key_scan_restart(&visit->walk.scan);
	if (walk_jump(&visit->walk, lane_key_after(visit->chosen->key)))
		find_first(visit, section);
	return offer(visit);
}

void
visit_note_taken(Visit *visit, TimestampTz leased_until)
{
	Rate rate = limits_of(visit)->key_rate;

	if (rate.count > 0 && has_own_limits(visit))
		directory_count_for_key_rate(visit->walk.scan.queue->directory, visit->walk.notes.key,
									 rate);

	/* After a dequeue even an ordered key may have more, for the same transaction. */
	if (visit->is_ordered && !visit->dequeues)
		wait_until(visit, leased_until);
	else
		visit->walk.report.verdict = VERDICT_SERVED;
}

TimestampTz
visit_end(Visit *visit)
{
	Queue *queue = visit->walk.scan.queue;
	KeyReport *report = &visit->walk.report;

	/* What this transaction has removed comes back if it is prepared, and then rolled back. */
	if (visit->saw_open || visit->walk.saw_own_removal || visit->walk.notes.is_own)
		wait_until(visit, visit->now + LOOK_AGAIN_US);
	if (report->verdict == VERDICT_WAIT && (visit->may_offer || visit->saw_newer))
		report->verdict = VERDICT_DECLINED;

	walk_end(&visit->walk);
	gate_leave(queue, visit->walk.notes.key);
	return report->until;
}
