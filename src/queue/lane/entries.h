/*
 * Inserts many entries into a lane's index. Those of a batch are nearly always neighbours, so one
 * descent and one lock serve all that go to a leaf page. Where they are scattered, as in the key
 * lane, one descent serves all that go to the leaves of one parent.
 *
 * Only the plain case is handled here: the page has room, and nothing on it equals the new entry.
 * Splits, deletion of dead entries and unique violations are left to index_insert. The WAL records
 * are PostgreSQL's own, so recovery needs no dbqueue. With dbqueue.direct_index_writes off, every
 * entry goes through index_insert.
 */
#ifndef DBQUEUE_ENTRIES_H
#define DBQUEUE_ENTRIES_H

#include "queue/lane/leaf.h"

/* Sorts the entries in place. */
extern void entries_insert(Relation index, Relation table, Entry *entries, int count,
						   bool check_unique);

#endif
