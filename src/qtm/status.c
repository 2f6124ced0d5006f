/* Publishing the services' statuses, and the SQL functions that show them and the roster. */
#include "core/compat.h"

#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rls.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "qtm/process.h"
#include "qtm/status.h"

static const char *const state_names[] = {
	[SERVICE_SCHEDULED] = "scheduled",
	[SERVICE_RUNNING] = "running",
	[SERVICE_RETRYING] = "retrying",
	[SERVICE_BLOCKED] = "blocked",
};

void
status_publish_all(List *statuses)
{
	int count = list_length(statuses);
	dsa_pointer array =
		count == 0 ? InvalidDsaPointer : dsa_allocate(shared_area(), sizeof(ServiceStatus) * count);

	for (int i = 0; i < count; i++)
		((ServiceStatus *) shared_address(array))[i] = *(ServiceStatus *) list_nth(statuses, i);

	roster_lock(LW_EXCLUSIVE);
	dsa_pointer old = my_process->statuses;

	my_process->statuses = array;
	my_process->status_count = count;
	roster_unlock();
	if (DsaPointerIsValid(old))
		dsa_free(shared_area(), old);
}

void
status_publish(int position, const ServiceStatus *status)
{
	roster_lock(LW_EXCLUSIVE);
	Assert(position < my_process->status_count);
	((ServiceStatus *) shared_address(my_process->statuses))[position] = *status;
	roster_unlock();
}

/* It finds the copy by id, since positions are out of date while a service is being stopped. */
void
status_show_listeners(ServiceStatus *status, const pg_uuid_t *listeners, int count)
{
	Size size = sizeof(pg_uuid_t) * count;
	dsa_pointer old = status->listeners;

	if (count == status->listener_count &&
		(count == 0 || memcmp(shared_address(old), listeners, size) == 0))
		return;
	status->listeners = count > 0 ? dsa_allocate(shared_area(), size) : InvalidDsaPointer;
	status->listener_count = count;
	if (count > 0)
		memcpy(shared_address(status->listeners), listeners, size);

	roster_lock(LW_EXCLUSIVE);
	ServiceStatus *published = shared_address(my_process->statuses);

	for (int i = 0; i < my_process->status_count; i++)
	{
		if (memcmp(&published[i].id, &status->id, sizeof(pg_uuid_t)) == 0)
		{
			published[i].listeners = status->listeners;
			published[i].listener_count = count;
		}
	}
	roster_unlock();
	if (DsaPointerIsValid(old))
		dsa_free(shared_area(), old);
}

PG_FUNCTION_INFO_V1(dbqueue_connected_listeners);

/* Returns the id of each listener that is connected to its publisher. */
Datum
dbqueue_connected_listeners(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	StringInfo ids = makeStringInfo();

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	roster_check_in();
	roster_lock(LW_SHARED);
	foreach_process(process)
	{
		const ServiceStatus *statuses = shared_address(process->statuses);

		for (int i = 0; process->key.database == MyDatabaseId && i < process->status_count; i++)
		{
			if (statuses[i].listener_count > 0)
				appendBinaryStringInfo(ids, shared_address(statuses[i].listeners),
									   statuses[i].listener_count * UUID_LEN);
		}
	}
	roster_unlock();

	for (int at = 0; at < ids->len; at += UUID_LEN)
		tuplestore_putvalues(result->setResult, result->setDesc,
							 (Datum[]){PointerGetDatum(ids->data + at)}, (bool[]){false});
	return (Datum) 0;
}

/* Copies the statuses of all this database's processes. */
static List *
copy_statuses(void)
{
	List *copies = NIL;

	roster_lock(LW_SHARED);
	foreach_process(process)
	{
		const ServiceStatus *statuses = shared_address(process->statuses);

		for (int i = 0; process->key.database == MyDatabaseId && i < process->status_count; i++)
			copies = lappend(
				copies, memcpy(palloc(sizeof(ServiceStatus)), &statuses[i], sizeof(ServiceStatus)));
	}
	roster_unlock();
	return copies;
}

bool
status_may_read(Oid queue)
{
	bool is_missing = false;

	if (pg_class_aclcheck_ext(queue, GetUserId(), ACL_SELECT, &is_missing) != ACLCHECK_OK ||
		is_missing)
		return false;
	return check_enable_rls(queue, InvalidOid, true) != RLS_ENABLED ||
		   relation_ownercheck(queue, GetUserId());
}

PG_FUNCTION_INFO_V1(dbqueue_service_statuses);

/*
 * Returns a row for each status: the service's id, queue, state, blocking message, error and time
 * of retry.
 */
Datum
dbqueue_service_statuses(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	roster_check_in();

	List *statuses = copy_statuses();

	foreach(cell, statuses)
	{
		ServiceStatus *status = lfirst(cell);
		Datum values[] = {UUIDPGetDatum(&status->id),
						  ObjectIdGetDatum(status->queue),
						  CStringGetTextDatum(state_names[status->state]),
						  Int64GetDatum(status->blocked_no),
						  CStringGetTextDatum(status->error),
						  TimestampTzGetDatum(status->retry_at)};
		bool nulls[] = {false,
						false,
						false,
						status->state != SERVICE_BLOCKED,
						status->error[0] == '\0' || !status_may_read(status->queue),
						status->retry_at == 0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(dbqueue_failure_times);

/* Returns a row for each status with an error: the service's id, and when it last met that. */
Datum
dbqueue_failure_times(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, copy_statuses())
	{
		ServiceStatus *status = lfirst(cell);
		Datum values[] = {UUIDPGetDatum(&status->id), TimestampTzGetDatum(status->set_at)};

		if (status->error[0] != '\0')
			tuplestore_putvalues(result->setResult, result->setDesc, values, (bool[2]){false});
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(dbqueue_workers);

/* Returns a row for this database's keeper, which has no QTM name, and for each QTM instance. */
Datum
dbqueue_workers(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *copies = NIL;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	roster_check_in();

	roster_lock(LW_SHARED);
	foreach_process(process)
	{
		if (process->key.database == MyDatabaseId && process->key.kind != PROCESS_COMPANION)
			copies = lappend(copies, memcpy(palloc(sizeof(Process)), process, sizeof(Process)));
	}
	roster_unlock();

	foreach(cell, copies)
	{
		const Process *process = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(NameStr(process->key.qtm)),
						  Int32GetDatum(process->key.instance), Int32GetDatum(process->pid),
						  BoolGetDatum(process->is_primary),
						  BoolGetDatum(process->wanted && process->starved)};
		bool nulls[] = {process->key.kind == PROCESS_KEEPER, false, process->pid == 0, false,
						false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(dbqueue_has_launcher);

/* Says whether the launcher runs. This very call may have asked for it, so it waits a moment. */
Datum
dbqueue_has_launcher(PG_FUNCTION_ARGS)
{
	const int pause_ms = 10;
	const int patience_ms = 500;

	roster_check_in();
	for (int waited = 0;; waited += pause_ms)
	{
		roster_lock(LW_SHARED);
		bool is_running = shared_root()->launcher != NULL;

		roster_unlock();
		if (is_running || waited >= patience_ms || RecoveryInProgress())
			PG_RETURN_BOOL(is_running);
		pg_usleep(pause_ms * 1000L);
		CHECK_FOR_INTERRUPTS();
	}
}
