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
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "core/settings.h"
#include "queue/api/guard.h"
#include "queue/history/history.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/take/sweep.h"

static TriggerData *
trigger_of(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function must be called as a trigger"));
	return (TriggerData *) fcinfo->context;
}

/*
 * A restore is known only by its settings. So this excludes a SECURITY DEFINER function of the
 * owner, whose caller could have made those settings, and a replication worker, which may have them
 * by chance.
 */
bool
guard_is_restoring(Oid relid)
{
	return settings_look_like_restore() && !InLocalUserIdChange() && MyBackendType != B_BG_WORKER &&
		   relation_ownercheck(relid, GetUserId());
}

PG_FUNCTION_INFO_V1(dbqueue_guard_queue);

/* The trigger dbqueue_guard, which refuses an UPDATE, and any INSERT but that of a restore. */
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

/*
 * An owner could pose as a restore in order to write rows with another role's msg_sender. A real
 * restore fills a queue that has not been used yet, so in one that has, the sender is checked.
 */
static void
refuse_forged_sender(Relation table, TupleTableSlot *row)
{
	QueueState *state = state_lookup(RelationGetRelid(table));
	bool isnull;

	LWLockAcquire(&state->lock, LW_SHARED);
	bool is_in_use = state->ever_written > 0;
	LWLockRelease(&state->lock);
	if (!is_in_use || superuser() || !guard_is_restoring(RelationGetRelid(table)) ||
		queue_def_try_lookup(RelationGetRelid(table)) == NULL)
		return;

	Datum sender = slot_getattr(row, MSG_SENDER + 1, &isnull);
	if (!isnull && !is_member_of_role(GetUserId(), get_role_oid(TextDatumGetCString(sender), true)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot restore a message of role \"%s\" into queue \"%s\", which is in use",
					   TextDatumGetCString(sender), RelationGetRelationName(table)),
				errhint("Restore into a new queue, or as a superuser."));
}

PG_FUNCTION_INFO_V1(dbqueue_watch_queue);

/*
 * The trigger dbqueue_watch, which fires even on a logical replica, and has the queue's state
 * rebuilt.
 */
Datum
dbqueue_watch_queue(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_of(fcinfo);

	queue_note_outside_write(RelationGetRelid(trigger->tg_relation));
	if (TRIGGER_FIRED_FOR_ROW(trigger->tg_event) && TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		refuse_forged_sender(trigger->tg_relation, trigger->tg_trigslot);
	return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple
																	  : trigger->tg_trigtuple);
}

PG_FUNCTION_INFO_V1(dbqueue_release_row);

/*
 * The trigger dbqueue_release, which a queue has if it has a key or a limit. A plain DELETE of a
 * leased or delayed row would otherwise leave its key, or its place, blocked until that time is up.
 */
Datum
dbqueue_release_row(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_of(fcinfo);
	Queue *queue = queue_open_if_usable(RelationGetRelid(trigger->tg_relation), QUEUE_OBSERVE);

	if (queue == NULL)
		return PointerGetDatum(NULL);
	if (queue->directory != NULL && TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		row_note_leaving(queue, trigger->tg_trigslot);
	queue_close(queue);
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(dbqueue_history_trigger);

/* The trigger dbqueue_history only names the queue's history table, and has nothing to do. */
Datum
dbqueue_history_trigger(PG_FUNCTION_ARGS)
{
	(void) trigger_of(fcinfo);
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(dbqueue_queue_changed);

/* Has everyone who waits on the queue look again when this transaction ends. */
Datum
dbqueue_queue_changed(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);

	/* A purge calls this too, and needs only the right to DELETE. */
	if (!relation_ownercheck(relid, GetUserId()) &&
		pg_class_aclcheck(relid, GetUserId(), ACL_DELETE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));

	Queue *queue = queue_open_if_usable(relid, QUEUE_OBSERVE);

	if (queue == NULL)
		PG_RETURN_VOID();

	QueueTransaction *transaction = transaction_of(queue);

	transaction->has_changed_queue = true;
	if (history_is_kept(queue))
		transaction->trim_at = DT_NOBEGIN;
	LWLockAcquire(&queue->state->lock, LW_EXCLUSIVE);
	queue->state->recount_after = 0;
	state_reset_directory(queue->state);

	/* This lane comes and goes with an option, and nobody cuts its ranges while it is gone. */
	ranges_forget(&queue->state->empty[LANE_LEASED]);
	LWLockRelease(&queue->state->lock);
	sweep_note_change(queue);
	queue_close(queue);
	PG_RETURN_VOID();
}
