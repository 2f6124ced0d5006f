/*
 * The table dbqueue._unique_key, which says which message stands for each unique key.
 *
 * A message is written only at commit, but a call must know its outcome at once. So the call claims
 * its key in this table: it inserts the key's row, or locks the one that is there. Other calls with
 * that key then wait for its transaction. Savepoints, prepared transactions, crashes and dumps
 * treat the claim as they treat any row.
 *
 * A key has one live row. To change it, its holder deletes it and inserts one with a higher
 * version, and a search goes from the highest version down. So it meets the live row first, however
 * many dead ones an old snapshot keeps.
 *
 * No index can then enforce that there is one row, so a gate does. It is held for a search, and for
 * an insert, and never while waiting. A search thus either sees the new row, or sees the old one
 * while its removal is still open. Searches see uncommitted rows, and use no snapshot.
 *
 * A key is stored as the first 128 bits of the SHA-256 of its UTF-8 bytes. So its length costs
 * nothing, and the table reveals no key.
 */
#ifndef DBQUEUE_UNIQUE_KEY_H
#define DBQUEUE_UNIQUE_KEY_H

#include "utils/uuid.h"

#include "queue/store/queue.h"

/* As in sql/queue/unique_keys.sql. */
typedef enum KeyColumn
{
	KEY_QUEUE,
	KEY_HASH,
	KEY_VERSION,
	KEY_MSG_ID,
	KEY_MSG_TIME,
	KEY_LOWEST_NUMBER,
	KEY_FIRST_CALL,
	KEY_WINDOW_END,
	KEY_CHECK_AT,
	KEY_COLUMNS
} KeyColumn;

/* A row of the table. */
typedef struct UniqueKey
{
	pg_uuid_t hash;
	int64 version;

	/* Its message is the one with this id and time, whose number is at least lowest_number. */
	int64 msg_id;
	TimestampTz msg_time;
	int64 lowest_number;

	TimestampTz first_call; /* when the message was enqueued, before any replacement */
	TimestampTz window_end; /* of the call's `within`, or DT_NOBEGIN */
	TimestampTz check_at;	/* when the keeper looks whether the key is spent */

	ItemPointerData place; /* invalid if it is not stored */
	bool is_own;		   /* this transaction has written it */
} UniqueKey;

/* The keys of one queue. */
typedef struct UniqueKeys
{
	Queue *queue;
	SideTable *side;
} UniqueKeys;

extern UniqueKeys unique_keys_open(Queue *queue);
extern void unique_keys_close(UniqueKeys *keys);

/* The index on the queue and check_at. */
extern Oid unique_keys_by_time(void);

extern pg_uuid_t unique_key_hash(text *key);

/*
 * Inserts `wanted` and returns false if its key has no row. Otherwise it fills in `found`, once the
 * transaction that wrote that row has committed.
 */
extern bool unique_key_find_or_insert(UniqueKeys *keys, const UniqueKey *wanted, UniqueKey *found);

/* Waits for whoever holds the row. False if they have changed it, so that it must be found again.
 */
extern bool unique_key_lock(UniqueKeys *keys, const UniqueKey *key);

/* Never waits. False if another transaction holds the row, or has changed it. */
extern bool unique_key_remove(UniqueKeys *keys, const UniqueKey *key);

/* Inserts the successor of a row that the caller has just removed. */
extern void unique_key_insert(UniqueKeys *keys, const UniqueKey *key, int64 previous_version);

/* For a row that lies in a buffer. */
extern UniqueKey unique_key_from_row(TupleTableSlot *row);

#endif
