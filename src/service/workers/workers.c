/* Keeping track of a worker group's workers and their jobs; see workers.h. */
#include "core/compat.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/store/row.h"
#include "queue/store/scan.h"
#include "service/workers/workers.h"

/* A worker that is gone is remembered this long, so that it keeps its counts if it comes back. */
#define FORGET_AFTER_MS 60000
#define ENTRIES_PER_STEP 10000

Worker *
workers_find(const Workers *workers, const char *name)
{
	ListCell *cell;

	foreach(cell, workers->list)
	{
		Worker *worker = lfirst(cell);

		if (strcmp(NameStr(worker->status.name), name) == 0)
			return worker;
	}
	return NULL;
}

static Worker *
add_worker(Workers *workers, const char *name)
{
	MemoryContext caller = MemoryContextSwitchTo(workers->memory);
	Worker *worker = palloc0(sizeof(Worker));

	namestrcpy(&worker->status.name, name);
	worker->jobs_allocated = 4;
	worker->jobs = palloc(sizeof(Job) * worker->jobs_allocated);
	workers->list = lappend(workers->list, worker);
	MemoryContextSwitchTo(caller);
	return worker;
}

static void
free_worker(Worker *worker)
{
	pfree(worker->jobs);
	pfree(worker);
}

void
worker_add_job(Worker *worker, Job job)
{
	if (worker->status.holding == worker->jobs_allocated)
	{
		worker->jobs = repalloc(worker->jobs, sizeof(Job) * worker->jobs_allocated * 2);
		worker->jobs_allocated *= 2;
	}
	worker->jobs[worker->status.holding++] = job;
}

/* Records the row's lease as a job, if a worker of this group holds it. */
static void
recover_lease(Workers *workers, const QueueDef *queue, TupleTableSlot *row)
{
	Delivery delivery = row_delivery(queue, row);
	size_t prefix_length = strlen(workers->holder_prefix);

	if (delivery.lease == 0 || delivery.holder == NULL)
		return;

	char *holder = text_to_cstring(delivery.holder);

	if (strncmp(holder, workers->holder_prefix, prefix_length) == 0)
	{
		Worker *worker = workers_find(workers, holder + prefix_length);
		Receipt receipt = {DatumGetInt64(row->tts_values[MSG_NO]),
						   delivery.lease < 0 ? -delivery.lease : delivery.lease};

		worker_add_job(worker != NULL ? worker : add_worker(workers, holder + prefix_length),
					   (Job){.receipt = receipt, .until = delivery.due});
	}
	pfree(holder);
}

/* The memory is the caller's until nothing more can fail, so that an error frees it. */
Workers *
workers_create(const char *group)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue workers", ALLOCSET_SMALL_SIZES);
	Workers *workers = MemoryContextAllocZero(memory, sizeof(Workers));

	workers->memory = memory;
	workers->holder_prefix = MemoryContextStrdup(memory, psprintf("worker %s/", group));
	workers->read_to = LANE_KEY_FIRST;
	MemoryContextSetParent(memory, TopMemoryContext);
	return workers;
}

/* It takes a new snapshot, since the last scheduler may have committed after this step began. */
void
workers_read_leases(Workers *workers, Queue *queue)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	LaneScan *scan = scan_open(queue, LANE_DUE, (Range){workers->read_to, LANE_KEY_LAST}, snapshot);
	TupleTableSlot *row;

	scan->earliest = GetCurrentTimestamp();
	scan->budget = ENTRIES_PER_STEP;
	while ((row = scan_peek(scan)) != NULL)
	{
		recover_lease(workers, queue->def, row);
		scan_advance(scan, false);
	}
	workers->is_complete = !scan->has_stopped;
	workers->read_to = scan_resume_key(scan);
	scan_close(scan);
	UnregisterSnapshot(snapshot);
}

void
workers_free(Workers *workers)
{
	if (workers != NULL)
		MemoryContextDelete(workers->memory);
}

text *
workers_holder(const Workers *workers, const Worker *worker)
{
	return cstring_to_text(psprintf("%s%s", workers->holder_prefix, NameStr(worker->status.name)));
}

static bool
is_gone(const Worker *worker, RepSocket *socket)
{
	return worker->status.holding == 0 && !rep_is_connected(socket, worker->connection);
}

Worker *
workers_find_or_add(Workers *workers, const char *name, RepSocket *socket)
{
	Worker *worker = workers_find(workers, name);
	ListCell *cell;

	if (worker != NULL)
		return worker;
	foreach(cell, workers->list)
	{
		worker = lfirst(cell);
		if (list_length(workers->list) >= MAX_WORKERS && is_gone(worker, socket))
		{
			workers->list = foreach_delete_current(workers->list, cell);
			free_worker(worker);
		}
	}
	if (list_length(workers->list) >= MAX_WORKERS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the group already has %d workers", MAX_WORKERS));
	return add_worker(workers, name);
}

static void
remove_job(Worker *worker, Job *job)
{
	*job = worker->jobs[--worker->status.holding];
}

void
workers_prune(Workers *workers, RepSocket *socket, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, workers->list)
	{
		Worker *worker = lfirst(cell);

		for (int i = worker->status.holding - 1; i >= 0; i--)
		{
			if (worker->jobs[i].until <= now)
			{
				remove_job(worker, &worker->jobs[i]);
				worker->is_late = true;
			}
		}
		if (clock_has_run(worker->heard_at, FORGET_AFTER_MS) && is_gone(worker, socket))
		{
			workers->list = foreach_delete_current(workers->list, cell);
			free_worker(worker);
		}
	}
}

void
workers_show(Workers *workers, Service *service, RepSocket *socket)
{
	WorkerStatus *statuses = palloc(sizeof(WorkerStatus) * list_length(workers->list));
	int count = 0;
	ListCell *cell;

	foreach(cell, workers->list)
	{
		Worker *worker = lfirst(cell);

		worker->status.is_connected = rep_is_connected(socket, worker->connection);
		if (worker->status.is_connected || worker->status.holding > 0)
			statuses[count++] = worker->status;
	}
	election_show_workers(service, statuses, count);
}

Job *
worker_job(Worker *worker, Receipt receipt)
{
	for (int i = 0; i < worker->status.holding; i++)
	{
		Job *job = &worker->jobs[i];

		if (job->receipt.number == receipt.number && job->receipt.nonce == receipt.nonce)
			return job;
	}
	return NULL;
}

void
worker_remove_jobs(Worker *worker, const Receipt *receipts, int count)
{
	for (int i = 0; i < count; i++)
	{
		Job *job = worker_job(worker, receipts[i]);

		if (job != NULL)
			remove_job(worker, job);
	}
}
