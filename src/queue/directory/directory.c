/* What shared memory remembers of a queue's keys; see directory.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "core/shared.h"
#include "queue/directory/directory.h"

/* Keys that have no entry share these for their rate. */
#define SHARED_PACES 256

/* A consumer makes this many keys ready at a time, so that it holds the lock only briefly. */
#define WAKES_PER_TURN 64

/* Likewise, it looks this far for a key to tidy. */
#define ENTRIES_PER_TIDYING 256

#define UNKNOWN_PLACES PG_INT32_MAX

#define SMALL_TABLE 32768
#define MS_BETWEEN_SHRINKS 60000

/* Processes differ a little in when they have read the clock. */
#define CLOCK_STEP_US USECS_PER_SEC

/* The keys that share a pace are neighbours in the lane, and take turns at it in that order. */
typedef struct SharedPace
{
	Pace pace;
	KeyHash last_served;
	KeyHash last_put_off;
	bool is_contested; /* another key has been refused since the last was served */
} SharedPace;

struct Directory
{
	LWLock lock;
	KeyTable table;
	KeyHash known_below;
	KeyHash hand;
	EntryNumber last_tidied;
	uint64 setbacks;
	uint64 resets;
	Moment reset_at;
	TimestampTz latest_time; /* the highest that a consumer has read */
	RangeSet gaps;			 /* of all keys */
	RateLog hand_outs;
	SharedPace shared_paces[SHARED_PACES];
};

static void
lock(Directory *directory)
{
	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
}

static void
unlock(Directory *directory)
{
	LWLockRelease(&directory->lock);
}

dsa_pointer
directory_create(void)
{
	dsa_pointer pointer = dsa_allocate0(shared_area(), sizeof(Directory));
	Directory *directory = shared_address(pointer);

	LWLockInitialize(&directory->lock, shared_root()->tranche);
	ranges_init(&directory->gaps, &directory->lock);
	directory->known_below = directory->hand = KEY_HASH_START;
	return pointer;
}

void
directory_destroy(dsa_pointer pointer)
{
	Directory *directory = shared_address(pointer);

	lock(directory);
	key_table_clear(&directory->table);
	ranges_forget(&directory->gaps);
	unlock(directory);
	dsa_free(shared_area(), pointer);
}

static SharedPace *
shared_pace(Directory *directory, KeyHash key)
{
	return &directory->shared_paces[(uint64) key / (PG_UINT64_MAX / SHARED_PACES + 1)];
}

static void
forget_rows(KeyEntry *entry)
{
	floors_set_unknown(&entry->floors);
	entry->most_places = UNKNOWN_PLACES;
	entry->has_gaps = entry->is_being_visited = false;
	entry->owner = InvalidTransactionId;
}

/* NULL if the key has no entry, and there is no memory for one. */
static KeyEntry *
find_or_add(Directory *directory, KeyHash key)
{
	KeyEntry *entry = key_table_find(&directory->table, key);

	if (entry != NULL || (entry = key_table_add(&directory->table, key)) == NULL)
		return entry;
	forget_rows(entry);
	if (key < directory->known_below)
	{
		floors_set_empty(&entry->floors);
		entry->most_places = 0;
	}
	entry->pace = shared_pace(directory, key)->pace;
	return entry;
}

static void
set_back(Directory *directory, KeyHash known_below)
{
	directory->known_below = Min(directory->known_below, known_below);
	directory->setbacks++;
}

static void
wake(Directory *directory, KeyEntry *entry)
{
	entry->was_woken = true;
	if (entry->standing != KEY_READY)
		key_table_queue_up(&directory->table, entry);
}

static void
reset(Directory *directory)
{
	KeyTable *table = &directory->table;
	Moment now = clock_now();

	for (EntryNumber number = 1; number <= table->capacity; number++)
	{
		KeyEntry *entry = key_table_entry(table, number);

		if (entry->standing == KEY_UNUSED)
			continue;
		if (rate_pace_end(entry->pace) <= now)
			key_table_remove(table, entry);
		else
		{
			forget_rows(entry);
			wake(directory, entry);
		}
	}
	if (table->count == 0)
		key_table_clear(table);
	ranges_forget(&directory->gaps);
	set_back(directory, KEY_HASH_START);
	directory->resets++;
	directory->reset_at = now;
	directory->latest_time = 0;
}

void
directory_reset(Directory *directory)
{
	lock(directory);
	reset(directory);
	unlock(directory);
}

void
directory_note_rows(Directory *directory, const LaneKey *rows, int count)
{
	lock(directory);
	for (int i = 0; i < count; i++)
	{
		KeyEntry *entry = find_or_add(directory, rows[i].group);
		Section section = section_of(rows[i]);
		Floor floor = {rows[i].time, rows[i].number};

		if (directory->gaps.count > 0)
			ranges_erase(&directory->gaps, (Range){rows[i], lane_key_after(rows[i])});
		if (entry == NULL)
		{
			set_back(directory, rows[i].group);
			continue;
		}
		if (section <= SECTION_LEASED && entry->most_places < UNKNOWN_PLACES)
			entry->most_places++;
		floor_lower(&entry->floors.of[section], floor);
		if (TransactionIdIsValid(entry->owner))
			floor_lower(&entry->own_floors.of[section], floor);
	}
	unlock(directory);
}

void
directory_wake(Directory *directory, const KeyHash *keys, int count)
{
	lock(directory);
	for (int i = 0; i < count; i++)
	{
		KeyEntry *entry = key_table_find(&directory->table, keys[i]);

		if (entry != NULL)
			wake(directory, entry);
	}
	unlock(directory);
}

void
directory_wake_all(Directory *directory)
{
	lock(directory);
	for (EntryNumber number = 1; number <= directory->table.capacity; number++)
	{
		KeyEntry *entry = key_table_entry(&directory->table, number);

		if (entry->standing != KEY_UNUSED)
			wake(directory, entry);
	}
	unlock(directory);
}

static Coverage
coverage_of(const Directory *directory)
{
	return (Coverage){.known_below = directory->known_below,
					  .setbacks = directory->setbacks,
					  .has_room = key_table_can_add(&directory->table),
					  .hand = directory->hand,
					  .keys = directory->table.count,
					  .last_turn = directory->table.last_turn};
}

/* A table gives memory back only when it is empty, and other queues may need that memory. */
static bool
is_worth_shrinking(const Directory *directory)
{
	const KeyTable *table = &directory->table;

	return table->capacity > SMALL_TABLE && table->count < table->capacity / 16 &&
		   clock_has_run(directory->reset_at, MS_BETWEEN_SHRINKS);
}

Coverage
directory_coverage(Directory *directory)
{
	lock(directory);

	TimestampTz now = GetCurrentTimestamp();

	/* Rows that had expired, and lie below their floors, may also be alive again. */
	if (now + CLOCK_STEP_US < directory->latest_time || is_worth_shrinking(directory))
		reset(directory);
	directory->latest_time = Max(directory->latest_time, now);

	Coverage coverage = coverage_of(directory);

	unlock(directory);
	return coverage;
}

bool
directory_learn(Directory *directory, Coverage *coverage, KeyHash next)
{
	bool has_learnt = false;

	lock(directory);

	/* After a setback, a key that the caller did not see may have been left without an entry. */
	if (coverage->setbacks == directory->setbacks)
	{
		KeyEntry *entry = next == KEY_HASH_END ? NULL : find_or_add(directory, next);

		has_learnt = next == KEY_HASH_END || entry != NULL;
		if (entry != NULL && entry->standing == KEY_IDLE)
			wake(directory, entry);
		if (has_learnt)
			directory->known_below = Max(directory->known_below, entry != NULL ? next + 1 : next);
	}
	*coverage = coverage_of(directory);
	unlock(directory);
	return has_learnt;
}

KeyHash
directory_move_hand(Directory *directory, KeyHash from, KeyHash to)
{
	lock(directory);
	if (directory->hand == from)
		directory->hand = to;

	KeyHash hand = directory->hand;

	unlock(directory);
	return hand;
}

/* The first ready entry after the consumer's place. That entry itself may have moved or gone. */
static KeyEntry *
entry_after(const KeyTable *table, const ListPlace *place)
{
	KeyEntry *entry = place->entry <= table->capacity ? key_table_entry(table, place->entry) : NULL;

	if (entry != NULL && entry->standing == KEY_READY && entry->turn == place->turn)
		return key_table_entry(table, entry->next);
	entry = key_table_entry(table, table->first);
	while (entry != NULL && entry->turn <= place->turn)
		entry = key_table_entry(table, entry->next);
	return entry;
}

bool
directory_next_turn(Directory *directory, ListPlace *place, TimestampTz now, TimestampTz *next_due)
{
	KeyTable *table = &directory->table;

	lock(directory);

	KeyEntry *waiting = key_table_first_waiting(table);

	for (int i = 0; i < WAKES_PER_TURN && waiting != NULL && waiting->wake_at <= now; i++)
	{
		wake(directory, waiting);
		waiting = key_table_first_waiting(table);
	}

	KeyEntry *entry = entry_after(table, place);

	if (entry != NULL)
		*place = (ListPlace){entry->number, entry->turn, entry->hash};
	else if (waiting != NULL)
		*next_due = Min(*next_due, waiting->wake_at);
	unlock(directory);
	return entry != NULL;
}

bool
directory_next_to_tidy(Directory *directory, TimestampTz now, KeyHash *key)
{
	KeyTable *table = &directory->table;
	bool is_found = false;

	lock(directory);
	for (uint32 i = 0; !is_found && i < Min(table->capacity, ENTRIES_PER_TIDYING); i++)
	{
		directory->last_tidied = directory->last_tidied % table->capacity + 1;

		KeyEntry *entry = key_table_entry(table, directory->last_tidied);

		is_found = entry->standing == KEY_READY ||
				   (entry->standing == KEY_WAITING && entry->wake_at <= now);
		*key = entry->hash;
	}
	unlock(directory);
	return is_found;
}

TimestampTz
directory_wake_time(Directory *directory, KeyHash key)
{
	lock(directory);

	KeyEntry *entry = key_table_find(&directory->table, key);
	TimestampTz time =
		entry != NULL && entry->standing == KEY_WAITING ? entry->wake_at : DT_NOBEGIN;

	unlock(directory);
	return time;
}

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
	lock(directory);

	bool is_known = key < directory->known_below;
	KeyEntry *entry =
		is_known ? key_table_find(&directory->table, key) : find_or_add(directory, key);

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
			forget_rows(entry);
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
	unlock(directory);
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

	lock(directory);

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
			wake(directory, entry);
		else if (report->verdict == VERDICT_SERVED || entry->was_woken)
			key_table_queue_up(&directory->table, entry);
		else
			key_table_wait(&directory->table, entry, report->until);
	}
	unlock(directory);
}

Moment
directory_rate_allows_at(Directory *directory, Rate rate)
{
	lock(directory);

	Moment next = rate_log_next(&directory->hand_outs, rate, clock_now());

	unlock(directory);
	return next;
}

void
directory_count_for_rate(Directory *directory, Rate rate)
{
	lock(directory);
	rate_log_count(&directory->hand_outs, rate, clock_now());
	unlock(directory);
}

/* A new entry starts from the shared pace, so a key's count is kept whichever of the two it has. */
static Pace *
pace_of(Directory *directory, KeyHash key)
{
	KeyEntry *entry = key_table_find(&directory->table, key);

	return entry != NULL ? &entry->pace : &shared_pace(directory, key)->pace;
}

/*
 * A walk round the lane meets the lowest of the keys first, which would then always be served. So a
 * key that has had its turn is put off once, and served only if no higher one has asked meanwhile.
 */
static Moment
share_pace(SharedPace *shared, KeyHash key, Moment allowed_at, Moment now)
{
	if (allowed_at > now)
		shared->is_contested |= key != shared->last_served;
	else if (shared->is_contested && key <= shared->last_served && key > shared->last_put_off)
	{
		shared->last_put_off = key;
		return clock_after(now, 1);
	}
	return allowed_at;
}

Moment
directory_key_rate_allows_at(Directory *directory, KeyHash key, Rate rate)
{
	lock(directory);

	SharedPace *shared = shared_pace(directory, key);
	Pace *pace = pace_of(directory, key);
	Moment now = clock_now();
	Moment next = rate_pace_next(pace, rate, now);

	if (pace == &shared->pace)
		next = share_pace(shared, key, next, now);
	unlock(directory);
	return next;
}

void
directory_count_for_key_rate(Directory *directory, KeyHash key, Rate rate)
{
	lock(directory);

	SharedPace *shared = shared_pace(directory, key);
	Pace *pace = pace_of(directory, key);

	rate_pace_count(pace, rate, clock_now());
	if (pace == &shared->pace)
		*shared = (SharedPace){*pace, key, KEY_HASH_START, false};
	unlock(directory);
}

bool
directory_peek_key(Directory *directory, KeyHash key, Rate rate, Floors *floors)
{
	lock(directory);

	KeyEntry *entry = key_table_find(&directory->table, key);
	Pace pace = *pace_of(directory, key);

	if (entry != NULL && !entry->is_being_visited)
		*floors = entry->floors;
	else if (entry == NULL && key < directory->known_below)
		floors_set_empty(floors);
	unlock(directory);

	Moment now = clock_now();

	return rate.count > 0 && rate_pace_next(&pace, rate, now) > now;
}

bool
directory_is_near_rate(Directory *directory, Rate rate)
{
	lock(directory);

	RateLog log = directory->hand_outs;

	unlock(directory);

	Moment now = clock_now();

	/* Steady demand gets nine tenths on average, and a single period may have less. */
	rate.count -= rate.count / 5;
	return rate_log_next(&log, rate, now) > now;
}

bool
directory_lacks_memory(Directory *directory)
{
	lock(directory);

	Coverage coverage = coverage_of(directory);

	unlock(directory);
	return coverage.known_below != KEY_HASH_END && !coverage.has_room;
}
