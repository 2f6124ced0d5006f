/* What a visit takes from the directory, and what it gives back; see directory.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "queue/directory/contents.h"
#include "queue/directory/directory.h"

static Range
whole_key(KeyHash key)
{
	return (Range){{key, PG_INT64_MIN, PG_INT64_MIN}, {key + 1, PG_INT64_MIN, PG_INT64_MIN}};
}

/*
 * The visit takes the floors away, and leaves empty ones. What writers note meanwhile collects
 * there, and is joined with what the visit has found.
 */
void
directory_begin_visit(Directory *directory, KeyHash key, KeyNotes *notes)
{
	contents_lock(directory);

	bool is_known = key < directory->known_below;
	KeyEntry *entry =
		is_known ? key_table_find(&directory->table, key) : contents_find_or_add(directory, key);

	notes->key = key;
	notes->has_entry = entry != NULL;
	notes->is_own = false;
	notes->resets = directory->resets;
	notes->most_places = UNKNOWN_PLACES;
	notes->gaps.count = 0;
	if (entry != NULL)
	{
		/* The last visit ended in an error, and never gave the floors back. */
		if (entry->is_being_visited)
			contents_forget_rows(entry);
		notes->is_own = TransactionIdIsCurrentTransactionId(entry->owner);

		Floors *floors = notes->is_own ? &entry->own_floors : &entry->floors;

		notes->floors = *floors;
		floors_set_empty(floors);
		notes->most_places = entry->most_places;
		entry->most_places = 0;
		if (entry->has_gaps)
			notes->gaps.count =
				ranges_list(&directory->gaps, whole_key(key), notes->gaps.of, MOST_GAPS);
		entry->is_being_visited = true;
		entry->was_woken = false;

		/* Nobody else might wake an entry that was made for this visit, were the visit to fail. */
		if (entry->standing == KEY_IDLE)
			key_table_queue_up(&directory->table, entry);
	}
	else if (is_known)
		floors_set_empty(&notes->floors);
	else
		floors_set_unknown(&notes->floors);
	contents_unlock(directory);
}

static LaneKey
lane_key_of_floor(KeyHash key, Floor floor)
{
	return (LaneKey){key, floor.time, floor.number};
}

/* A gap ends below the first row that was noted during the visit, which the visit may have missed.
 */
static void
add_gaps(Directory *directory, KeyEntry *entry, const Floors *noted, const Gaps *gaps)
{
	for (int i = 0; i < gaps->count; i++)
	{
		Range gap = gaps->of[i];
		LaneKey first_noted = lane_key_of_floor(entry->hash, noted->of[section_of(gap.from)]);

		if (lane_key_before(first_noted, gap.to))
			gap.to = first_noted;
		ranges_add(&directory->gaps, gap, directory->gaps.generation, false);
		entry->has_gaps = true;
	}
}

static void
drop_gaps_below_floors(Directory *directory, KeyEntry *entry)
{
	Range first;

	for (Section section = 0; section < SECTION_COUNT; section++)
	{
		Floor floor = entry->floors.of[section];
		Range below = {{entry->hash, section_time(section, 0), PG_INT64_MIN},
					   {entry->hash, section_time(section + 1, 0), PG_INT64_MIN}};

		if (floor_is_set(floor))
			below.to = lane_key_of_floor(entry->hash, floor);
		if (lane_key_before(below.from, below.to))
			ranges_erase(&directory->gaps, below);
	}
	entry->has_gaps = ranges_list(&directory->gaps, whole_key(entry->hash), &first, 1) > 0;
}

static void
give_floors_back(KeyEntry *entry, const KeyNotes *notes, const KeyReport *report)
{
	if (TransactionIdIsValid(report->owner))
	{
		if (!notes->is_own)
			entry->own_floors = entry->floors;
		entry->owner = report->owner;
	}
	if (notes->is_own || TransactionIdIsValid(report->owner))
		floors_lower(&entry->own_floors, &report->own_floors);
	if (!notes->is_own)
		floors_lower(&entry->floors, &report->floors);
	entry->is_being_visited = false;
}

/* A key that has no rows left is kept for as long as its rate must be remembered. */
static void
let_go(Directory *directory, KeyEntry *entry)
{
	int64 remaining = entry->pace == 0 ? 0 : rate_pace_end(entry->pace) - clock_now();

	if (remaining > 0)
		key_table_wait(&directory->table, entry, GetCurrentTimestamp() + remaining);
	else
		key_table_remove(&directory->table, entry);
}

void
directory_end_visit(Directory *directory, const KeyNotes *notes, const KeyReport *report)
{
	if (!notes->has_entry)
		return;

	contents_lock(directory);

	KeyEntry *entry = key_table_find(&directory->table, notes->key);

	/* A user's index can run code during the claim, and so even a visit within the visit. */
	if (notes->resets == directory->resets && entry != NULL && entry->is_being_visited)
	{
		add_gaps(directory, entry, notes->is_own ? &entry->own_floors : &entry->floors,
				 &report->gaps);
		give_floors_back(entry, notes, report);
		if (entry->has_gaps)
			drop_gaps_below_floors(directory, entry);
		entry->most_places =
			(int32) Min((int64) entry->most_places + report->most_places, UNKNOWN_PLACES);
		if (floors_are_empty(&entry->floors))
			let_go(directory, entry);
		else if (report->verdict == VERDICT_DECLINED)
			contents_wake(directory, entry);
		else if (report->verdict == VERDICT_SERVED || entry->was_woken)
			key_table_queue_up(&directory->table, entry);
		else
			key_table_wait(&directory->table, entry, report->until);
	}
	contents_unlock(directory);
}
