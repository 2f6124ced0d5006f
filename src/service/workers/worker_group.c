/*
 * A worker group, as a service. The one process that is elected (election.h) is the group's
 * scheduler: it listens on the group's url, and leases the messages of a target queue to workers.
 *
 * A step first takes in what the workers report (jobs.h), since that makes room, and then hands out
 * messages (handout.h). Its replies leave after its commit (service/common/responder.h).
 *
 * The scheduler's record of who holds which lease (workers.h) is in memory, and a rollback does not
 * undo it. So a request changes the jobs in it only once nothing more can fail in that request. If
 * a whole step fails, the record is dropped, and read from the queue again.
 */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/settings.h"
#include "core/sql.h"
#include "json/json.h"
#include "qtm/process.h"
#include "qtm/statistics.h"
#include "queue/send/flush.h"
#include "service/workers/handout.h"
#include "service/workers/jobs.h"

/* How often a candidate runs the election, if there can be other candidates. */
#define ELECTION_MS 200

typedef struct WorkerGroup
{
	Responder responder;
	const char *url;
	int64 complete_time_us;
	bytea *secret_hash; /* or NULL */
	bool has_rivals;	/* other processes may stand in the election */
	Workers *workers;	/* NULL unless this process is the scheduler */
	ResumeKeys resume;
} WorkerGroup;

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

/* Stands in the election, unless the group is paused. */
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

/*
 * A RequestCallback for each new request: records that the worker is there, and what it asks for.
 * A "take" also ties the jobs that it had from an earlier scheduler to this connection.
 */
static void
greet(PendingRequest *pending, void *argument)
{
	Turn *turn = argument;
	Worker *worker = turn_worker(turn, pending);

	if (pending->request.operation == OP_TAKE ||
		!rep_is_connected(turn->responder->socket, worker->connection))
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

static void
serve(Turn *turn)
{
	Responder *responder = turn->responder;
	ListCell *cell;

	workers_prune(turn->workers, responder->socket, GetCurrentTimestamp());

	foreach(cell, responder->requests)
	{
		PendingRequest *pending = lfirst(cell);

		if (pending->is_new)
			responder_try(responder, pending, greet, turn);
		if (pending->request.operation != OP_TAKE)
			responder_try(responder, pending, jobs_answer, turn);
	}
	foreach(cell, turn->workers->list)
		jobs_reassign_orphans(turn, lfirst(cell), GetCurrentTimestamp());
	handout_serve_takes(turn);
	workers_show(turn->workers, &responder->service, responder->socket);
}

static StepResult
step(Service *service)
{
	WorkerGroup *group = (WorkerGroup *) service;
	Turn turn = {.responder = &group->responder,
				 .lease_us = group->complete_time_us,
				 .resume = &group->resume};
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

	/* These settings last until the role is restored. */
	(void) settings_begin_portable();
	if (group->workers == NULL)
		group->workers = workers_create(NameStr(service->name));
	turn.workers = group->workers;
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
