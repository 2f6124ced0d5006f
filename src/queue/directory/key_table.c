/* The hash table, list and heap of a directory; see key_table.h. */
#include "core/compat.h"

#include "core/settings.h"
#include "core/shared.h"
#include "queue/directory/key_table.h"

/* Entries never move, so a table grows by chunks, and copies only its index. */
#define CHUNK_ENTRIES 64
#define CHUNK_BYTES (sizeof(KeyEntry) * CHUNK_ENTRIES)

/* An empty table of this size is kept, or a quiet queue would allocate for every message. */
#define KEPT_ENTRIES 256

static Size
index_bytes(uint32 room)
{
	return room / CHUNK_ENTRIES * sizeof(dsa_pointer) + (Size) room * 2 * sizeof(EntryNumber);
}

static dsa_pointer *
chunks_of(const KeyTable *table)
{
	return shared_address(table->index);
}

static EntryNumber *
buckets_of(const KeyTable *table)
{
	return (EntryNumber *) (chunks_of(table) + table->room / CHUNK_ENTRIES);
}

static EntryNumber *
heap_of(const KeyTable *table)
{
	return buckets_of(table) + table->room;
}

static EntryNumber *
bucket_of(const KeyTable *table, KeyHash hash)
{
	return &buckets_of(table)[(uint64) hash & (table->room - 1)];
}

KeyEntry *
key_table_entry(const KeyTable *table, EntryNumber number)
{
	if (number == NO_ENTRY)
		return NULL;
	Assert(number <= table->capacity);

	KeyEntry *chunk = shared_address(chunks_of(table)[(number - 1) / CHUNK_ENTRIES]);

	return &chunk[(number - 1) % CHUNK_ENTRIES];
}

static uint64
memory_limit(void)
{
	return (uint64) setting_key_memory * 1024;
}

static dsa_pointer
allocate(Size bytes)
{
	pg_atomic_uint64 *used = &shared_root()->key_bytes;
	dsa_pointer pointer = InvalidDsaPointer;

	if (pg_atomic_add_fetch_u64(used, (int64) bytes) <= memory_limit())
		pointer = dsa_allocate_extended(shared_area(), bytes,
										DSA_ALLOC_NO_OOM | DSA_ALLOC_ZERO | DSA_ALLOC_HUGE);
	if (!DsaPointerIsValid(pointer))
		pg_atomic_sub_fetch_u64(used, (int64) bytes);
	return pointer;
}

static void
release(dsa_pointer pointer, Size bytes)
{
	dsa_free(shared_area(), pointer);
	pg_atomic_sub_fetch_u64(&shared_root()->key_bytes, (int64) bytes);
}

static void
link_into_bucket(KeyTable *table, KeyEntry *entry)
{
	EntryNumber *bucket = bucket_of(table, entry->hash);

	entry->next_in_bucket = *bucket;
	*bucket = entry->number;
}

static uint32
next_room(const KeyTable *table)
{
	return Max(table->room * 2, CHUNK_ENTRIES);
}

/* For a table whose entries are all in use. */
static bool
grow_index(KeyTable *table)
{
	KeyTable old = *table;
	dsa_pointer index = allocate(index_bytes(next_room(table)));

	if (!DsaPointerIsValid(index))
		return false;
	table->index = index;
	table->room = next_room(table);
	if (old.room == 0)
		return true;

	memcpy(chunks_of(table), chunks_of(&old), old.capacity / CHUNK_ENTRIES * sizeof(dsa_pointer));
	memcpy(heap_of(table), heap_of(&old), old.waiting * sizeof(EntryNumber));
	for (EntryNumber number = 1; number <= table->capacity; number++)
		link_into_bucket(table, key_table_entry(table, number));
	release(old.index, index_bytes(old.room));
	return true;
}

static bool
add_chunk(KeyTable *table)
{
	if (table->capacity == table->room && !grow_index(table))
		return false;

	dsa_pointer pointer = allocate(CHUNK_BYTES);
	KeyEntry *chunk = shared_address(pointer);

	if (chunk == NULL)
		return false;
	chunks_of(table)[table->capacity / CHUNK_ENTRIES] = pointer;
	for (int i = CHUNK_ENTRIES - 1; i >= 0; i--)
	{
		chunk[i].number = table->capacity + i + 1;
		chunk[i].next_in_bucket = table->free;
		table->free = chunk[i].number;
	}
	table->capacity += CHUNK_ENTRIES;
	return true;
}

bool
key_table_can_add(const KeyTable *table)
{
	Size needed =
		CHUNK_BYTES + (table->capacity == table->room ? index_bytes(next_room(table)) : 0);

	return table->free != NO_ENTRY ||
		   pg_atomic_read_u64(&shared_root()->key_bytes) + needed <= memory_limit();
}

KeyEntry *
key_table_find(const KeyTable *table, KeyHash hash)
{
	KeyEntry *entry = table->count == 0 ? NULL : key_table_entry(table, *bucket_of(table, hash));

	while (entry != NULL && entry->hash != hash)
		entry = key_table_entry(table, entry->next_in_bucket);
	return entry;
}

KeyEntry *
key_table_add(KeyTable *table, KeyHash hash)
{
	Assert(key_table_find(table, hash) == NULL);
	if (table->free == NO_ENTRY && !(key_table_can_add(table) && add_chunk(table)))
		return NULL;

	KeyEntry *entry = key_table_entry(table, table->free);

	table->free = entry->next_in_bucket;
	table->count++;
	entry->hash = hash;
	entry->standing = KEY_IDLE;
	link_into_bucket(table, entry);
	return entry;
}

static void
put_in_heap(KeyTable *table, KeyEntry *entry, uint32 index)
{
	heap_of(table)[index] = entry->number;
	entry->previous = index;
}

/* Puts an entry into the heap, starting from a gap at this index. */
static void
sift(KeyTable *table, KeyEntry *entry, uint32 index)
{
	const EntryNumber *heap = heap_of(table);

	while (index > 0)
	{
		KeyEntry *parent = key_table_entry(table, heap[(index - 1) / 2]);

		if (parent->wake_at <= entry->wake_at)
			break;
		put_in_heap(table, parent, index);
		index = (index - 1) / 2;
	}
	for (uint32 below = index * 2 + 1; below < table->waiting; below = index * 2 + 1)
	{
		KeyEntry *child = key_table_entry(table, heap[below]);

		if (below + 1 < table->waiting &&
			key_table_entry(table, heap[below + 1])->wake_at < child->wake_at)
			child = key_table_entry(table, heap[++below]);
		if (entry->wake_at <= child->wake_at)
			break;
		put_in_heap(table, child, index);
		index = below;
	}
	put_in_heap(table, entry, index);
}

/* Takes an entry out of the list or the heap. */
static void
make_idle(KeyTable *table, KeyEntry *entry)
{
	if (entry->standing == KEY_READY)
	{
		KeyEntry *previous = key_table_entry(table, entry->previous);
		KeyEntry *next = key_table_entry(table, entry->next);

		*(previous != NULL ? &previous->next : &table->first) = entry->next;
		*(next != NULL ? &next->previous : &table->last) = entry->previous;
	}
	else if (entry->standing == KEY_WAITING)
	{
		KeyEntry *last = key_table_entry(table, heap_of(table)[--table->waiting]);

		if (last != entry)
			sift(table, last, entry->previous);
	}
	entry->standing = KEY_IDLE;
}

void
key_table_queue_up(KeyTable *table, KeyEntry *entry)
{
	make_idle(table, entry);

	KeyEntry *last = key_table_entry(table, table->last);

	entry->standing = KEY_READY;
	entry->turn = ++table->last_turn;
	entry->previous = table->last;
	entry->next = NO_ENTRY;
	*(last != NULL ? &last->next : &table->first) = entry->number;
	table->last = entry->number;
}

void
key_table_wait(KeyTable *table, KeyEntry *entry, TimestampTz until)
{
	make_idle(table, entry);
	entry->standing = KEY_WAITING;
	entry->wake_at = until;
	sift(table, entry, table->waiting++);
}

KeyEntry *
key_table_first_waiting(const KeyTable *table)
{
	return table->waiting == 0 ? NULL : key_table_entry(table, heap_of(table)[0]);
}

void
key_table_clear(KeyTable *table)
{
	for (uint32 i = 0; i < table->capacity / CHUNK_ENTRIES; i++)
		release(chunks_of(table)[i], CHUNK_BYTES);
	if (table->room > 0)
		release(table->index, index_bytes(table->room));
	*table = (KeyTable){.last_turn = table->last_turn};
}

void
key_table_remove(KeyTable *table, KeyEntry *entry)
{
	EntryNumber *link = bucket_of(table, entry->hash);

	make_idle(table, entry);
	while (*link != entry->number)
		link = &key_table_entry(table, *link)->next_in_bucket;
	*link = entry->next_in_bucket;
	entry->standing = KEY_UNUSED;
	entry->next_in_bucket = table->free;
	table->free = entry->number;
	if (--table->count == 0 && table->capacity > KEPT_ENTRIES)
		key_table_clear(table);
}
