#include "core/compat.h"

#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/rls.h"

#include "catalog/extension.h"
#include "core/settings.h"
#include "queue/send/enqueue.h"
#include "queue/take/dead_letter.h"

/* Why it cannot take the queue's dead letters, or NULL. */
static const char *
objection_to(const Queue *dead_letters, const QueueDef *queue)
{
	const QueueDef *def = dead_letters->def;

	if (def->is_visible || def->is_source || def->relid == queue->relid)
		return "It must be another packaged target queue.";
	if (pg_class_aclcheck(def->relid, queue->owner, ACL_INSERT) != ACLCHECK_OK ||
		check_enable_rls(def->relid, queue->owner, true) == RLS_ENABLED)
		return "The owner of the queue may not enqueue there.";
	return NULL;
}

Queue *
dead_letter_open(const Queue *queue, bool required)
{
	const QueueDef *def = queue->def;
	Oid relid =
		def->dead_letter == NULL ? InvalidOid : extension_relation(QUEUE_SCHEMA, def->dead_letter);
	const char *objection = def->dead_letter == NULL ? "None is set." : NULL;
	Queue *dead_letters = NULL;

	if (OidIsValid(relid))
		dead_letters = required ? queue_open_table(relid, QUEUE_MAINTAIN)
								: queue_open_if_usable(relid, QUEUE_MAINTAIN);
	if (dead_letters != NULL)
	{
		objection = objection_to(dead_letters, def);
		if (objection == NULL)
			return dead_letters;
		queue_release(dead_letters);
	}
	if (required)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("queue \"%s\" has no dead-letter queue that can be used", def->name),
			objection != NULL ? errdetail_internal("%s", objection)
							  : errdetail("Queue \"%s\" does not exist.", def->dead_letter),
			errhint("Set its option dead_letter, or remove the message with dbqueue.discard()."));
	return NULL;
}

bool
dead_letter_is_locked(const Queue *queue)
{
	Oid relid = extension_relation(QUEUE_SCHEMA, queue->def->dead_letter);

	if (!OidIsValid(relid))
		return false;
	if (!ConditionalLockRelationOid(relid, RowExclusiveLock))
		return true;
	UnlockRelationOid(relid, RowExclusiveLock);
	return false;
}

void
dead_letter_add(Queue *dead_letters, Message *message, const DeadLetterNote *note)
{
	int settings = settings_begin_portable();

	dead_letter_header_add(message, note);

	/* With its expiry, the dead letter would be dropped from there in turn. */
	message_clear_times(message);
	enqueue_unchecked(dead_letters, message);
	settings_end_portable(settings);
}
