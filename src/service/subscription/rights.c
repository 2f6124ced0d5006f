#include "core/compat.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "catalog/extension.h"
#include "service/subscription/rights.h"

#define CURSOR_SUFFIX "$cursor"

/* Anyone who may create queues could make a sequence of that name, so the owner is checked. */
static Oid
find_sequence(const char *name, Oid owner)
{
	Oid relid = extension_relation(QUEUE_SCHEMA, psprintf("%s" CURSOR_SUFFIX, name));
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (row == NULL)
		return InvalidOid;

	Form_pg_class form = (Form_pg_class) GETSTRUCT(row);
	bool is_genuine = form->relkind == RELKIND_SEQUENCE && form->relowner == owner;

	ReleaseSysCache(row);
	return is_genuine ? relid : InvalidOid;
}

void
subscription_check_may_move(const Subscription *subscription, const Queue *queue)
{
	PreventCommandIfReadOnly("consume() or confirm()");
	PreventCommandIfParallelMode("consume() or confirm()");

	Oid sequence = find_sequence(subscription->name, queue->def->owner);

	if (!OidIsValid(sequence))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" lacks its sequence \"%s" CURSOR_SUFFIX "\"",
					   subscription->name, subscription->name),
				errhint("If it is being restored, wait. Otherwise see dbqueue.health."));
	if (pg_class_aclcheck(sequence, GetUserId(), ACL_USAGE) != ACLCHECK_OK)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for subscription \"%s\"", subscription->name),
			errhint("Its owner can run: GRANT USAGE ON SEQUENCE dbq.\"%s" CURSOR_SUFFIX "\" TO %s",
					subscription->name, quote_identifier(GetUserNameFromId(GetUserId(), false))));
}
