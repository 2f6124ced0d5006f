#include "core/compat.h"

#include "access/genam.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "common/pg_prng.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/elevate.h"
#include "queue/store/numbering.h"

/* Leaves room to count on, whatever a restore has put into the table. */
#define HIGHEST_FLOOR (PG_INT64_MAX / 2)

/* Counts dead and uncommitted rows too, such as those of a prepared transaction. */
static int64
highest_indexed_number(Relation table, Relation index)
{
	int64 highest = 0;
	bool isnull;
	IndexScanDesc scan = begin_index_scan(table, index, SnapshotAny, 0);

	scan->xs_want_itup = true;
	scan->ignore_killed_tuples = false;
	index_rescan(scan, NULL, 0, NULL, 0);
	if (index_getnext_tid(scan, BackwardScanDirection) != NULL)
		highest = DatumGetInt64(index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, &isnull));
	index_endscan(scan);
	return highest;
}

/*
 * Some numbers leave no trace in the table, because their rows were vacuumed away or lost in a
 * failover. The time in microseconds covers those, since no queue draws numbers that fast.
 */
int64
numbering_floor(const QueueDef *queue, Relation table, Relation index)
{
	int64 floor = GetCurrentTimestamp() + (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;
	int64 indexed = highest_indexed_number(table, index);
	int64 passed = queue->is_source ? catalog_highest_cursor(queue->relid) : 0;

	floor = Max(floor, Max(indexed, passed));
	if (floor > HIGHEST_FLOOR)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("queue \"%s\" has run out of message numbers", queue->name),
				errhint("Move its messages to a new queue."));
	return floor;
}

void
numbering_restart(QueueState *state, int64 floor)
{
	Assert(LWLockHeldByMeInMode(&state->lock, LW_EXCLUSIVE));
	state->next_number = Max(state->next_number, floor + 1);
	state->first_number = state->next_number;
	state->incarnation = pg_prng_uint64(&pg_global_prng_state);
	state->is_counting = true;
	if (pg_atomic_read_u64(&state->next_id) <= (uint64) floor)
		pg_atomic_write_u64(&state->next_id, floor + 1);
}

static void
add_open_run(QueueState *state, int64 first)
{
	if (state->open_run_count == state->open_runs_allocated)
	{
		int allocated = Max(16, state->open_runs_allocated * 2);
		dsa_pointer larger = dsa_allocate(shared_area(), sizeof(int64) * allocated);

		if (DsaPointerIsValid(state->open_runs))
		{
			memcpy(shared_address(larger), shared_address(state->open_runs),
				   sizeof(int64) * state->open_run_count);
			dsa_free(shared_area(), state->open_runs);
		}
		state->open_runs = larger;
		state->open_runs_allocated = allocated;
	}

	int64 *runs = shared_address(state->open_runs);
	Assert(state->open_run_count == 0 || runs[state->open_run_count - 1] < first);
	runs[state->open_run_count++] = first;
}

/* Keeps the open runs in ascending order, so that the first is the watermark. */
void
numbering_close_run(QueueState *state, int64 first)
{
	int64 *runs = shared_address(state->open_runs);

	Assert(LWLockHeldByMeInMode(&state->lock, LW_EXCLUSIVE));
	for (int i = 0; i < state->open_run_count; i++)
	{
		if (runs[i] != first)
			continue;
		memmove(&runs[i], &runs[i + 1], sizeof(int64) * (--state->open_run_count - i));
		return;
	}
	Assert(!"the run is open");
}

int64
numbering_reserve(QueueState *state, int64 count, int64 *open_run)
{
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	int64 first = state->next_number;

	Assert(state->is_counting && first > 0 && count > 0);

	/* One open run, the earliest, covers all later ones at this level of the transaction. */
	if (open_run != NULL && *open_run == 0)
	{
		add_open_run(state, first);
		*open_run = first;
	}
	state->next_number += count;
	LWLockRelease(&state->lock);
	return first;
}

int64
numbering_next(QueueState *state)
{
	LWLockAcquire(&state->lock, LW_SHARED);
	int64 next = state->next_number;

	LWLockRelease(&state->lock);
	return next;
}

Watermark
numbering_watermark(QueueState *state)
{
	LWLockAcquire(&state->lock, LW_SHARED);
	Watermark watermark = {
		.number = state->open_run_count > 0 ? *(int64 *) shared_address(state->open_runs)
											: state->next_number,
		.commit_lsn = state->commit_lsn,
		.first_number = state->first_number,
		.incarnation = state->incarnation,
	};

	Assert(watermark.number <= state->next_number);
	LWLockRelease(&state->lock);
	return watermark;
}
