/*
 * A worker group's scheduler. It leases the messages of a target queue to outside workers.
 *
 * A call changes the crew only once nothing more can fail in it. If a whole step fails, the crew is
 * read from the queue again.
 */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/settings.h"
#include "core/sql.h"
#include "core/subtransaction.h"
#include "json/json.h"
#include "message/message_row.h"
#include "qtm/process.h"
#include "qtm/statistics.h"
#include "queue/send/flush.h"
#include "queue/take/lease.h"
#include "service/common/responder.h"
#include "service/workers/workers.h"

#define ELECTION_MS 200

/* A connection's last request may be read after its end is known. */
#define ORPHAN_GRACE_MS 50

#define REASON_DISCONNECTED "worker disconnected"

typedef struct WorkerGroup
{
	Responder responder;
	const char *url;
	int64 complete_time_us;
	bytea *secret_hash; /* or NULL */
	bool has_rivals;
	Workers *workers; /* NULL until it is read */
	ResumeKeys resume;
} WorkerGroup;

typedef struct Turn
{
	WorkerGroup *group;
	Queue *queue;
	bool has_looked_enough;
	int64 done;
} Turn;

/* One take's messages. */
typedef struct Handout
{
	PendingRequest *pending;
	text *holder;
	int64 lease_us;
	Job *jobs;
	int job_count;
	List *unsendable;
} Handout;

typedef struct Return
{
	Oid queue;
	Receipt *receipts;
	int count;
	Refusal refusal;
} Return;

static void
stop_serving(WorkerGroup *group)
{
	responder_stop(&group->responder.service);
	service_stop_waiting(&group->responder.service, WAIT_SOME_MESSAGE);
	workers_free(group->workers);
	group->workers = NULL;
}

static void
stop(Service *service)
{
	stop_serving((WorkerGroup *) service);
	election_withdraw(service);
}

static void
start(Service *service, Jsonb *options)
{
	static SqlStatement definition = {
		"SELECT c.weight, (SELECT count(*) > 1 FROM dbqueue._schedulers o WHERE o.id = $1)"
		" OR (SELECT tokens > 1 FROM dbqueue._all_qtms WHERE name = $2),"
		" (SELECT secret_hash FROM dbqueue._group_secret WHERE service = $1)"
		" FROM dbqueue._schedulers c WHERE c.id = $1 AND c.qtm = $2",
		{UUIDOID, TEXTOID}};
	WorkerGroup *group = (WorkerGroup *) service;
	SqlResult row = sql_run(
		&definition, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&service->id)),
								   SQL_VALUE(CStringGetTextDatum(NameStr(my_process->key.qtm)))));
	NullableDatum secret_hash = sql_value(&row, 0, 2);

	group->url = json_get_text(options, "url");
	group->complete_time_us = json_get_duration(options, "complete_time");
	group->has_rivals = DatumGetBool(sql_value(&row, 0, 1).value);
	group->secret_hash = secret_hash.isnull ? NULL : DatumGetByteaPP(secret_hash.value);
	if (service->is_paused)
		stop(service);
	else
		election_stand(service, DatumGetInt32(sql_value(&row, 0, 0).value));
}

static void
authenticate(PendingRequest *pending, void *argument)
{
	request_authenticate(&pending->request, ((WorkerGroup *) argument)->secret_hash);
}

static Worker *
worker_of(WorkerGroup *group, const PendingRequest *pending)
{
	return workers_find_or_add(group->workers, NameStr(pending->request.client),
							   group->responder.socket);
}

/* What a worker took from an earlier scheduler now depends on this connection. */
static void
greet(PendingRequest *pending, void *argument)
{
	WorkerGroup *group = ((Turn *) argument)->group;
	Worker *worker = worker_of(group, pending);

	if (pending->request.operation == OP_TAKE ||
		!rep_is_connected(group->responder.socket, worker->connection))
		worker->connection = pending->connection;
	worker->status.seen_at = GetCurrentTimestamp();
	worker->heard_at = clock_now();
	if (pending->request.operation != OP_TAKE)
		return;
	worker->status.tasks = pending->request.tasks;
	worker->status.weight = pending->request.weight;
	for (int i = 0; i < worker->status.holding; i++)
	{
		if (worker->jobs[i].connection == 0)
			worker->jobs[i].connection = pending->connection;
	}
}

/* The functions for leases reorder and overwrite what they are given. */
static Receipt *
copy_receipts(const Receipt *receipts, int count)
{
	return memcpy(palloc(sizeof(Receipt) * count), receipts, sizeof(Receipt) * count);
}

/* A lease that has run out is not revived, since the worker may have filled its place. */
static int
extend(Turn *turn, Worker *worker, const PendingRequest *pending)
{
	const Request *request = &pending->request;
	TimestampTz until = GetCurrentTimestamp() + turn->group->complete_time_us;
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

static void
settle(PendingRequest *pending, void *argument)
{
	Turn *turn = argument;
	const Request *request = &pending->request;
	Worker *worker = worker_of(turn->group, pending);
	int count = request->receipt_count;
	Receipt *receipts = copy_receipts(request->receipts, count);

	if (request->operation == OP_EXTEND)
	{
		responder_answer_number(pending, "extended", extend(turn, worker, pending));
		return;
	}
	if (request->operation == OP_DONE)
	{
		int done = lease_acknowledge(pending->queue, receipts, count);

		responder_answer_number(pending, "done", done);
		turn->done += done;
		worker->status.done += done;
		worker->is_late &= done == 0;
	}
	else
	{
		int failed = refuse(pending->queue, receipts, count,
							&(Refusal){.reason = request->reason, .retry = request->retry});

		responder_answer_number(pending, "failed", failed);
		worker->status.failed += failed;
	}
	worker_remove_jobs(worker, request->receipts, count);
}

static void
give_back(void *argument)
{
	Return *unwanted = argument;
	Queue *queue = queue_open_table(unwanted->queue, QUEUE_REMOVE);

	(void) refuse(queue, copy_receipts(unwanted->receipts, unwanted->count), unwanted->count,
				  &unwanted->refusal);
	queue_close(queue);
}

/* If they cannot be given back, as with a full dead-letter queue, their leases just run out. */
static void
reassign_orphans(Turn *turn, Worker *worker, TimestampTz now)
{
	Responder *responder = &turn->group->responder;
	Return orphans = {.queue = responder->service.queue,
					  .receipts = palloc(sizeof(Receipt) * worker->status.holding)};
	ConnectionId connected = 0;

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
			orphans.receipts[orphans.count++] = job->receipt;
			job->connection = 0;
			job->orphaned_at = 0;
		}
	}
	if (orphans.count == 0)
		return;
	orphans.refusal = (Refusal){
		.has_due = true, .due = now, .reason = cstring_to_text(REASON_DISCONNECTED), .retry = true};
	if (subtransaction_try(give_back, &orphans) == NULL)
		worker_remove_jobs(worker, orphans.receipts, orphans.count);
}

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
		Return *failure = palloc(sizeof(Return));

		*failure = (Return){queue->def->relid,
							copy_receipts(&job.receipt, 1),
							1,
							{.reason = cstring_to_text(error->message), .retry = true}};
		handout->unsendable = lappend(handout->unsendable, failure);
	}

	/* What cannot be sent takes memory too, though it adds nothing to the answer. */
	if (error != NULL || handout->pending->answer.len >= FULL_REPLY_BYTES)
		take->max_messages = 0;
	return true;
}

static void
hand_out(PendingRequest *pending, void *argument)
{
	Turn *turn = argument;
	WorkerGroup *group = turn->group;
	Worker *worker = worker_of(group, pending);
	int room = Min(pending->request.tasks, worker->status.tasks) - worker->status.holding;
	ListCell *cell;

	if (room <= 0)
		return;

	Handout handout = {.pending = pending,
					   .holder = workers_holder(group->workers, worker),
					   .lease_us = group->complete_time_us,
					   .jobs = palloc(sizeof(Job) * room)};
	Take take = {.max_messages = room, .claim = claim, .argument = &handout, .changes_rows = true};

	int taken = take_in_steps(&take, pending->queue, &group->resume);

	turn->has_looked_enough = taken == 0;
	if (taken == 0)
		service_wake_by(&group->responder.service, take_look_again(&take));
	foreach(cell, handout.unsendable)
	{
		(void) subtransaction_try(give_back, lfirst(cell));
		group->responder.has_more = true;
	}
	if (handout.job_count == 0)
		return;
	responder_answer_messages(pending);
	service_wake_at(&group->responder.service, handout.jobs[0].until);
	for (int i = 0; i < handout.job_count; i++)
		worker_add_job(worker, handout.jobs[i]);
}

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

static void
serve_takes(Turn *turn)
{
	Responder *responder = &turn->group->responder;
	Applicant *applicants = palloc(sizeof(Applicant) * list_length(responder->requests));
	int count = 0;
	ListCell *cell;

	foreach(cell, responder->requests)
	{
		PendingRequest *pending = lfirst(cell);
		Worker *worker = workers_find(turn->group->workers, NameStr(pending->request.client));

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

	/* A search that nobody has gone on with is out of date. */
	turn->group->resume.is_set &= turn->has_looked_enough;
	for (int i = 0; i < count; i++)
		applicants[i].pending->is_searching = turn->group->resume.is_set;
}

static void
serve(Turn *turn)
{
	WorkerGroup *group = turn->group;
	Responder *responder = &group->responder;
	ListCell *cell;

	workers_prune(group->workers, responder->socket, GetCurrentTimestamp());

	foreach(cell, responder->requests)
	{
		PendingRequest *pending = lfirst(cell);

		if (pending->is_new)
			responder_try(responder, pending, greet, turn);
		if (pending->request.operation != OP_TAKE)
			responder_try(responder, pending, settle, turn);
	}
	foreach(cell, group->workers->list)
		reassign_orphans(turn, lfirst(cell), GetCurrentTimestamp());
	serve_takes(turn);
	workers_show(group->workers, &responder->service, responder->socket);
}

static StepResult
step(Service *service)
{
	WorkerGroup *group = (WorkerGroup *) service;
	Turn turn = {.group = group};
	RoleSwitch saved;
	bool is_elected = election_run(service);

	if (group->has_rivals || !is_elected)
		service_wake_in(service, ELECTION_MS);
	if (!is_elected)
	{
		stop_serving(group);
		election_yield(service);
		return STEP_IDLE;
	}

	responder_listen(&group->responder, group->url);
	responder_begin(&group->responder, PROTOCOL_WORKER, authenticate, group);
	turn.queue = service_open_queue(service, &saved);
	if (turn.queue == NULL)
		return STEP_LOCKED;
	if (turn.queue->def->is_source)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("queue \"%s\" is not a target queue", turn.queue->def->name));

	/* These last until the role is restored. */
	(void) settings_begin_portable();
	if (group->workers == NULL)
		group->workers = workers_create(NameStr(service->name));
	if (!group->workers->is_complete)
		workers_read_leases(group->workers, turn.queue);
	if (group->workers->is_complete)
		serve(&turn);

	/* Dead letters are written as the owner too, since an index may run the owner's code. */
	flush_now();
	queue_close(turn.queue);
	role_restore(saved);
	if (turn.done > 0)
		statistics_count(&service->id, service->queue, turn.done);
	return group->workers->is_complete ? responder_end(&group->responder) : STEP_MORE;
}

static void
finish(Service *service, const ErrorData *error)
{
	WorkerGroup *group = (WorkerGroup *) service;

	responder_finish(service, error);
	if (error == NULL)
		return;
	workers_free(group->workers);
	group->workers = NULL;
}

SERVICE_KIND(worker_group_kind) = {
	.name = "worker_group",
	.size = sizeof(WorkerGroup),
	.start = start,
	.step = step,
	.finish = finish,
	.stop = stop,
};
