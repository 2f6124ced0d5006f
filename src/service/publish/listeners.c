#include "core/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "core/sql.h"
#include "queue/log/source.h"
#include "service/publish/listeners.h"
#include "service/common/kinds.h"

#define ROWS_PER_STEP 20000
#define SMALLEST_SHARE 100

/* Lets messages that fall overdue one after another fail in one step. */
#define FAILURE_DELAY_MS 100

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
read_failures(Audience *audience)
{
	static SqlStatement ahead = {
		"SELECT first_no, last_no, listener = service FROM dbqueue._failure"
		" WHERE service = $1 AND last_no > $2",
		{UUIDOID, INT8OID}};
	SqlResult rows = sql_run(&ahead, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&audience->service->id)),
												   SQL_VALUE(Int64GetDatum(audience->cursor))));

	for (int i = 0; i < rows.count; i++)
	{
		Failure *failure = new_failure(integer_at(&rows, i, 0), integer_at(&rows, i, 1));

		audience->earlier_failures = lappend(audience->earlier_failures, failure);
		if (DatumGetBool(sql_value(&rows, i, 2).value))
			audience->skipped = lappend(audience->skipped, failure);
	}
}

void
audience_read(Audience *audience, Service *service, const Filter *filter)
{
	static SqlStatement newest = {
		"SELECT msg_no FROM dbqueue._progress WHERE cursor = $1 ORDER BY at DESC LIMIT 1",
		{UUIDOID}};
	static SqlStatement listeners = {
		"SELECT id, name, secret_hash, passed, coalesce(sent, -1), failed"
		" FROM dbqueue._listener_places WHERE service = $1",
		{UUIDOID}};
	const NullableDatum *id = SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&service->id)));
	SqlResult progress = sql_run(&newest, id);
	SqlResult rows = sql_run(&listeners, id);
	int64 cursor = progress.count > 0 ? integer_at(&progress, 0, 0) : 0;

	*audience = (Audience){.service = service,
						   .filter = filter,
						   .stored_cursor = cursor,
						   .cursor = cursor,
						   .count = rows.count,
						   .listeners = palloc(sizeof(Listener) * rows.count),
						   .nobody.place.passed = cursor};
	for (int i = 0; i < rows.count; i++)
	{
		Place place = {integer_at(&rows, i, 3), integer_at(&rows, i, 4), integer_at(&rows, i, 5)};

		audience->listeners[i] =
			(Listener){.id = *DatumGetUUIDP(sql_value(&rows, i, 0).value),
					   .name = sql_text(&rows, i, 1),
					   .secret_hash = DatumGetByteaPP(sql_value(&rows, i, 2).value),
					   .stored = place,
					   .place = place};
	}
	read_failures(audience);
}

Listener *
audience_find(Audience *audience, const char *name)
{
	for (int i = 0; i < audience->count; i++)
	{
		if (strcmp(audience->listeners[i].name, name) == 0)
			return &audience->listeners[i];
	}
	return NULL;
}

bool
audience_is_to_get(const Audience *audience, TupleTableSlot *row)
{
	ListCell *cell;

	foreach(cell, audience->skipped)
	{
		if (((Failure *) lfirst(cell))->first == source_row_number(row))
			return false;
	}
	return filter_passes(audience->filter, row);
}

int
audience_share_of_rows(int sharers)
{
	return Max(ROWS_PER_STEP / Max(sharers, 1), SMALLEST_SHARE);
}

static bool
is_overdue(Audience *audience, TupleTableSlot *row, int64 time_limit_us, TimestampTz now)
{
	bool isnull;
	TimestampTz enqueued = DatumGetTimestampTz(slot_getattr(row, MSG_TIME + 1, &isnull));

	if (time_limit_us == 0 || enqueued >= END_TIMESTAMP - time_limit_us)
		return false;
	if (enqueued + time_limit_us <= now)
		return true;
	service_wake_at(audience->service,
					TimestampTzPlusMilliseconds(enqueued + time_limit_us, FAILURE_DELAY_MS));
	return false;
}

/* True if it stopped for want of time. */
static bool
move_listener_on(Audience *audience, Listener *listener, Queue *source, int64 time_limit_us)
{
	SourceScan scan = source_begin_scan(source, listener->place.passed);
	TimestampTz now = GetCurrentTimestamp();
	TupleTableSlot *row;
	int share = audience_share_of_rows(audience->count);
	int rows = 0;

	source_bound(&scan);
	for (; rows < share && (row = source_next(&scan)) != NULL; rows++)
	{
		int64 number = source_row_number(row);

		if (audience_is_to_get(audience, row))
		{
			if (!is_overdue(audience, row, time_limit_us, now))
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

/* Counts the messages that become complete on the way. True if it stopped for want of time. */
static bool
move_cursor(Audience *audience, Queue *source, int64 goal, List *failures)
{
	SourceScan scan = source_begin_scan(source, audience->cursor);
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

		audience->delivered += !has_failed && filter_passes(audience->filter, row);
		audience->cursor = number;
	}

	bool has_more = rows == ROWS_PER_STEP || source_has_stopped(&scan);

	source_end_scan(&scan);
	if (!has_more)
		audience->cursor = goal;
	return has_more;
}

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
audience_may_pass_over(const Audience *audience, int64 time_limit_us)
{
	return time_limit_us != 0 || audience->filter->subject != NULL ||
		   audience->filter->message_types != NIL || audience->skipped != NIL;
}

bool
audience_move_on(Audience *audience, Queue *source, int64 time_limit_us)
{
	bool must_look = audience_may_pass_over(audience, time_limit_us);
	List *failures = audience->earlier_failures;
	int64 slowest = PG_INT64_MAX;
	bool has_more = false;

	for (int i = 0; i < Max(audience->count, 1); i++)
	{
		Listener *listener = audience->count > 0 ? &audience->listeners[i] : &audience->nobody;

		CHECK_FOR_INTERRUPTS();
		if (must_look)
			has_more |= move_listener_on(audience, listener, source, time_limit_us);
		if (listener->first_failed != 0)
			failures =
				lappend(failures, new_failure(listener->first_failed, listener->last_failed));
		if (listener->first_failed != 0 && audience->oldest_no == 0)
			audience->oldest_no = oldest_number(source);
		slowest = Min(slowest, listener->place.passed);
	}
	if (slowest > audience->cursor)
		has_more |= move_cursor(audience, source, slowest, failures);
	return has_more;
}

static void
write_failure(const Audience *audience, const Listener *listener)
{
	static SqlStatement note = {"SELECT dbqueue._note_failure($1, $2, $3, $4, $5)",
								{UUIDOID, UUIDOID, INT8OID, INT8OID, INT8OID}};

	if (listener->first_failed == 0)
		return;
	(void) sql_run(&note, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&audience->service->id)),
										SQL_VALUE(UUIDPGetDatum(&listener->id)),
										SQL_VALUE(Int64GetDatum(listener->first_failed)),
										SQL_VALUE(Int64GetDatum(listener->last_failed)),
										SQL_VALUE(Int64GetDatum(audience->oldest_no))));
}

void
audience_write(Audience *audience)
{
	static SqlStatement move = {"SELECT dbqueue._move_listener($1, $2, nullif($3, -1), $4)",
								{UUIDOID, INT8OID, INT8OID, INT8OID}};
	static SqlStatement advance = {"SELECT dbqueue._advance($1, $2, $3)",
								   {UUIDOID, INT8OID, INT8OID}};

	Assert(!InSecurityRestrictedOperation() && audience->cursor >= audience->stored_cursor);
	write_failure(audience, &audience->nobody);
	for (int i = 0; i < audience->count; i++)
	{
		Listener *listener = &audience->listeners[i];

		write_failure(audience, listener);
		if (memcmp(&listener->place, &listener->stored, sizeof(Place)) != 0)
			(void) sql_run(&move, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&listener->id)),
												SQL_VALUE(Int64GetDatum(listener->place.passed)),
												SQL_VALUE(Int64GetDatum(listener->place.sent)),
												SQL_VALUE(Int64GetDatum(listener->place.failed))));
	}
	if (audience->cursor == audience->stored_cursor)
		return;
	(void) sql_run(&advance, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&audience->service->id)),
										   SQL_VALUE(Int64GetDatum(audience->cursor)),
										   SQL_VALUE(Int64GetDatum(audience->delivered))));
	upkeep_request(audience->service->queue);
}
