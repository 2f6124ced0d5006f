/*
 * The QTM's part in a subscription. It has the source trimmed once the cursor has moved. It also
 * moves the cursor past the messages that the filter leaves out, which no confirm() would reach.
 *
 * Busy consumers move the cursor thousands of times a second. So after a signal it goes by a timer
 * instead, until it finds that nothing has happened for a while.
 */
#include "core/compat.h"

#include "core/locks.h"
#include "qtm/process.h"
#include "service/common/reader.h"
#include "service/common/upkeep.h"

#define LOOK_AGAIN_MS 250

typedef struct Follower
{
	Reader reader;
	int64 last_seen; /* where the cursor was at the last step */
} Follower;

static StepResult
step(Service *service)
{
	Follower *follower = (Follower *) service;
	Reader *reader = &follower->reader;
	bool was_signalled = service->waiters[WAIT_CURSOR] != NULL;
	bool has_filter = reader->filter.subject != NULL || reader->filter.message_types != NIL;
	uint32 key = lock_key_of_service(&service->id);
	RoleSwitch saved;
	Queue *queue = service_open_queue(service, &saved);

	if (queue == NULL)
		return STEP_LOCKED;
	(void) service_wait_for(service, queue, WAIT_CURSOR);
	queue_close(queue);
	role_restore(saved);

	/* The end of a prepared transaction sends no signal, so it is watched until it lets go. */
	bool is_free = lock_try(LOCK_MOVER, key, ExclusiveLock);
	int64 position = reader_progress(reader).msg_no;
	Batch batch;

	if (!batch_begin_after(&batch, reader, position))
		return STEP_LOCKED;

	bool has_backlog = batch_has_next(&batch) || batch.is_full;
	bool has_more = is_free && batch.is_full;

	batch_close(&batch);
	if (is_free && reader->rows_taken > 0)
	{
		position = reader->last_taken_no;
		reader_advance(reader, position, 0);
		process_commit_lazily();
	}

	bool has_moved = position != follower->last_seen;

	follower->last_seen = position;
	if (has_moved)
		upkeep_request(service->queue);
	if (has_moved && has_backlog)
		upkeep_note_backlog(service->queue);

	bool is_busy = was_signalled || has_moved || !is_free;

	if (is_busy || !has_filter || has_backlog)
		service_stop_waiting(service, WAIT_WATERMARK);
	if (is_busy)
	{
		service_stop_waiting(service, WAIT_CURSOR);
		service_wake_in(service, LOOK_AGAIN_MS);
	}
	return has_more ? STEP_MORE : STEP_IDLE;
}

SERVICE_KIND(subscription_kind) = {
	.name = "subscription",
	.size = sizeof(Follower),
	.start = reader_start,
	.step = step,
};
