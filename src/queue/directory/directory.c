/* What shared memory remembers of a queue's keys; see directory.h. */
#include "core/compat.h"

#include "utils/timestamp.h"

#include "core/shared.h"
#include "queue/directory/contents.h"
#include "queue/directory/directory.h"

/* A consumer makes this many keys ready at a time, so that it holds the lock only briefly. */
#define WAKES_PER_TURN 64

/* Likewise, it looks this far for a key to tidy. */
#define ENTRIES_PER_TIDYING 256

#define SMALL_TABLE 32768
#define MS_BETWEEN_SHRINKS 60000

/* Processes differ a little in when they have read the clock. */
#define CLOCK_STEP_US USECS_PER_SEC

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

	contents_lock(directory);
	key_table_clear(&directory->table);
	ranges_forget(&directory->gaps);
	contents_unlock(directory);
	dsa_free(shared_area(), pointer);
}

static void
set_back(Directory *directory, KeyHash known_below)
{
	directory->known_below = Min(directory->known_below, known_below);
	directory->setbacks++;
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
			contents_forget_rows(entry);
			contents_wake(directory, entry);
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
	contents_lock(directory);
	reset(directory);
	contents_unlock(directory);
}

void
directory_note_rows(Directory *directory, const LaneKey *rows, int count)
{
	contents_lock(directory);
	for (int i = 0; i < count; i++)
	{
		KeyEntry *entry = contents_find_or_add(directory, rows[i].group);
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
	contents_unlock(directory);
}

void
directory_wake(Directory *directory, const KeyHash *keys, int count)
{
	contents_lock(directory);
	for (int i = 0; i < count; i++)
	{
		KeyEntry *entry = key_table_find(&directory->table, keys[i]);

		if (entry != NULL)
			contents_wake(directory, entry);
	}
	contents_unlock(directory);
}

void
directory_wake_all(Directory *directory)
{
	contents_lock(directory);
	for (EntryNumber number = 1; number <= directory->table.capacity; number++)
	{
		KeyEntry *entry = key_table_entry(&directory->table, number);

		if (entry->standing != KEY_UNUSED)
			contents_wake(directory, entry);
	}
	contents_unlock(directory);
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
	contents_lock(directory);

	TimestampTz now = GetCurrentTimestamp();

	/* Rows that had expired, and lie below their floors, may also be alive again. */
	if (now + CLOCK_STEP_US < directory->latest_time || is_worth_shrinking(directory))
		reset(directory);
	directory->latest_time = Max(directory->latest_time, now);

	Coverage coverage = coverage_of(directory);

	contents_unlock(directory);
	return coverage;
}

bool
directory_learn(Directory *directory, Coverage *coverage, KeyHash next)
{
	bool has_learnt = false;

	contents_lock(directory);

	/* After a setback, a key that the caller did not see may have been left without an entry. */
	if (coverage->setbacks == directory->setbacks)
	{
		KeyEntry *entry = next == KEY_HASH_END ? NULL : contents_find_or_add(directory, next);

		has_learnt = next == KEY_HASH_END || entry != NULL;
		if (entry != NULL && entry->standing == KEY_IDLE)
			contents_wake(directory, entry);
		if (has_learnt)
			directory->known_below = Max(directory->known_below, entry != NULL ? next + 1 : next);
	}
	*coverage = coverage_of(directory);
	contents_unlock(directory);
	return has_learnt;
}

KeyHash
directory_move_hand(Directory *directory, KeyHash from, KeyHash to)
{
	contents_lock(directory);
	if (directory->hand == from)
		directory->hand = to;

	KeyHash hand = directory->hand;

	contents_unlock(directory);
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

	contents_lock(directory);

	KeyEntry *waiting = key_table_first_waiting(table);

	for (int i = 0; i < WAKES_PER_TURN && waiting != NULL && waiting->wake_at <= now; i++)
	{
		contents_wake(directory, waiting);
		waiting = key_table_first_waiting(table);
	}

	KeyEntry *entry = entry_after(table, place);

	if (entry != NULL)
		*place = (ListPlace){entry->number, entry->turn, entry->hash};
	else if (waiting != NULL)
		*next_due = Min(*next_due, waiting->wake_at);
	contents_unlock(directory);
	return entry != NULL;
}

bool
directory_next_to_tidy(Directory *directory, TimestampTz now, KeyHash *key)
{
	KeyTable *table = &directory->table;
	bool is_found = false;

	contents_lock(directory);
	for (uint32 i = 0; !is_found && i < Min(table->capacity, ENTRIES_PER_TIDYING); i++)
	{
		directory->last_tidied = directory->last_tidied % table->capacity + 1;

		KeyEntry *entry = key_table_entry(table, directory->last_tidied);

		is_found = entry->standing == KEY_READY ||
				   (entry->standing == KEY_WAITING && entry->wake_at <= now);
		*key = entry->hash;
	}
	contents_unlock(directory);
	return is_found;
}

TimestampTz
directory_wake_time(Directory *directory, KeyHash key)
{
	contents_lock(directory);

	KeyEntry *entry = key_table_find(&directory->table, key);
	TimestampTz time =
		entry != NULL && entry->standing == KEY_WAITING ? entry->wake_at : DT_NOBEGIN;

	contents_unlock(directory);
	return time;
}

bool
directory_lacks_memory(Directory *directory)
{
	contents_lock(directory);

	Coverage coverage = coverage_of(directory);

	contents_unlock(directory);
	return coverage.known_below != KEY_HASH_END && !coverage.has_room;
}
