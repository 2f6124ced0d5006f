/*
 * A visit to one key: under the key's gate, it reads from the key's rows whether there is room for
 * another message, and which message that is. The caller may then claim it.
 *
 * A key is *ordered* if its key_concurrency is 1. Only its head can then be taken. The head is the
 * row with the lowest number among those that have been leased before, or if there is none, among
 * those that are due. A row whose insert is still open does not count, which is how a lower number
 * can appear behind a message that is already in flight. It then finds the place taken.
 *
 * Any other key offers the first row of each section that is due and that nobody else is taking,
 * the lowest number first. So do the messages without a key, for which there is no limit.
 *
 * A row that has lapsed holds up nothing, and is left to the keeper.
 *
 * A visit reads the first rows of each section, and the places in use if the key may be full. So
 * its cost does not depend on how many messages wait. For that, an ordered key compares the numbers
 * of only the few hundred delayed messages that fell due first. A filter is the exception: it makes
 * any other key read on until a row matches.
 *
 * At its end the visit tells the directory what it has found (queue/directory/directory.h).
 */
#ifndef DBQUEUE_VISIT_H
#define DBQUEUE_VISIT_H

#include "queue/limit/places.h"
#include "queue/limit/walk.h"

/* The row that a section has to offer. */
typedef struct Candidate
{
	RowStatus status; /* ROW_GONE if there is none */
	LaneKey key;
	ItemPointerData place;
} Candidate;

typedef struct Visit Visit;

struct Visit
{
	/* The caller sets these once, and opens the walk's scan. Its active snapshot says what it may
	 * take. */
	Walk walk;
	TimestampTz now;
	bool dequeues;
	bool (*has_lapsed)(const QueueDef *queue, TupleTableSlot *row, TimestampTz now);
	bool (*is_wanted)(const void *filter, TupleTableSlot *row);
	const void *filter;
	int64 patience; /* how many unwanted rows a visit looks at */

	/* What the visit has found. */
	bool is_ordered;
	bool has_room;	   /* as far as the key's own limits go */
	bool holds_place;  /* this transaction has dequeued from the key, and so needs no new place */
	bool saw_newer;	   /* a fresher snapshot might find something */
	bool has_given_up; /* for want of patience */

	bool may_offer; /* the key may have something that this consumer has not taken */
	bool saw_open;	/* an open transaction may change what can be taken */
	int64 unwanted;
	LaneKey last_dead; /* among the entries that are not due */
	Places places;
	Candidate candidates[SECTION_COUNT];
	Candidate *chosen;

	/* By key: the ready row that an earlier visit reached, if it had to pass over others. */
	LaneKey reached[32];
};

/* Takes the gate and counts the places. False if it may not wait, and someone else has the gate. */
extern bool visit_begin(Visit *visit, KeyHash key, bool wait);

/* Whether key_rate allows a hand-out now. */
extern bool visit_is_within_rate(Visit *visit);

/* For a key that has room: the row to take, or NULL. */
extern TupleTableSlot *visit_first_row(Visit *visit);

/* Likewise, if that row could not be claimed. */
extern TupleTableSlot *visit_next_row(Visit *visit);

/* The caller has taken a row: for good, or on a lease until that time. */
extern void visit_note_taken(Visit *visit, TimestampTz leased_until);

/* The caller leaves a row that it could have taken, or has not asked for one. */
static inline void
visit_decline(Visit *visit)
{
	visit->may_offer = true;
}

/* Returns when the key is worth another visit even without a signal, or DT_NOEND. */
extern TimestampTz visit_end(Visit *visit);

#endif
