/*
 * The entries of a queue's directory, in shared memory: a hash table, with a list of the entries
 * that are ready and a heap of those that wait for a time. The directory's lock guards all of it.
 *
 * All tables together stay within dbqueue.key_memory. Nothing here raises an error: without
 * memory, key_table_add() returns NULL.
 */
#ifndef DBQUEUE_KEY_TABLE_H
#define DBQUEUE_KEY_TABLE_H

#include "utils/dsa.h"

#include "message/key.h"
#include "queue/directory/floors.h"
#include "queue/directory/rate.h"

/* The number of an entry, counting from 1. */
typedef uint32 EntryNumber;

#define NO_ENTRY 0

typedef enum KeyStanding
{
	KEY_UNUSED, /* the entry is free */
	KEY_IDLE,	/* an open transaction has written its first row, and will wake it */
	KEY_READY,	/* in the list */
	KEY_WAITING /* in the heap */
} KeyStanding;

typedef struct KeyEntry
{
	KeyHash hash;
	union
	{
		uint64 turn;		 /* if ready; it rises along the list */
		TimestampTz wake_at; /* if waiting */
	};
	EntryNumber number;
	EntryNumber next_in_bucket; /* or among the free entries */
	EntryNumber previous;		/* in the list; for a waiting entry, its index in the heap */
	EntryNumber next;
	uint8 standing;

	/* The rest is the directory's. */
	bool has_gaps;
	bool is_being_visited;
	bool was_woken;		 /* during that visit */
	TransactionId owner; /* the transaction for which own_floors hold */
	int32 most_places;	 /* no more are in use: the last count, and each lease or mark since */
	Pace pace;
	Floors floors;
	Floors own_floors; /* these also pass over what the owner has removed */
} KeyEntry;

typedef struct KeyTable
{
	dsa_pointer index; /* the addresses of the chunks, then the buckets, then the heap */
	uint32 room;	   /* how many entries the index is made for; a power of two */
	uint32 capacity;   /* how many the chunks hold */
	uint32 count;
	uint32 waiting;
	EntryNumber free;
	EntryNumber first;
	EntryNumber last;
	uint64 last_turn;
} KeyTable;

/* Any number up to the capacity has an entry, which may be unused. NULL for NO_ENTRY. */
extern KeyEntry *key_table_entry(const KeyTable *table, EntryNumber number);

extern KeyEntry *key_table_find(const KeyTable *table, KeyHash hash);

/* The new entry is idle, and the caller fills in the directory's part. */
extern KeyEntry *key_table_add(KeyTable *table, KeyHash hash);
extern bool key_table_can_add(const KeyTable *table);

/* The last entry to go may take the table's memory with it. */
extern void key_table_remove(KeyTable *table, KeyEntry *entry);

/* Frees all entries and their memory. */
extern void key_table_clear(KeyTable *table);

/* Puts an entry at the end of the list, even if it was in the list before. */
extern void key_table_queue_up(KeyTable *table, KeyEntry *entry);
extern void key_table_wait(KeyTable *table, KeyEntry *entry, TimestampTz until);

/* The entry whose wait ends first, or NULL. */
extern KeyEntry *key_table_first_waiting(const KeyTable *table);

#endif
