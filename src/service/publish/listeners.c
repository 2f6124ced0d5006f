/* Reading, moving and storing the places of a certified publisher's listeners; see listeners.h. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "core/sql.h"
#include "queue/log/source.h"
#include "service/common/progress.h"
#include "service/common/upkeep.h"
#include "service/publish/listeners.h"

#define ROWS_PER_STEP 20000
#define SMALLEST_SHARE 100

/* Lets messages that fall overdue one after another fail in one step. */
#define FAILURE_DELAY_MS 100

/* A range of numbers that have failed for some listener. */
typedef struct Failure
{
	int64 first;
	int64 last;
} Failure;

static int64
integer_at(const SqlResult *result, int row, int column)
{
	return DatumGetInt64(sql_value(result, row, column).value);
}

static Failure *
new_failure(int64 first, int64 last)
{
	Failure *failure = palloc(sizeof(Failure));

	*failure = (Failure){first, last};
	return failure;
}

static void
read_failures(Listeners *listeners)
{
	static SqlStatement ahead = {
		"SELECT first_no, last_no, listener = service FROM dbqueue._failure"
		" WHERE service = $1 AND last_no > $2",
		{UUIDOID, INT8OID}};
	SqlResult rows =
		sql_run(&ahead, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&listeners->service->id)),
									  SQL_VALUE(Int64GetDatum(listeners->cursor))));

	for (int i = 0; i < rows.count; i++)
	{
		Failure *failure = new_failure(integer_at(&rows, i, 0), integer_at(&rows, i, 1));

		listeners->earlier_failures = lappend(listeners->earlier_failures, failure);
		if (DatumGetBool(sql_value(&rows, i, 2).value))
			listeners->skipped = lappend(listeners->skipped, failure);
	}
}

void
listeners_read(Listeners *listeners, Service *service, const Filter *filter)
{
	static SqlStatement newest = {
		"SELECT msg_no FROM dbqueue._progress WHERE cursor = $1 ORDER BY at DESC LIMIT 1",
		{UUIDOID}};
	static SqlStatement places = {"SELECT id, name, secret_hash, passed, coalesce(sent, -1), failed"
								  " FROM dbqueue._listener_places WHERE service = $1",
								  {UUIDOID}};
	const NullableDatum *id = SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&service->id)));
	SqlResult progress = sql_run(&newest, id);
	SqlResult rows = sql_run(&places, id);
	int64 cursor = progress.count > 0 ? integer_at(&progress, 0, 0) : 0;

	*listeners = (Listeners){.service = service,
							 .filter = filter,
							 .stored_cursor = cursor,
							 .cursor = cursor,
							 .count = rows.count,
							 .each = palloc(sizeof(Listener) * rows.count),
							 .nobody.place.passed = cursor};
	for (int i = 0; i < rows.count; i++)
	{
		Place place = {integer_at(&rows, i, 3), integer_at(&rows, i, 4), integer_at(&rows, i, 5)};

		listeners->each[i] =
			(Listener){.id = *DatumGetUUIDP(sql_value(&rows, i, 0).value),
					   .name = sql_text(&rows, i, 1),
					   .secret_hash = DatumGetByteaPP(sql_value(&rows, i, 2).value),
					   .stored = place,
					   .place = place};
	}
	read_failures(listeners);
}

Listener *
listeners_find(Listeners *listeners, const char *name)
{
	for (int i = 0; i < listeners->count; i++)
	{
		if (strcmp(listeners->each[i].name, name) == 0)
			return &listeners->each[i];
	}
	return NULL;
}

bool
listeners_are_to_get(const Listeners *listeners, TupleTableSlot *row)
{
	ListCell *cell;

	foreach(cell, listeners->skipped)
	{
		if (((Failure *) lfirst(cell))->first == source_row_number(row))
			return false;
	}
	return filter_passes(listeners->filter, row);
}

int
listeners_share_of_rows(int sharers)
{
	return Max(ROWS_PER_STEP / Max(sharers, 1), SMALLEST_SHARE);
}

/* If the message is not overdue yet, this asks for a step when it will be. */
static bool
is_overdue(Listeners *listeners, TupleTableSlot *row, int64 time_limit_us, TimestampTz now)
{
	bool isnull;
	TimestampTz enqueued = DatumGetTimestampTz(slot_getattr(row, MSG_TIME + 1, &isnull));

	if (time_limit_us == 0 || enqueued >= END_TIMESTAMP - time_limit_us)
		return false;
	if (enqueued + time_limit_us <= now)
		return true;
	service_wake_at(listeners->service,
					TimestampTzPlusMilliseconds(enqueued + time_limit_us, FAILURE_DELAY_MS));
	return false;
}

/*
 * Stops at the first message that the listener can still confirm. Returns true if it used up its
 * share of rows before that.
 */
static bool
move_listener_on(Listeners *listeners, Listener *listener, Queue *source, int64 time_limit_us)
{
	SourceScan scan = source_begin_scan(source, listener->place.passed);
	TimestampTz now = GetCurrentTimestamp();
	TupleTableSlot *row;
	int share = listeners_share_of_rows(listeners->count);
	int rows = 0;

	source_bound(&scan);
	for (; rows < share && (row = source_next(&scan)) != NULL; rows++)
	{
		int64 number = source_row_number(row);

		if (listeners_are_to_get(listeners, row))
		{
			if (!is_overdue(listeners, row, time_limit_us, now))
				break;
			listener->place.failed++;
			listener->last_failed = number;
			if (listener->first_failed == 0)
				listener->first_failed = number;
		}
		listener->place.passed = number;
	}

	bool has_more = rows == share || source_has_stopped(&scan);

	source_end_scan(&scan);
	return has_more;
}

static int
compare_failures(const ListCell *a, const ListCell *b)
{
	int64 first = ((const Failure *) lfirst(a))->first;
	int64 second = ((const Failure *) lfirst(b))->first;

	return (first > second) - (first < second);
}

/*
 * Moves the publisher's cursor towards `goal`, and counts the messages on the way that failed for
 * nobody. Returns true if one step was not enough.
 */
static bool
move_cursor(Listeners *listeners, Queue *source, int64 goal, List *failures)
{
	SourceScan scan = source_begin_scan(source, listeners->cursor);
	TupleTableSlot *row;
	int next_failure = 0;
	int rows = 0;

	list_sort(failures, compare_failures);
	source_bound(&scan);
	for (; rows < ROWS_PER_STEP && (row = source_next(&scan)) != NULL; rows++)
	{
		int64 number = source_row_number(row);

		if (number > goal)
			break;
		while (next_failure < list_length(failures) &&
			   ((Failure *) list_nth(failures, next_failure))->last < number)
			next_failure++;

		bool has_failed = next_failure < list_length(failures) &&
						  ((Failure *) list_nth(failures, next_failure))->first <= number;

		listeners->delivered += !has_failed && filter_passes(listeners->filter, row);
		listeners->cursor = number;
	}

	bool has_more = rows == ROWS_PER_STEP || source_has_stopped(&scan);

	source_end_scan(&scan);
	if (!has_more)
		listeners->cursor = goal;
	return has_more;
}

/* The number of the first message that the source still has, or 0. */
static int64
oldest_number(Queue *source)
{
	SourceScan scan = source_begin_scan(source, 0);
	TupleTableSlot *row = source_next(&scan);
	int64 number = row != NULL ? source_row_number(row) : 0;

	source_end_scan(&scan);
	return number;
}

bool
listeners_may_pass_over(const Listeners *listeners, int64 time_limit_us)
{
	return time_limit_us != 0 || listeners->filter->subject != NULL ||
		   listeners->filter->message_types != NIL || listeners->skipped != NIL;
}

bool
listeners_move_on(Listeners *listeners, Queue *source, int64 time_limit_us)
{
	bool must_look = listeners_may_pass_over(listeners, time_limit_us);
	List *failures = listeners->earlier_failures;
	int64 slowest = PG_INT64_MAX;
	bool has_more = false;

	for (int i = 0; i < Max(listeners->count, 1); i++)
	{
		Listener *listener = listeners->count > 0 ? &listeners->each[i] : &listeners->nobody;

		CHECK_FOR_INTERRUPTS();
		if (must_look)
			has_more |= move_listener_on(listeners, listener, source, time_limit_us);
		if (listener->first_failed != 0)
			failures =
				lappend(failures, new_failure(listener->first_failed, listener->last_failed));
		if (listener->first_failed != 0 && listeners->oldest_no == 0)
			listeners->oldest_no = oldest_number(source);
		slowest = Min(slowest, listener->place.passed);
	}
	if (slowest > listeners->cursor)
		has_more |= move_cursor(listeners, source, slowest, failures);
	return has_more;
}

static void
write_failure(const Listeners *listeners, const Listener *listener)
{
	static SqlStatement note = {"SELECT dbqueue._note_failure($1, $2, $3, $4, $5)",
								{UUIDOID, UUIDOID, INT8OID, INT8OID, INT8OID}};

	if (listener->first_failed == 0)
		return;
	(void) sql_run(&note, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&listeners->service->id)),
										SQL_VALUE(UUIDPGetDatum(&listener->id)),
										SQL_VALUE(Int64GetDatum(listener->first_failed)),
										SQL_VALUE(Int64GetDatum(listener->last_failed)),
										SQL_VALUE(Int64GetDatum(listeners->oldest_no))));
}

void
listeners_write(Listeners *listeners)
{
	static SqlStatement move = {"SELECT dbqueue._move_listener($1, $2, nullif($3, -1), $4)",
								{UUIDOID, INT8OID, INT8OID, INT8OID}};

	Assert(!InSecurityRestrictedOperation() && listeners->cursor >= listeners->stored_cursor);
	write_failure(listeners, &listeners->nobody);
	for (int i = 0; i < listeners->count; i++)
	{
		Listener *listener = &listeners->each[i];

		write_failure(listeners, listener);
		if (memcmp(&listener->place, &listener->stored, sizeof(Place)) != 0)
			(void) sql_run(&move, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&listener->id)),
												SQL_VALUE(Int64GetDatum(listener->place.passed)),
												SQL_VALUE(Int64GetDatum(listener->place.sent)),
												SQL_VALUE(Int64GetDatum(listener->place.failed))));
	}
	if (listeners->cursor == listeners->stored_cursor)
		return;
	(void) progress_advance(&listeners->service->id, listeners->cursor, listeners->delivered);
	upkeep_request(listeners->service->queue);
}
