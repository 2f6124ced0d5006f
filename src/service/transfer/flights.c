/* Sending parcels to another database, and taking their answers; see flights.h. */
#include "core/compat.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/name.h"
#include "qtm/process.h"
#include "service/transfer/flights.h"
#include "service/transfer/route.h"

/* A QTM's transfers share this much memory, since each may have a parcel waiting to be sent. */
#define WAITING_BYTES ((Size) 24 * 1024 * 1024)

bool
flights_land(Flights *flights)
{
	Reader *reader = flights->reader;
	Answer answer;

	while (flights->count > 0)
	{
		Flight flight = flights->each[0];

		/* If the answer is an error, reader_recover looks for its cause among these rows. */
		reader->rows_taken = flight.rows;
		reader->last_taken_no = flight.last_no;
		reader->is_sending = flight.messages > 0;

		bool has_answer = remote_cursor_take_answer(flights->target, &answer);

		reader->is_sending = false;
		if (!has_answer)
			break;
		if (answer.outcome != OUTCOME_ACCEPTED)
		{
			throttle_note_refusal(&flights->throttle, answer.outcome,
								  answer.delivered - reader_progress(reader).delivered);
			return false;
		}

		memmove(flights->each, flights->each + 1, sizeof(Flight) * --flights->count);
		reader_advance(reader, flight.last_no, flight.messages);
		if (flight.drains == reader->schedule.as_of)
			schedule_note_drained(&reader->schedule, &reader->service);
		flights->has_landed = true;
		throttle_note_success(&flights->throttle, flight.rows);

		/* A crash may undo this move, since the sender then asks the target again. */
		process_commit_lazily();
	}
	return true;
}

/*
 * A transfer with no flight may always launch, so others on its connection cannot starve it. It
 * launches no further one while the target is short of room, while it looks for a message that the
 * target rejects, or while the connection has something left to send. So at most one parcel of each
 * transfer waits in memory.
 */
bool
flights_may_launch(const Flights *flights)
{
	if (flights->count == 0)
		return true;
	return flights->count < MAX_FLIGHTS && flights->throttle.window == 0 &&
		   flights->each[0].last_no > flights->reader->suspect_no &&
		   !remote_is_congested(flights->target->link);
}

static void
pack_parcel(Parcel *parcel, Batch *batch)
{
	text *address = cstring_to_text(address_in_full(batch->source->def->name));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue message", ALLOCSET_DEFAULT_SIZES);
	Message message;

	parcel_start_writing(parcel);
	while (batch_has_next(batch))
	{
		TupleTableSlot *row = batch->row;
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		batch_take(batch, &message);
		parcel_write(parcel, &message, route_leave(batch->source->def, address, row, &message));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

StepResult
flights_launch(Flights *flights, bool *is_outdated)
{
	Reader *reader = flights->reader;
	Parcel parcel = {0};
	Batch batch;

	*is_outdated = false;
	if (!batch_begin_after(&batch, reader, flights->sent.msg_no))
		return STEP_LOCKED;
	batch.byte_limit = Min(batch.byte_limit, WAITING_BYTES / remote_link_count());
	batch.row_limit = Min(batch.row_limit, throttle_row_limit(&flights->throttle));

	Watermark watermark = batch.scan.watermark;

	*is_outdated =
		watermark.incarnation != flights->incarnation || GetUserId() != flights->target->role;
	if (!*is_outdated)
		pack_parcel(&parcel, &batch);
	batch_close(&batch);

	if (*is_outdated || (reader->rows_taken == 0 && batch.is_full))
		return STEP_MORE;
	if (reader->rows_taken == 0)
	{
		if (flights->count == 0)
		{
			flights->throttle.obstacle = NULL;
			schedule_note_drained(&reader->schedule, &reader->service);
		}
		return STEP_IDLE;
	}

	RemoteCursor from = flights->sent;

	Assert(flights->count < MAX_FLIGHTS);
	process_secure_commits(watermark.commit_lsn);
	flights->sent.msg_no = reader->last_taken_no;
	remote_cursor_move(flights->target, &from, &flights->sent, &parcel);
	flights->each[flights->count++] =
		(Flight){reader->rows_taken, parcel.count, reader->last_taken_no,
				 batch.is_full ? DT_NOEND : reader->schedule.as_of};
	return batch.is_full ? STEP_MORE : STEP_IDLE;
}
