/* The changes to an entry that several parts of the directory make; see contents.h. */
#include "core/compat.h"

#include "queue/directory/contents.h"

void
contents_forget_rows(KeyEntry *entry)
{
	floors_set_unknown(&entry->floors);
	entry->most_places = UNKNOWN_PLACES;
	entry->has_gaps = entry->is_being_visited = false;
	entry->owner = InvalidTransactionId;
}

KeyEntry *
contents_find_or_add(Directory *directory, KeyHash key)
{
	KeyEntry *entry = key_table_find(&directory->table, key);

	if (entry != NULL || (entry = key_table_add(&directory->table, key)) == NULL)
		return entry;
	contents_forget_rows(entry);
	if (key < directory->known_below)
	{
		floors_set_empty(&entry->floors);
		entry->most_places = 0;
	}
	entry->pace = contents_shared_pace(directory, key)->pace;
	return entry;
}

void
contents_wake(Directory *directory, KeyEntry *entry)
{
	entry->was_woken = true;
	if (entry->standing != KEY_READY)
		key_table_queue_up(&directory->table, entry);
}
