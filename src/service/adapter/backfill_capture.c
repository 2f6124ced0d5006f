#include "core/compat.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "core/sql.h"
#include "service/adapter/backfill_capture.h"
#include "service/adapter/capture_condition.h"

/* As SELECT would through the captured table, this asks nothing of the partitions. */
static void
require_rights(const Backfill *backfill, Relation table)
{
	if (!relation_ownercheck(backfill->table, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, RelationGetRelationName(table));
	if (pg_class_aclcheck(backfill->table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(table));
	if (check_enable_rls(backfill->table, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("table \"%s\" has row-level security that applies to role \"%s\"",
					   RelationGetRelationName(table), GetUserNameFromId(GetUserId(), false)),
				errdetail("A backfill sends all rows or none, and never bypasses a policy."),
				errhint("Call it as a role that has the owner's rights and BYPASSRLS, or as a "
						"superuser."));
}

const Trigger *
backfill_open_table(const Backfill *backfill, Relation *table)
{
	*table = try_table_open(backfill->table, RowShareLock);

	const Trigger *trigger = *table == NULL ? NULL : capture_find_trigger(*table, backfill->name);

	if (trigger == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("capture \"%s\" has been dropped during its backfill", backfill->name));
	require_rights(backfill, *table);
	return trigger;
}

void
backfill_require_enabled(const Backfill *backfill, Relation table, const Trigger *trigger)
{
	if (trigger->tgenabled == TRIGGER_DISABLED)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot backfill capture \"%s\" while its trigger on \"%s\" is disabled",
					   backfill->name, RelationGetRelationName(table)),
				errdetail("The copy would miss the changes that are made meanwhile."),
				errhint("Enable the trigger, as dbqueue.health says."));
}

/* With skip_unchanged, such a capture is silent when a row moves from ahead of the scan. */
static void
warn_of_unseen_keys(const Capture *capture, Relation table)
{
	Bitmapset *key = RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY);

	for (int bit = bms_next_member(key, -1); bit >= 0; bit = bms_next_member(key, bit))
	{
		int number = bit + FirstLowInvalidHeapAttributeNumber;

		if (capture->skips_unchanged && bms_is_member(number - 1, capture->left_out) &&
			!list_member_int(capture->key_columns, number))
			ereport(WARNING,
					errmsg("the backfill may miss a row whose column \"%s\" changes meanwhile",
						   get_attname(capture->table, (AttrNumber) number, false)),
					errdetail("It is part of the primary key, and capture \"%s\" skips an update "
							  "that changes nothing else.",
							  capture->name),
					errhint("Add it to the capture's columns."));
	}
}

void
backfill_find_capture(Backfill *backfill, const char *address)
{
	static SqlStatement find = {"SELECT * FROM dbqueue._capture_to_backfill($1)", {TEXTOID}};
	SqlResult found = sql_run(&find, SQL_ARGUMENTS(SQL_VALUE(CStringGetTextDatum(address))));
	Relation table;

	backfill->name = sql_text(&found, 0, 0);
	backfill->table = DatumGetObjectId(sql_value(&found, 0, 1).value);

	const Trigger *trigger = backfill_open_table(backfill, &table);
	const Capture *capture = capture_of_trigger(table, trigger);

	(void) backfill_primary_key(table, backfill->name);
	backfill_require_enabled(backfill, table, trigger);
	warn_of_unseen_keys(capture, table);
	backfill->queue = pstrdup(capture->queue);
	backfill->trigger = trigger->tgoid;
	backfill->definition = trigger->tgargs[0];
	backfill->condition = condition_find(table, backfill->name);
	table_close(table, NoLock);
}
