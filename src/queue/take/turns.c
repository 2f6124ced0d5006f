/* The order in which a look goes through the keys; see turns.h. */
#include "core/compat.h"

#include "utils/builtins.h"

#include "queue/store/gate.h"
#include "queue/store/transaction.h"
#include "queue/take/look.h"
#include "queue/take/retire.h"
#include "queue/take/turns.h"

/* Each look reads this many keys from the lane into a directory that is not complete. */
#define KEYS_LEARNT_PER_LOOK 64

/* See tidy(). */
#define KEYS_WORTH_TIDYING 128
#define KEYS_TIDIED_WHEN_FULL 4

/* A service's step stops after this many visits that found nothing. */
#define MISSES_PER_STEP 1000
#define ENTRIES_PER_STEP 5000

/* With a filter by subject: how many visits may find nothing before its index is first tried. */
#define FIRST_BUDGET 32

/* With this few keys each may be long, and a visit reads about so many of its rows at first. */
#define FEW_KEYS 2048
#define ROWS_IN_WINDOW 8

#define REMEMBERED_MISSES 64

typedef struct Round
{
	Look look;
	Take *take;
	Queue *queue;
	ResumeKeys *resume;
	Coverage coverage;
	List *busy; /* of KeyHash: keys that another consumer was visiting */
	int64 misses;
	int64 budget;	   /* at this many misses the subject's index is tried */
	bool needs_picker; /* a visit has given up on a filter */
	bool is_over;	   /* the picker has seen every row that matches, or a step must stop */

	/* Keys that have had nothing for this look. A slot of 0 is as good as empty. */
	KeyHash missed[REMEMBERED_MISSES];
} Round;

static bool
has_place(const Round *round)
{
	return round->look.allowance.free_places > 0;
}

static bool
goes_on(Round *round)
{
	return !round->is_over && look_wants_more(&round->look);
}

/* A transaction that has dequeued from a key needs no free place for more of that key. */
static bool
may_hold_keys(const Round *round)
{
	return !round->take->changes_rows && limits_have_key(&round->queue->def->limits) &&
		   transaction_touches(round->queue) != NULL;
}

static KeyHash *
slot_for(Round *round, KeyHash key)
{
	return &round->missed[(uint64) key % REMEMBERED_MISSES];
}

static bool
has_missed(Round *round, KeyHash key)
{
	return key != 0 && *slot_for(round, key) == key;
}

/* Goes through the rows that the picker finds. False if it stopped after `budget` of them. */
static bool
take_by_picker(Round *round, int64 budget)
{
	Take *take = round->take;
	Queue *queue = round->queue;
	bool has_key = limits_have_key(&queue->def->limits);
	TupleTableSlot *row;
	Picker picker;

	picker_open(&picker, queue, &take->selector, take->max_messages);
	picker.now = picker.due != NULL ? (picker.due->latest = take->now) : take->now;
	if (round->resume != NULL)
		picker_bound(&picker, ENTRIES_PER_STEP + (int64) take->max_messages, round->resume);

	while ((has_place(round) || may_hold_keys(round)) && look_wants_more(&round->look) &&
		   (row = picker_next(&picker)) != NULL && budget-- > 0)
	{
		if (retire_is_due(queue->def, row, picker.now))
		{
			picker_pass_lapsed(&picker);
			continue;
		}

		KeyHash key = gate_key_of(queue, row);
		bool is_taken = !(has_key && has_missed(round, key)) &&
						look_at_row(&round->look, key, row) == LOOK_TAKEN;

		if (!is_taken && has_key && (round->look.visit.is_ordered || !round->look.visit.has_room) &&
			round->look.visit.walk.notes.key == key)
			*slot_for(round, key) = key;
		if (is_taken && !has_key)
			picker_taken(&picker);
		else
			picker_pass(&picker, false);
	}
	picker_close(&picker);
	take->next_due = Min(take->next_due, picker.next_due);
	take->expects_change |= picker.saw_uncommitted;
	return budget >= 0;
}

static void
count_miss(Round *round)
{
	round->misses++;
	if (round->resume != NULL && round->misses >= MISSES_PER_STEP)
		round->is_over = round->resume->is_set = true;
	else if (round->take->selector.subject != NULL && round->misses >= round->budget)
	{
		round->is_over = take_by_picker(round, round->budget * 4);
		round->budget *= 2;
	}
}

static bool
give_turn(Round *round, KeyHash key, bool wait)
{
	LookResult result = look_at_key(&round->look, key, wait);

	if (result == LOOK_BUSY)
		round->busy = lappend(round->busy, memcpy(palloc(sizeof(key)), &key, sizeof(key)));
	else if (result == LOOK_NOTHING)
	{
		/* The picker must not pass over a key whose rows the visit has left to it. */
		if (round->look.visit.has_given_up)
			round->needs_picker = true;
		else
			*slot_for(round, key) = key;
		count_miss(round);
	}
	return result == LOOK_TAKEN;
}

static bool
is_complete(const Round *round)
{
	return round->coverage.known_below == KEY_HASH_END;
}

static void
learn_keys(Round *round, int count)
{
	Coverage *coverage = &round->coverage;

	while (count-- > 0 && !is_complete(round) && coverage->has_room &&
		   directory_learn(round->queue->directory, coverage,
						   key_scan_first_key(&round->look.visit.walk.scan, coverage->known_below)))
		continue;
}

/* Others keep adding to the list, so a consumer whose filter matches nothing must stop somewhere.
 */
static void
go_through_list(Round *round)
{
	int64 most_misses = round->misses + 2 * (int64) round->coverage.keys + MISSES_PER_STEP;
	Take *take = round->take;
	ListPlace place = {0};

	while (has_place(round) && goes_on(round) &&
		   directory_next_turn(round->queue->directory, &place, take->now, &take->next_due))
	{
		(void) give_turn(round, place.key, false);
		if (round->misses + list_length(round->busy) > most_misses + round->look.taken)
		{
			take->expects_change = true;
			return;
		}
	}
}

/* Where a walk round the key lane is. It ends when it has come back to where it last took. */
typedef struct Circuit
{
	KeyHash start;
	KeyHash next;
	bool has_wrapped;
} Circuit;

static bool
next_in_circuit(KeyScan *scan, Circuit *circuit, KeyHash *key)
{
	*key = key_scan_next_key(scan, circuit->next);
	if (*key == KEY_HASH_END && !circuit->has_wrapped)
	{
		circuit->has_wrapped = true;
		key_scan_restart(scan);
		*key = key_scan_next_key(scan, KEY_HASH_START);
	}
	if (circuit->has_wrapped && *key >= circuit->start)
		return false;
	circuit->next = *key + 1;
	return true;
}

static void
go_round_lane(Round *round, const ResumeKeys *earlier)
{
	Take *take = round->take;
	Directory *directory = round->queue->directory;
	Circuit circuit = {round->coverage.hand, round->coverage.hand};
	KeyScan scan;
	KeyHash key;

	if (earlier != NULL)
	{
		circuit = (Circuit){earlier->due.group, earlier->ready.group, earlier->ready.number != 0};

		/* The signal for what has appeared behind that point has been used up. */
		take->next_due = Min(take->next_due, take->now + USECS_PER_SEC);
	}

	key_scan_open(&scan, round->queue);
	while (has_place(round) && goes_on(round) && next_in_circuit(&scan, &circuit, &key))
	{
		TimestampTz wake_time = directory_wake_time(directory, key);

		if (wake_time > take->now)
		{
			take->next_due = Min(take->next_due, wake_time);
			count_miss(round);
		}
		else if (give_turn(round, key, false))
		{
			/* A consumer with a filter passes over keys whose turn it is for the others. */
			KeyHash hand = selector_is_empty(&take->selector)
							   ? directory_move_hand(directory, round->coverage.hand, circuit.next)
							   : circuit.next;

			if (hand < circuit.next)
				key_scan_restart(&scan);
			round->coverage.hand = hand;
			circuit = (Circuit){hand, hand};
			continue;
		}
		learn_keys(round, 1);
	}
	key_scan_close(&scan);

	if (round->resume != NULL)
	{
		round->resume->ready = (LaneKey){circuit.next, 1, circuit.has_wrapped};
		round->resume->due.group = circuit.start;
	}
}

static void
wait_for_busy_keys(Round *round)
{
	ListCell *cell;

	foreach(cell, round->busy)
	{
		while (has_place(round) && goes_on(round) &&
			   give_turn(round, *(KeyHash *) lfirst(cell), true))
			continue;
	}
	list_free_deep(round->busy);
	round->busy = NIL;
}

static void
go_through_own_keys(Round *round, Touches *touches)
{
	KeyHash key;

	while ((has_place(round) || may_hold_keys(round)) && goes_on(round) &&
		   touches_next(touches, &key))
	{
		/* The key may have more. A dequeue lists it again by itself, but a new lease does not. */
		if (!has_missed(round, key) && give_turn(round, key, true) && round->take->changes_rows)
			touches_add(touches, key, false);
	}
}

/* Since an earlier look, more may have arrived for a key that this transaction holds. */
static void
return_to_own_keys(Round *round, bool had_touches)
{
	Touches *touches = transaction_touches(round->queue);

	if (touches == NULL)
		return;
	go_through_own_keys(round, touches);
	if (!had_touches || !goes_on(round))
		return;

	touches_rewind(touches);
	go_through_own_keys(round, touches);
	if (touches->has_dropped && goes_on(round))
	{
		directory_wake_all(round->queue->directory);
		go_through_list(round);
	}
}

static void
take_by_turns(Round *round)
{
	bool had_touches = transaction_touches(round->queue) != NULL;
	ResumeKeys earlier = round->resume != NULL ? *round->resume : (ResumeKeys){0};

	if (round->resume != NULL)
		*round->resume = (ResumeKeys){0};
	if (!round->coverage.has_room)
		state_forget_dropped_queues();
	learn_keys(round, KEYS_LEARNT_PER_LOOK);
	if (is_complete(round) && round->coverage.keys <= FEW_KEYS)
		round->look.visit.walk.scan.window = ROWS_IN_WINDOW * (int64) (round->coverage.keys + 1);

	if (is_complete(round))
		go_through_list(round);

	/* The directory may have had to let a key go since the look began. */
	if (is_complete(round) && has_place(round) && goes_on(round))
		round->coverage = directory_coverage(round->queue->directory);
	if (!is_complete(round))
		go_round_lane(round, earlier.is_set && earlier.ready.time == 1 ? &earlier : NULL);

	wait_for_busy_keys(round);
	return_to_own_keys(round, had_touches);
	if (round->needs_picker && goes_on(round))
		(void) take_by_picker(round, PG_INT64_MAX);
}

static void
take_subject_key(Round *round)
{
	KeyHash key = key_hash_of_text(text_to_cstring(round->take->selector.subject));

	round->look.visit.patience = PG_INT64_MAX;
	while (goes_on(round) && look_at_key(&round->look, key, true) == LOOK_TAKEN)
		continue;
}

/*
 * Only a visit frees the entry of a key that has no rows left. A look that goes straight to its
 * message never comes back to the key, and a walk round the lane misses one whose index entries
 * have been vacuumed away. Either would fill the directory for good, so they visit a few more keys.
 */
static void
tidy(Round *round, int64 count)
{
	KeyHash key;

	while (count-- > 0 && directory_next_to_tidy(round->queue->directory, round->take->now, &key))
		look_over_key(&round->look, key);
}

int32
turns_take(Take *take, Queue *queue, ResumeKeys *resume)
{
	const Limits *limits = &queue->def->limits;
	Round round = {.take = take, .queue = queue, .resume = resume, .budget = FIRST_BUDGET};

	look_begin(&round.look, take, queue);
	if (!limits_have_key(limits))
	{
		(void) take_by_picker(&round, PG_INT64_MAX);
		return look_end(&round.look);
	}

	bool goes_straight = take->selector.has_id ||
						 (take->selector.subject != NULL && limits->key.column == MSG_SUBJECT);

	round.coverage = directory_coverage(queue->directory);
	if (!goes_straight)
		take_by_turns(&round);
	else if (take->selector.has_id)
		(void) take_by_picker(&round, PG_INT64_MAX);
	else
		take_subject_key(&round);

	if (goes_straight && round.coverage.keys > KEYS_WORTH_TIDYING)
		tidy(&round, 2 * (int64) round.look.taken);
	else if (!is_complete(&round) && !round.coverage.has_room)
		tidy(&round, KEYS_TIDIED_WHEN_FULL);
	return look_end(&round.look);
}
