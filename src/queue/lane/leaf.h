/* Placing entries on one leaf page of a lane's index, which the caller has found and locked. */
#ifndef DBQUEUE_LEAF_H
#define DBQUEUE_LEAF_H

#include "access/nbtree.h"

#include "queue/lane/ranges.h"

#define MAX_KEY_COLUMNS 3

typedef struct Entry
{
	LaneKey order; /* sorts as `key` does in the index, which catalog/lane_index.c checks */
	Datum key[MAX_KEY_COLUMNS];
	ItemPointerData row;
	bool needs_cut;	  /* the row belongs to the lane; only the writer reads this */
	BlockNumber leaf; /* where it probably goes; entries_insert() works that out */
} Entry;

/* A locked leaf page, and the entries that will go onto it. */
typedef struct Leaf
{
	Relation index;
	BTScanInsert key;
	bool check_unique;
	Buffer buffer;
	Page page;
	int count;
	IndexTuple tuples[MaxIndexTuplesPerPage];
	OffsetNumber offsets[MaxIndexTuplesPerPage]; /* once all before it have been added */
} Leaf;

extern const bool entry_no_nulls[MAX_KEY_COLUMNS];

extern IndexTuple entry_form_tuple(Relation index, Entry *entry);

/*
 * Sets the search key to an entry's. In a unique index the row's address is left out, so that any
 * entry with that key compares as equal, and the search ends on the first page that could hold the
 * key. The lock on that page is what keeps two inserts of one key apart.
 */
extern void leaf_aim_at(Leaf *leaf, Entry *entry);

extern bool leaf_is_beyond(const Leaf *leaf);

/*
 * The first offset from `low` on whose entry is above the key, or 0 if one equals it. Probes in
 * growing strides, since the place is usually close by.
 */
extern int leaf_find_place(const Leaf *leaf, int low, int stride);

/* Adds the leading entries that belong on the page and fit, and sets leaf->count to how many. */
extern void leaf_add_entries(Leaf *leaf, Entry *entries, int count);

#endif
