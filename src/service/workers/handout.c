/* Leasing messages for the pending "take" requests of a worker group; see handout.h. */
#include "core/compat.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "message/message_row.h"
#include "service/workers/handout.h"
#include "service/workers/jobs.h"

/* A message that was leased, but cannot be written into a reply. */
typedef struct Unsendable
{
	Receipt receipt;
	Refusal refusal;
} Unsendable;

/* The messages that one request gets. */
typedef struct Handout
{
	PendingRequest *pending;
	text *holder;
	int64 lease_us;
	Job *jobs;
	int job_count;
	List *unsendable;
} Handout;

/* A Take's callback: leases the row's message, and adds it to the answer. */
static bool
claim(Take *take, Queue *queue, TupleTableSlot *row)
{
	Handout *handout = take->argument;
	Job job = {.until = take->now + handout->lease_us, .connection = handout->pending->connection};
	Message message;

	if (!lease_grant(take, queue, row, job.until, handout->holder, &job.receipt))
		return false;
	message_from_row(&message, queue->def, row);
	message_set(&message, MSG_DUE, TimestampTzGetDatum(job.until), false);
	message_set(&message, MSG_ATTEMPTS,
				Int32GetDatum(DatumGetInt32(message.values[MSG_ATTEMPTS]) + 1), false);

	ErrorData *error =
		responder_add_message(handout->pending, &message, receipt_format(job.receipt));

	if (error == NULL)
		handout->jobs[handout->job_count++] = job;
	else
	{
		Unsendable *failure = palloc(sizeof(Unsendable));

		*failure =
			(Unsendable){job.receipt, {.reason = cstring_to_text(error->message), .retry = true}};
		handout->unsendable = lappend(handout->unsendable, failure);
	}

	/* An unsendable message ends the take too: it has used memory, though the answer is short. */
	if (error != NULL || handout->pending->answer.len >= FULL_REPLY_BYTES)
		take->max_messages = 0;
	return true;
}

/* A RequestCallback: answers one "take" with as many messages as the worker has room for. */
static void
hand_out(PendingRequest *pending, void *argument)
{
	Turn *turn = argument;
	Worker *worker = turn_worker(turn, pending);
	int room = Min(pending->request.tasks, worker->status.tasks) - worker->status.holding;
	ListCell *cell;

	if (room <= 0)
		return;

	Handout handout = {.pending = pending,
					   .holder = workers_holder(turn->workers, worker),
					   .lease_us = turn->lease_us,
					   .jobs = palloc(sizeof(Job) * room)};
	Take take = {.max_messages = room, .claim = claim, .argument = &handout, .changes_rows = true};

	int taken = take_in_steps(&take, pending->queue, turn->resume);

	turn->has_looked_enough = taken == 0;
	if (taken == 0)
		service_wake_by(&turn->responder->service, take_look_again(&take));
	foreach(cell, handout.unsendable)
	{
		const Unsendable *failure = lfirst(cell);

		(void) jobs_give_back(pending->queue->def->relid, &failure->receipt, 1, &failure->refusal);
		turn->responder->has_more = true;
	}
	if (handout.job_count == 0)
		return;
	responder_answer_messages(pending);
	service_wake_at(&turn->responder->service, handout.jobs[0].until);
	for (int i = 0; i < handout.job_count; i++)
		worker_add_job(worker, handout.jobs[i]);
}

/* A pending "take", with what decides its place in the order. */
typedef struct Applicant
{
	PendingRequest *pending;
	bool is_late;
	int arrival;
} Applicant;

/* A late worker comes last, so that what it let run out goes to another if there is one. */
static int
compare_applicants(const void *a, const void *b)
{
	const Applicant *first = a;
	const Applicant *second = b;

	if (first->is_late != second->is_late)
		return first->is_late ? 1 : -1;
	if (first->pending->request.weight != second->pending->request.weight)
		return first->pending->request.weight > second->pending->request.weight ? -1 : 1;
	return first->arrival - second->arrival;
}

void
handout_serve_takes(Turn *turn)
{
	Responder *responder = turn->responder;
	Applicant *applicants = palloc(sizeof(Applicant) * list_length(responder->requests));
	int count = 0;
	ListCell *cell;

	foreach(cell, responder->requests)
	{
		PendingRequest *pending = lfirst(cell);
		Worker *worker = workers_find(turn->workers, NameStr(pending->request.client));

		if (pending->request.operation != OP_TAKE || pending->is_answered)
			continue;

		/* A REQ socket that repeats a request no longer waits for the first one's reply. */
		for (int i = 0; pending->is_new && i < count; i++)
		{
			PendingRequest *earlier = applicants[i].pending;

			if (earlier->connection == pending->connection && !earlier->is_answered &&
				strcmp(NameStr(earlier->request.client), NameStr(pending->request.client)) == 0)
				responder_answer_messages(earlier);
		}
		applicants[count] = (Applicant){pending, worker != NULL && worker->is_late, count};
		count++;
	}

	if (count > 0)
		(void) service_wait_for(&responder->service, turn->queue, WAIT_SOME_MESSAGE);
	else
		service_stop_waiting(&responder->service, WAIT_SOME_MESSAGE);
	qsort(applicants, count, sizeof(Applicant), compare_applicants);
	for (int i = 0; i < count && !turn->has_looked_enough; i++)
		responder_try(responder, applicants[i].pending, hand_out, turn);

	/* If no request went on with the search in this step, its resume keys are out of date. */
	turn->resume->is_set &= turn->has_looked_enough;
	for (int i = 0; i < count; i++)
		applicants[i].pending->is_searching = turn->resume->is_set;
}
