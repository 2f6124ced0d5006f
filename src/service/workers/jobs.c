/* Settling, extending and giving back the leases that workers hold; see jobs.h. */
#include "core/compat.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/subtransaction.h"
#include "queue/send/flush.h"
#include "service/workers/jobs.h"

/* A connection's last request may be read after its end is known, and may still settle a job. */
#define ORPHAN_GRACE_MS 50

#define REASON_DISCONNECTED "worker disconnected"

/* The arguments of jobs_give_back, for its subtransaction. */
typedef struct Return
{
	Oid queue;
	const Receipt *receipts;
	int count;
	const Refusal *refusal;
} Return;

/*
 * The functions for leases reorder and overwrite the receipts that they are given, so they get a
 * copy.
 */
static Receipt *
copy_receipts(const Receipt *receipts, int count)
{
	return memcpy(palloc(sizeof(Receipt) * count), receipts, sizeof(Receipt) * count);
}

/*
 * Extends the leases that the worker still holds, and returns how many. One that has run out is not
 * revived, since the worker may have been given another job in its place.
 */
static int
extend(Turn *turn, Worker *worker, const PendingRequest *pending)
{
	const Request *request = &pending->request;
	TimestampTz until = GetCurrentTimestamp() + turn->lease_us;
	Receipt *held = palloc(sizeof(Receipt) * request->receipt_count);
	int count = 0;

	for (int i = 0; i < request->receipt_count; i++)
	{
		if (worker_job(worker, request->receipts[i]) != NULL)
			held[count++] = request->receipts[i];
	}

	int extended = lease_extend(pending->queue, copy_receipts(held, count), count, until);

	for (int i = 0; i < count; i++)
		worker_job(worker, held[i])->until = until;
	return extended;
}

/* Writes the dead letters at once, so that one that is rejected fails this subtransaction alone. */
static int
refuse(Queue *queue, Receipt *receipts, int count, const Refusal *refusal)
{
	int refused = lease_refuse(queue, receipts, count, refusal);

	flush_now();
	return refused;
}

/* Answers "done", "release" or "fail". */
static void
settle(Turn *turn, Worker *worker, PendingRequest *pending)
{
	const Request *request = &pending->request;
	int count = request->receipt_count;
	Receipt *receipts = copy_receipts(request->receipts, count);

	if (request->operation == OP_DONE)
	{
		int done = lease_acknowledge(pending->queue, receipts, count);

		responder_answer_number(pending, "done", done);
		turn->done += done;
		worker->status.done += done;
		worker->is_late &= done == 0;
	}
	else if (request->operation == OP_RELEASE)
		responder_answer_number(
			pending, "released",
			lease_release(pending->queue, receipts, count, GetCurrentTimestamp()));
	else
	{
		int failed = refuse(pending->queue, receipts, count,
							&(Refusal){.reason = request->reason, .retry = request->retry});

		responder_answer_number(pending, "failed", failed);
		worker->status.failed += failed;
	}
	worker_remove_jobs(worker, request->receipts, count);
}

void
jobs_answer(PendingRequest *pending, void *argument)
{
	Turn *turn = argument;
	Worker *worker = turn_worker(turn, pending);

	if (pending->request.operation == OP_EXTEND)
		responder_answer_number(pending, "extended", extend(turn, worker, pending));
	else
		settle(turn, worker, pending);
}

static void
give_back(void *argument)
{
	Return *unwanted = argument;
	Queue *queue = queue_open_table(unwanted->queue, QUEUE_REMOVE);

	(void) refuse(queue, copy_receipts(unwanted->receipts, unwanted->count), unwanted->count,
				  unwanted->refusal);
	queue_close(queue);
}

bool
jobs_give_back(Oid queue, const Receipt *receipts, int count, const Refusal *refusal)
{
	return subtransaction_try(give_back, &(Return){queue, receipts, count, refusal}) == NULL;
}

/* It also asks for a step when a lease runs out, since the worker then has room for another job. */
void
jobs_reassign_orphans(Turn *turn, Worker *worker, TimestampTz now)
{
	Responder *responder = turn->responder;
	Receipt *orphans = palloc(sizeof(Receipt) * worker->status.holding);
	int count = 0;
	ConnectionId connected = 0; /* the last that was found alive; most jobs share one */

	for (int i = 0; i < worker->status.holding; i++)
	{
		Job *job = &worker->jobs[i];

		service_wake_at(&responder->service, job->until);
		if (job->connection == 0 || job->connection == connected)
			continue;
		if (rep_is_connected(responder->socket, job->connection))
		{
			connected = job->connection;
			continue;
		}
		if (job->orphaned_at == 0)
			job->orphaned_at = clock_now();

		Alarm grace = alarm_at_moment(clock_after(job->orphaned_at, ORPHAN_GRACE_MS));

		if (!alarm_is_due(grace) || responder->has_more)
			service_wake_by(&responder->service, grace);
		else
		{
			orphans[count++] = job->receipt;
			job->connection = 0;
			job->orphaned_at = 0;
		}
	}
	if (count == 0)
		return;

	Refusal refusal = {
		.has_due = true, .due = now, .reason = cstring_to_text(REASON_DISCONNECTED), .retry = true};

	if (jobs_give_back(responder->service.queue, orphans, count, &refusal))
		worker_remove_jobs(worker, orphans, count);
}
