/*
 * Electing a worker group's scheduler, and showing it and its workers in the views. See election.h.
 */
#include "core/compat.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "qtm/process.h"
#include "service/workers/election.h"

/* Returns NULL if the process does not have the service. The caller holds the roster's lock. */
static Candidacy *
candidacy_of(const Process *process, const pg_uuid_t *id)
{
	ServiceStatus *statuses = shared_address(process->statuses);

	for (int i = 0; process->key.database == MyDatabaseId && i < process->status_count; i++)
	{
		if (memcmp(&statuses[i].id, id, sizeof(pg_uuid_t)) == 0)
			return &statuses[i].candidacy;
	}
	return NULL;
}

/*
 * Copies this process's candidacy to shared memory. It finds the status by id, since positions are
 * out of date while a service is being stopped.
 */
static void
publish_locked(Service *service)
{
	Candidacy *published = candidacy_of(my_process, &service->id);

	if (published != NULL)
		*published = service->status.candidacy;
}

static void
publish(Service *service)
{
	roster_lock(LW_EXCLUSIVE);
	publish_locked(service);
	roster_unlock();
}

void
election_stand(Service *service, int weight)
{
	service->status.candidacy.is_candidate = true;
	service->status.candidacy.weight = weight;
	publish(service);
}

/*
 * It can only set `is_active`. A loser stays active until it yields, so its socket is closed before
 * another opens one.
 */
bool
election_run(Service *service)
{
	Candidacy *mine = &service->status.candidacy;
	bool is_elected = true;

	roster_lock(LW_EXCLUSIVE);
	foreach_process(process)
	{
		const Candidacy *other = process != my_process ? candidacy_of(process, &service->id) : NULL;

		if (other != NULL && other->is_candidate &&
			(other->is_active || other->weight > mine->weight))
			is_elected = false;
	}
	mine->is_active |= is_elected;
	publish_locked(service);
	roster_unlock();
	return is_elected;
}

static void
replace_workers(Service *service, dsa_pointer workers, int count)
{
	Candidacy *mine = &service->status.candidacy;
	dsa_pointer old = mine->workers;

	mine->workers = workers;
	mine->worker_count = count;
	publish(service);
	if (DsaPointerIsValid(old))
		dsa_free(shared_area(), old);
}

void
election_yield(Service *service)
{
	service->status.candidacy.is_active = false;
	replace_workers(service, InvalidDsaPointer, 0);
}

void
election_withdraw(Service *service)
{
	service->status.candidacy.is_candidate = false;
	election_yield(service);
}

void
election_show_workers(Service *service, const WorkerStatus *workers, int count)
{
	Size size = sizeof(WorkerStatus) * count;
	dsa_pointer copy = count > 0 ? dsa_allocate(shared_area(), size) : InvalidDsaPointer;

	if (count > 0)
		memcpy(shared_address(copy), workers, size);
	replace_workers(service, copy, count);
}

/* A copy of what one scheduler shows, for use without the lock. */
typedef struct ActiveScheduler
{
	pg_uuid_t group;
	NameData qtm;
	int worker_count;
	WorkerStatus workers[FLEXIBLE_ARRAY_MEMBER];
} ActiveScheduler;

static List *
copy_active_schedulers(void)
{
	List *copies = NIL;

	roster_check_in();
	roster_lock(LW_SHARED);
	foreach_process(process)
	{
		const ServiceStatus *statuses = shared_address(process->statuses);

		for (int i = 0; process->key.database == MyDatabaseId && i < process->status_count; i++)
		{
			const Candidacy *candidacy = &statuses[i].candidacy;
			Size size = sizeof(WorkerStatus) * candidacy->worker_count;

			if (!candidacy->is_active)
				continue;

			ActiveScheduler *copy = palloc(sizeof(ActiveScheduler) + size);

			copy->group = statuses[i].id;
			copy->qtm = process->key.qtm;
			copy->worker_count = candidacy->worker_count;
			if (size > 0)
				memcpy(copy->workers, shared_address(candidacy->workers), size);
			copies = lappend(copies, copy);
		}
	}
	roster_unlock();
	return copies;
}

PG_FUNCTION_INFO_V1(dbqueue_active_schedulers);

/* Returns rows of (group, QTM), for each worker group that has a scheduler. */
Datum
dbqueue_active_schedulers(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *schedulers = copy_active_schedulers();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, schedulers)
	{
		ActiveScheduler *scheduler = lfirst(cell);
		Datum values[] = {UUIDPGetDatum(&scheduler->group),
						  CStringGetTextDatum(NameStr(scheduler->qtm))};
		bool nulls[] = {false, false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(dbqueue_group_workers);

/* Returns a row for each worker that a scheduler shows. */
Datum
dbqueue_group_workers(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *schedulers = copy_active_schedulers();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, schedulers)
	{
		ActiveScheduler *scheduler = lfirst(cell);

		for (int i = 0; i < scheduler->worker_count; i++)
		{
			const WorkerStatus *worker = &scheduler->workers[i];
			Datum values[] = {
				UUIDPGetDatum(&scheduler->group),	 CStringGetTextDatum(NameStr(worker->name)),
				Int32GetDatum(worker->tasks),		 Int32GetDatum(worker->weight),
				Int32GetDatum(worker->holding),		 BoolGetDatum(worker->is_connected),
				Int64GetDatum(worker->done),		 Int64GetDatum(worker->failed),
				TimestampTzGetDatum(worker->seen_at)};
			bool nulls[lengthof(values)] = {
				[2] = worker->tasks == 0, [3] = worker->tasks == 0, [8] = worker->seen_at == 0};

			tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		}
	}
	return (Datum) 0;
}
