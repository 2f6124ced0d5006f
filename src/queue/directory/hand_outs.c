/* The directory's counts of hand-outs, for the rates; see directory.h. */
#include "core/compat.h"

#include "queue/directory/contents.h"
#include "queue/directory/directory.h"

Moment
directory_rate_allows_at(Directory *directory, Rate rate)
{
	contents_lock(directory);

	Moment next = rate_log_next(&directory->hand_outs, rate, clock_now());

	contents_unlock(directory);
	return next;
}

void
directory_count_for_rate(Directory *directory, Rate rate)
{
	contents_lock(directory);
	rate_log_count(&directory->hand_outs, rate, clock_now());
	contents_unlock(directory);
}

/* A new entry starts from the shared pace, so a key's count is kept whichever of the two it has. */
static Pace *
pace_of(Directory *directory, KeyHash key)
{
	KeyEntry *entry = key_table_find(&directory->table, key);

	return entry != NULL ? &entry->pace : &contents_shared_pace(directory, key)->pace;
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
	contents_lock(directory);

	SharedPace *shared = contents_shared_pace(directory, key);
	Pace *pace = pace_of(directory, key);
	Moment now = clock_now();
	Moment next = rate_pace_next(pace, rate, now);

	if (pace == &shared->pace)
		next = share_pace(shared, key, next, now);
	contents_unlock(directory);
	return next;
}

void
directory_count_for_key_rate(Directory *directory, KeyHash key, Rate rate)
{
	contents_lock(directory);

	SharedPace *shared = contents_shared_pace(directory, key);
	Pace *pace = pace_of(directory, key);

	rate_pace_count(pace, rate, clock_now());
	if (pace == &shared->pace)
		*shared = (SharedPace){*pace, key, KEY_HASH_START, false};
	contents_unlock(directory);
}

bool
directory_peek_key(Directory *directory, KeyHash key, Rate rate, Floors *floors)
{
	contents_lock(directory);

	KeyEntry *entry = key_table_find(&directory->table, key);
	Pace pace = *pace_of(directory, key);

	if (entry != NULL && !entry->is_being_visited)
		*floors = entry->floors;
	else if (entry == NULL && key < directory->known_below)
		floors_set_empty(floors);
	contents_unlock(directory);

	Moment now = clock_now();
	Pace counted = pace;

	/* What was counted under a slower rate is cut short as soon as a consumer asks. */
	return rate.count > 0 && rate_pace_next(&pace, rate, now) > now && pace == counted;
}

bool
directory_is_near_rate(Directory *directory, Rate rate)
{
	contents_lock(directory);

	RateLog log = directory->hand_outs;

	contents_unlock(directory);

	Moment now = clock_now();

	/* Steady demand gets nine tenths on average, and a single period may have less. */
	rate.count -= rate.count / 5;
	return rate_log_next(&log, rate, now) > now;
}
