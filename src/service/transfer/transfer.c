/*
 * A transfer within one database. A batch and the cursor's move commit together, which is all that
 * it takes here for each message to arrive exactly once.
 */
#include "core/compat.h"

#include "utils/builtins.h"

#include "catalog/name.h"
#include "json/json.h"
#include "queue/send/capacity.h"
#include "queue/send/flush.h"
#include "service/common/reader.h"
#include "service/transfer/route.h"

/*
 * How often to look at a full target. A plain DELETE, or a producer's rollback, makes room without
 * a signal.
 */
#define RETRY_FULL_MS 1000

typedef struct Transfer
{
	Reader reader;
	const char *target;
	const char *target_is_full;
} Transfer;

static void
start(Service *service, Jsonb *options)
{
	Transfer *transfer = (Transfer *) service;

	reader_start(service, options);
	transfer->target = json_get_text(options, "target");
	transfer->target_is_full = psprintf("queue \"%s\" is full", transfer->target);
}

/*
 * Reserves room for one message, or else waits for room and returns false. It takes one place at a
 * time, since places reserved in vain would make other producers fail.
 */
static bool
reserve_place(Transfer *transfer, Queue *target)
{
	Service *service = &transfer->reader.service;

	if (capacity_reserve_up_to(target, 1) > 0)
		return true;
	if (service_wait_for(service, target, WAIT_ROOM) && capacity_reserve_up_to(target, 1) > 0)
		return true;
	service->obstacle = transfer->target_is_full;
	service_wake_in(service, RETRY_FULL_MS);
	return false;
}

/* It writes the messages before it returns, so that a rejected one fails within the batch. */
static void
send_batch(Transfer *transfer, Batch *batch, Queue *target)
{
	text *source_address = cstring_to_text(address_in_full(batch->source->def->name));
	char *target_address = address_in_full(target->def->name);
	Message message;

	while (batch_has_next(batch) && reserve_place(transfer, target))
	{
		TupleTableSlot *row = batch->row;

		batch_take(batch, &message);
		message_check_accepted(&message, target->def);
		route_arrive(target, target_address, &message,
					 route_leave(batch->source->def, source_address, row, &message));
	}
	flush_now();
}

static StepResult
step(Service *service)
{
	Transfer *transfer = (Transfer *) service;
	bool is_locked = false;
	Batch batch;

	if (!schedule_is_open(&transfer->reader.schedule, service))
		return STEP_IDLE;
	if (!batch_begin(&batch, &transfer->reader))
		return STEP_LOCKED;

	if (batch_has_next(&batch))
	{
		Queue *target =
			queue_open_unless_locked(queue_def_resolve(transfer->target), QUEUE_ENQUEUE);

		is_locked = target == NULL;
		if (target != NULL)
		{
			send_batch(transfer, &batch, target);
			queue_close(target);
		}
	}
	if (service->obstacle == NULL)
		service_stop_waiting(service, WAIT_ROOM);

	StepResult result = batch_end(&batch);

	if (result == STEP_IDLE && !is_locked && service->obstacle == NULL)
		schedule_note_drained(&transfer->reader.schedule, service);
	return is_locked ? STEP_LOCKED : result;
}

SERVICE_KIND(transfer_kind) = {
	.name = "transfer",
	.size = sizeof(Transfer),
	.start = start,
	.step = step,
	.recover = reader_recover,
};
