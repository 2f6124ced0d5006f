/*
 * A queue's directory: what shared memory remembers of its keys, so that a consumer goes straight
 * to a key that has work, however many others are blocked.
 *
 * The table decides, and the directory only points. Whether a key has room, and which message is
 * its head, is always read from its rows during a visit (queue/limit/visit.h). So the limits need
 * no recovery after a crash, and the directory may be wrong in one direction: it may send a
 * consumer to a key in vain. It must never keep a consumer from a key that has work, or hide a row
 * below a floor. These rules see to that:
 *
 * - A writer inserts its entry into the key lane, then lowers the key's floor to it, then commits.
 *   A visit raises a floor only past rows that it has seen to be dead or lapsed, and never past one
 *   that was noted while it ran. Gaps follow the same rule.
 * - A transaction wakes each key whose rows it has changed, once others can see how it has ended
 *   (touches.h). A key that is woken during a visit stays ready, whatever the visit has found.
 * - A key that is not ready waits for a time: the end of a lease or a delay, or what its rate asks
 *   for. If a visit has met an open transaction, that time is soon, since the end of a prepared
 *   transaction runs none of our code.
 * - A key without an entry has no rows, if its hash is below `known_below`. That bound starts at
 *   the bottom, rises as consumers read the keys from the lane, and falls when there is no memory
 *   for an entry.
 *
 * Once the bound has reached the top, the directory is complete, and its list of ready keys gives
 * the turns. Until then consumers take their turns from the lane itself, which is slower where keys
 * are blocked, but needs no memory (queue/take/turns.c).
 *
 * Each function takes the directory's own lock for a moment, and only the allocator's locks under
 * it. The caller may hold QueueState.lock. Only directory_create() can raise an error.
 */
#ifndef DBQUEUE_DIRECTORY_H
#define DBQUEUE_DIRECTORY_H

#include "queue/directory/key_table.h"

typedef struct Directory Directory;

extern dsa_pointer directory_create(void);
extern void directory_destroy(dsa_pointer pointer);

/* Forgets all but the rates, for a table or options that may have changed in any way. */
extern void directory_reset(Directory *directory);

/* For a writer, once it has inserted these entries into the key lane. */
extern void directory_note_rows(Directory *directory, const LaneKey *rows, int count);

/* Makes keys ready. Those that are not yet go to the end of the list, in this order. */
extern void directory_wake(Directory *directory, const KeyHash *keys, int count);
extern void directory_wake_all(Directory *directory);

/* How much of the lane the directory has read. */
typedef struct Coverage
{
	KeyHash known_below;
	uint64 setbacks; /* how often that bound could not be kept */
	bool has_room;	 /* for another entry */
	KeyHash hand;	 /* where the turns go on while the directory is not complete */
	uint32 keys;
	uint64 last_turn;
} Coverage;

/* Also notices if the wall clock has been set back, which would leave keys waiting too long. */
extern Coverage directory_coverage(Directory *directory);

/*
 * Reports the lowest hash in the lane from known_below on, or KEY_HASH_END. The coverage must have
 * been taken before the lane was read, and is brought up to date. False if nothing was learnt.
 */
extern bool directory_learn(Directory *directory, Coverage *coverage, KeyHash next);

/* Moves the hand, unless another consumer has moved it away from `from`. Returns where it is. */
extern KeyHash directory_move_hand(Directory *directory, KeyHash from, KeyHash to);

/* A consumer's place in the list of ready keys. It starts as zeros. */
typedef struct ListPlace
{
	EntryNumber entry;
	uint64 turn;
	KeyHash key;
} ListPlace;

/*
 * Goes on to the next ready key. A key keeps its place until a visit moves it, so one that this
 * consumer has no use for is still first for the next. At the end of the list, it returns false and
 * lowers `next_due` to when the first of the other keys is to be looked at.
 */
extern bool directory_next_turn(Directory *directory, ListPlace *place, TimestampTz now,
								TimestampTz *next_due);

/* Goes round the keys that are ready or due, in no order. False if it has not come to one soon. */
extern bool directory_next_to_tidy(Directory *directory, TimestampTz now, KeyHash *key);

/* When a key is to be looked at again, or DT_NOBEGIN if it does not wait. */
extern TimestampTz directory_wake_time(Directory *directory, KeyHash key);

/* What a visit takes from the directory. */
typedef struct KeyNotes
{
	KeyHash key;
	bool has_entry;
	bool is_own;   /* the floors are those that pass over this transaction's removals */
	uint64 resets; /* the directory's */
	int32 most_places;
	Floors floors;
	Gaps gaps;
} KeyNotes;

typedef enum KeyVerdict
{
	VERDICT_SERVED,	  /* it has had its turn, and may have more */
	VERDICT_DECLINED, /* it may have something for another consumer, and keeps its turn */
	VERDICT_WAIT	  /* nothing can be taken until `until`, unless it is woken */
} KeyVerdict;

/* What a visit has found. */
typedef struct KeyReport
{
	KeyVerdict verdict;
	TimestampTz until;
	Floors floors;
	Floors own_floors;
	TransactionId owner; /* the current subtransaction if the two differ, and otherwise invalid */
	int32 most_places;	 /* not counting what the visit itself has taken */
	Gaps gaps;
} KeyReport;

/* The caller holds the key's gate from one to the other. After an error it need not end the visit.
 */
extern void directory_begin_visit(Directory *directory, KeyHash key, KeyNotes *notes);
extern void directory_end_visit(Directory *directory, const KeyNotes *notes,
								const KeyReport *report);

/* The caller holds the gate of the queue, or of the key, from asking until it has counted. */
extern Moment directory_rate_allows_at(Directory *directory, Rate rate);
extern void directory_count_for_rate(Directory *directory, Rate rate);
extern Moment directory_key_rate_allows_at(Directory *directory, KeyHash key, Rate rate);
extern void directory_count_for_key_rate(Directory *directory, KeyHash key, Rate rate);

/* These three are for onlookers. They need no gate, and change nothing. */

/* Copies a key's floors, if they are known. Returns whether the rate holds the key back now. */
extern bool directory_peek_key(Directory *directory, KeyHash key, Rate rate, Floors *floors);

/* Whether the last period had as many hand-outs as the queue's rate gives under steady demand. */
extern bool directory_is_near_rate(Directory *directory, Rate rate);

/* Whether the directory is incomplete, and has no memory for another key. */
extern bool directory_lacks_memory(Directory *directory);

#endif
