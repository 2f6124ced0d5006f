/*
 * Changes to a queue that do not go through the engine. A row written by SQL has no number from the
 * counter and may lie in a range that is remembered as empty. So the guard trigger refuses it; and
 * where the guard stands aside, for a restore or a replica, the queue's state is rebuilt.
 */
#include "core/compat.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "queue/guard.h"
#include "queue/tally.h"

static TriggerData *
trigger_of(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function must be called as a trigger"));
	return (TriggerData *) fcinfo->context;
}

/*
 * pg_dump's scripts and pg_restore begin with these two settings. Anyone can make them before
 * calling the owner's SECURITY DEFINER function, and a replication worker may have both by chance.
 */
bool
guard_is_restoring(Oid relid)
{
	return !check_function_bodies && namespace_search_path[0] == '\0' && !InLocalUserIdChange() &&
		   MyBackendType != B_BG_WORKER && relation_ownercheck(relid, GetUserId());
}

PG_FUNCTION_INFO_V1(dbqueue_guard_queue);

Datum
dbqueue_guard_queue(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_of(fcinfo);
	Relation table = trigger->tg_relation;

	if (!TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot update queue \"%s\" directly", RelationGetRelationName(table)),
				errhint("Remove the message with dbqueue.discard(), and enqueue a new one."));
	if (!guard_is_restoring(RelationGetRelid(table)))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot insert into queue \"%s\" directly", RelationGetRelationName(table)),
				errhint("Use dbqueue.enqueue(), or the enq_ function of a visible queue."));

	queue_note_outside_write(RelationGetRelid(table));
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(dbqueue_watch_queue);

Datum
dbqueue_watch_queue(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_of(fcinfo);

	queue_note_outside_write(RelationGetRelid(trigger->tg_relation));
	return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple
																	  : trigger->tg_trigtuple);
}

PG_FUNCTION_INFO_V1(dbqueue_queue_changed);

/* Has everyone who waits on the queue look again when this transaction ends. */
Datum
dbqueue_queue_changed(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);

	/* DELETE is enough to purge a queue. */
	if (!relation_ownercheck(relid, GetUserId()) &&
		pg_class_aclcheck(relid, GetUserId(), ACL_DELETE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));

	Queue *queue = queue_open_if_usable(relid, QUEUE_OBSERVE);

	if (queue == NULL)
		PG_RETURN_VOID();

	Tally *tally = tally_of(queue);

	tally->has_changed_queue = true;
	LWLockAcquire(&queue->state->lock, LW_EXCLUSIVE);
	queue->state->recount_after = 0;

	/* The change may give lapsed messages somewhere to go. */
	if (queue->state->sweep_at != DT_NOEND)
		tally->sweep_at = 0;
	LWLockRelease(&queue->state->lock);
	queue_close(queue);
	PG_RETURN_VOID();
}
