/* The keys that the current transaction has changed; see touches.h. */
#include "core/compat.h"

#include "lib/qunique.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "queue/directory/touches.h"

#define FIRST_KEYS 16

/* Two megabytes for each list. */
#define MOST_KEYS 262144

/* Others get the directory's lock in between. */
#define KEYS_PER_WAKE 1024

Touches *
touches_create(void)
{
	Touches *touches = MemoryContextAllocZero(TopTransactionContext, sizeof(Touches));

	touches->first_lease_end = DT_NOEND;
	return touches;
}

void
touches_free(Touches *touches)
{
	if (touches->changed.keys != NULL)
		pfree(touches->changed.keys);
	if (touches->leased.keys != NULL)
		pfree(touches->leased.keys);
	pfree(touches);
}

static int
compare_keys(const void *a, const void *b)
{
	KeyHash first = *(const KeyHash *) a;
	KeyHash second = *(const KeyHash *) b;

	return (first > second) - (first < second);
}

static void
drop_repeats(Touches *touches, KeyList *list)
{
	if (list->count > 1)
	{
		qsort(list->keys, list->count, sizeof(KeyHash), compare_keys);
		list->count = (int) qunique(list->keys, list->count, sizeof(KeyHash), compare_keys);
		touches->edition++;
	}
	if (list == &touches->changed)
		touches->revisited = 0;
}

static void
make_room(Touches *touches, KeyList *list)
{
	if (list->allocated == 0)
	{
		list->keys = MemoryContextAlloc(TopTransactionContext, sizeof(KeyHash) * FIRST_KEYS);
		list->allocated = FIRST_KEYS;
	}
	else if (list->allocated < MOST_KEYS)
	{
		list->keys = repalloc(list->keys, sizeof(KeyHash) * list->allocated * 2);
		list->allocated *= 2;
	}
	else
	{
		drop_repeats(touches, list);
		if (list->count > MOST_KEYS / 2)
		{
			list->count = 0;
			touches->has_dropped = true;
		}
	}
}

void
touches_add(Touches *touches, KeyHash key, bool is_new_lease)
{
	KeyList *list = is_new_lease ? &touches->leased : &touches->changed;

	if (list->count == list->allocated)
		make_room(touches, list);
	list->keys[list->count++] = key;
}

void
touches_note_lease(Touches *touches, TimestampTz until)
{
	touches->first_lease_end = Min(touches->first_lease_end, until);
}

bool
touches_outlive_lease(const Touches *touches)
{
	return touches->first_lease_end != DT_NOEND &&
		   touches->first_lease_end <= GetCurrentTimestamp();
}

TouchesMark
touches_mark(const Touches *touches)
{
	return (TouchesMark){touches->changed.count, touches->leased.count, touches->edition};
}

static void
wake_from(const KeyList *list, int first, Directory *directory)
{
	for (int i = first; i < list->count; i += KEYS_PER_WAKE)
		directory_wake(directory, list->keys + i, Min(list->count - i, KEYS_PER_WAKE));
}

void
touches_wake(const Touches *touches, TouchesMark since, Directory *directory, bool has_committed)
{
	bool is_mark_good = since.edition == touches->edition;

	if (!is_mark_good && touches->has_dropped)
	{
		directory_wake_all(directory);
		return;
	}
	wake_from(&touches->changed, is_mark_good ? since.changed : 0, directory);
	if (!has_committed || touches_outlive_lease(touches))
		wake_from(&touches->leased, is_mark_good ? since.leased : 0, directory);
}

bool
touches_next(Touches *touches, KeyHash *key)
{
	if (touches->revisited == touches->changed.count)
		return false;
	*key = touches->changed.keys[touches->revisited++];
	return true;
}

void
touches_rewind(Touches *touches)
{
	if (touches_outlive_lease(touches))
	{
		for (int i = 0; i < touches->leased.count; i++)
			touches_add(touches, touches->leased.keys[i], false);
	}
	drop_repeats(touches, &touches->changed);
}
