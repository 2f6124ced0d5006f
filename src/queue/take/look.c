/* Taking one message within a queue's limits; see look.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "queue/store/gate.h"
#include "queue/store/row.h"
#include "queue/take/look.h"
#include "queue/take/retire.h"

/* How many rows of one key a filter by subject may turn down before its index is tried. */
#define SUBJECT_PATIENCE 64

static bool
is_wanted(const void *selector, TupleTableSlot *row)
{
	return selector_matches(selector, row);
}

void
look_begin(Look *look, Take *take, Queue *queue)
{
	*look = (Look){.take = take, .queue = queue};
	CommandCounterIncrement();
	allowance_begin(&look->allowance, queue);
	PushActiveSnapshot(GetTransactionSnapshot());

	take->now = look->allowance.now;
	take->next_due = DT_NOEND;
	take->expects_change = false;
	take->writer = take->changes_rows ? writer_begin(queue, WRITE_NEW_VERSIONS) : NULL;
	if (!limits_have_key(&queue->def->limits))
		return;

	look->visit =
		(Visit){.now = take->now,
				.dequeues = !take->changes_rows,
				.has_lapsed = retire_is_due,
				.is_wanted = is_wanted,
				.filter = &take->selector,
				.patience = take->selector.subject != NULL ? SUBJECT_PATIENCE : PG_INT64_MAX};
	key_scan_open(&look->visit.walk.scan, queue);
}

int32
look_end(Look *look)
{
	Take *take = look->take;
	ListCell *cell;

	if (limits_have_key(&look->queue->def->limits))
		key_scan_close(&look->visit.walk.scan);
	if (take->writer != NULL)
		(void) writer_finish(take->writer);
	allowance_end(&look->allowance);
	CommandCounterIncrement();

	foreach(cell, look->marks)
		row_remove_mark(look->queue, lfirst(cell));
	list_free_deep(look->marks);
	PopActiveSnapshot();
	CommandCounterIncrement();

	take->next_due = Min(take->next_due, look->allowance.frees_at.time);
	take->rate_allows_at = look->allowance.frees_at.moment;
	take->expects_change |= look->allowance.saw_open;
	take->is_exhausted = look->taken < take->max_messages;
	return look->taken;
}

bool
look_wants_more(Look *look)
{
	return look->taken < look->take->max_messages && allowance_is_within_rate(&look->allowance);
}

static bool
counts_places(const Limits *limits, KeyHash key)
{
	return limits->concurrency > 0 || (limits->key_concurrency > 0 && key != KEY_HASH_NONE);
}

static bool
claim(Look *look, KeyHash key, TupleTableSlot *row, bool takes_place)
{
	Take *take = look->take;
	Queue *queue = look->queue;

	take->leaves_mark =
		!take->changes_rows && takes_place && counts_places(&queue->def->limits, key);
	if (take->leaves_mark && take->writer == NULL)
		take->writer = writer_begin(queue, WRITE_NEW_VERSIONS);

	queue->is_claiming = true;
	queue->claimed_key = key;

	bool is_claimed = take->claim(take, queue, row);

	queue->is_claiming = false;
	if (!is_claimed)
		return false;

	if (take->leaves_mark)
		look->marks = lappend(
			look->marks, memcpy(palloc(sizeof(ItemPointerData)), &take->mark, sizeof(take->mark)));
	allowance_spend(&look->allowance, takes_place);
	look->taken++;
	return true;
}

/* Takes the given row, or else the one that the visit finds. */
static bool
take_from_visit(Look *look, TupleTableSlot *row)
{
	Visit *visit = &look->visit;
	KeyHash key = visit->walk.notes.key;

	if (!visit->has_room || !visit_is_within_rate(visit))
		return false;
	if (!visit->holds_place && look->allowance.free_places == 0)
	{
		visit_decline(visit);
		return false;
	}

	if (row != NULL && !visit->is_ordered)
	{
		visit_decline(visit);
		if (claim(look, key, row, !visit->holds_place))
			return true;
		look->take->expects_change = true;
		return false;
	}

	row = visit_first_row(visit);
	while (row != NULL && !claim(look, key, row, !visit->holds_place))
		row = visit_next_row(visit);
	return row != NULL;
}

static LookResult
visit_key(Look *look, KeyHash key, TupleTableSlot *row, bool wait)
{
	Take *take = look->take;
	Visit *visit = &look->visit;

	if (!visit_begin(visit, key, wait))
		return LOOK_BUSY;

	bool has_taken = take_from_visit(look, row);

	if (has_taken)
		visit_note_taken(visit, take->leased_until);

	TimestampTz again = visit_end(visit);

	take->next_due = Min(take->next_due, again);
	return has_taken ? LOOK_TAKEN : LOOK_NOTHING;
}

/* A head that has been committed since the look began needs a new snapshot, and another visit. */
static LookResult
visit_until_current(Look *look, KeyHash key, TupleTableSlot *row, bool wait)
{
	LookResult result = visit_key(look, key, row, wait);

	if (result != LOOK_NOTHING || !look->visit.saw_newer || IsolationUsesXactSnapshot())
		return result;

	PushActiveSnapshot(GetTransactionSnapshot());
	result = visit_key(look, key, row, wait);
	PopActiveSnapshot();
	look->take->expects_change |= result == LOOK_NOTHING && look->visit.saw_newer;
	return result;
}

LookResult
look_at_key(Look *look, KeyHash key, bool wait)
{
	return visit_until_current(look, key, NULL, wait);
}

void
look_over_key(Look *look, KeyHash key)
{
	static const Selector any;
	Visit *visit = &look->visit;

	if (!visit_begin(visit, key, false))
		return;
	visit->filter = &any;
	if (visit->has_room && visit_first_row(visit) != NULL)
		visit_decline(visit);
	visit->filter = &look->take->selector;
	(void) visit_end(visit);
}

LookResult
look_at_row(Look *look, KeyHash key, TupleTableSlot *row)
{
	if (limits_have_key(&look->queue->def->limits))
		return visit_until_current(look, key, row, true);
	if (claim(look, key, row, true))
		return LOOK_TAKEN;
	look->take->expects_change = true;
	return LOOK_NOTHING;
}
