/*
 * A message's key, as text and as a hash.
 *
 * Keys are equal if their texts have the same bytes. A number loses its trailing fractional zeros,
 * so 7, 7.0 and "7" are one key. The engine knows a key only by its hash, so a key may be of any
 * length. Two keys with one hash would share their turn and their limits, which breaks no limit.
 *
 * The hashes are stored in an index, so neither the text of a key nor its hash may ever change.
 */
#ifndef DBQUEUE_KEY_H
#define DBQUEUE_KEY_H

#include "executor/tuptable.h"

#include "catalog/limits.h"

typedef int64 KeyHash;

/* Every hash lies strictly between these two. */
#define KEY_HASH_START PG_INT64_MIN
#define KEY_HASH_END PG_INT64_MAX

/* For all the messages that have no key. No key has this hash. */
#define KEY_HASH_NONE (KEY_HASH_START + 1)

/* The key that a column's value holds at a path, or NULL if it holds none. */
extern char *key_text_of_value(NullableDatum value, Oid type, const char *path);

/* Likewise, for a row of a queue's table. */
extern char *key_text_of_row(const KeySource *source, TupleTableSlot *row);

/* The text may be NULL. */
extern KeyHash key_hash_of_text(const char *text);

/* Leaves no memory allocated, so it can be called for any number of rows. */
extern KeyHash key_hash_of_row(const KeySource *source, TupleTableSlot *row);

#endif
