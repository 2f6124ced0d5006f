#include "core/compat.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/pg_type.h"
#include "core/arguments.h"
#include "json/json.h"
#include "core/settings.h"
#include "queue/send/capacity.h"
#include "queue/take/dead_letter.h"
#include "queue/send/enqueue.h"
#include "queue/take/picker.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"

#define HEADER_KEY "dead_letter"
#define UNVERIFIED_KEY "unverified"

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

static Jsonb *
headers_of(const Message *message)
{
	return message->nulls[MSG_HEADERS] ? NULL : DatumGetJsonbP(message->values[MSG_HEADERS]);
}

static void
clear_times(Message *message)
{
	message->nulls[MSG_DUE] = true;
	message->nulls[MSG_EXPIRES] = true;
}

void
dead_letter_add(Queue *dead_letters, const Queue *from, Message *message, const char *reason,
				const char *service)
{
	JsonbParseState *state = NULL;
	int settings = settings_begin_portable();

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	json_push_text(&state, "queue", from->def->name);
	json_push_text(&state, "reason", reason);
	json_push_text(&state, "service", service);
	json_push_text(
		&state, "at",
		JsonEncodeDateTime(NULL, TimestampTzGetDatum(GetCurrentTimestamp()), TIMESTAMPTZOID, NULL));

	Jsonb *note = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));

	message_set(message, MSG_HEADERS,
				JsonbPGetDatum(json_with_member(headers_of(message), HEADER_KEY, note)), false);

	/* With its expiry, the dead letter would be dropped from there in turn. */
	clear_times(message);
	enqueue_dead_letter(dead_letters, message);
	settings_end_portable(settings);
}

static JsonbValue *
member_of(JsonbContainer *object, const char *key)
{
	return getKeyJsonValueFromContainer(object, key, (int) strlen(key), NULL);
}

/* The header, if it is an object that names a queue. It may be anyone's, and of any shape. */
static JsonbValue *
note_of(const Message *message, char **queue)
{
	Jsonb *headers = headers_of(message);
	JsonbValue *note = headers == NULL || !JB_ROOT_IS_OBJECT(headers)
						   ? NULL
						   : member_of(&headers->root, HEADER_KEY);

	if (note == NULL || note->type != jbvBinary || !JsonContainerIsObject(note->val.binary.data))
		return NULL;

	JsonbValue *name = member_of(note->val.binary.data, "queue");

	if (name == NULL || name->type != jbvString || name->val.string.len >= NAMEDATALEN)
		return NULL;
	*queue = pnstrdup(name->val.string.val, name->val.string.len);
	return note;
}

/* Whoever sent a message that has been transferred is not known here. */
static bool
sender_may_enqueue(const Message *message, const char *queue)
{
	Oid relid = extension_relation(QUEUE_SCHEMA, queue);
	bool is_missing = false;

	return message->nulls[MSG_ORIGIN] && OidIsValid(relid) &&
		   pg_class_aclcheck_ext(relid, GetUserId(), ACL_INSERT, &is_missing) == ACLCHECK_OK &&
		   check_enable_rls(relid, InvalidOid, true) != RLS_ENABLED;
}

void
dead_letter_check_header(Message *message)
{
	char *queue;
	JsonbValue *note = note_of(message, &queue);

	if (note == NULL || sender_may_enqueue(message, queue))
		return;

	Jsonb *marked =
		json_with_member(JsonbValueToJsonb(note), UNVERIFIED_KEY,
						 JsonbValueToJsonb(&(JsonbValue){.type = jbvBool, .val.boolean = true}));

	message_set(message, MSG_HEADERS,
				JsonbPGetDatum(json_with_member(headers_of(message), HEADER_KEY, marked)), false);
}

/* The queue that a dead letter came from, or NULL. */
static char *
home_of(const Message *message)
{
	char *queue;
	JsonbValue *note = note_of(message, &queue);

	if (note == NULL || member_of(note->val.binary.data, "service") != NULL ||
		member_of(note->val.binary.data, UNVERIFIED_KEY) != NULL)
		return NULL;
	return queue;
}

static void
send_back(Message *message, const char *destination)
{
	Queue *queue = queue_open(destination, QUEUE_ENQUEUE);
	Jsonb *headers = headers_of(message);

	if (headers != NULL)
	{
		headers = json_with_member(headers, HEADER_KEY, NULL);
		message_set(message, MSG_HEADERS, JsonbPGetDatum(headers), JB_ROOT_COUNT(headers) == 0);
	}
	message_set(message, MSG_ATTEMPTS, Int32GetDatum(0), false);
	clear_times(message);
	message_check_accepted(message, queue->def);
	capacity_reserve(queue, 1);
	enqueue_message(queue, message);
	queue_close(queue);
}

static void
check_destination(const Queue *queue, const char *address)
{
	Queue *destination = queue_open(address, QUEUE_ENQUEUE);

	/* The letters would stay, and only forget where they came from. */
	if (destination->def->relid == queue->def->relid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot redrive queue \"%s\" into itself", queue->def->name),
				errhint("Name another queue, or leave out to_queue."));
	queue_close(destination);
}

static void
report_homeless(const Queue *queue, int64 count, const char *gone, int level)
{
	ereport(level, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg_plural("%lld message in queue \"%s\" has no queue to go back to",
						  "%lld messages in queue \"%s\" have no queue to go back to", count,
						  (long long) count, queue->def->name),
			gone != NULL ? errdetail("One names queue \"%s\", which does not exist.", gone)
						 : errdetail("A service skipped them, or they are not dead letters."),
			errhint("Name a queue with the argument to_queue."));
}

PG_FUNCTION_INFO_V1(dbqueue_redrive);

/* (queue, max_messages, subject, id, to_queue) */
Datum
dbqueue_redrive(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open(argument_required_text(fcinfo, 0, "queue"), QUEUE_CONSUME);
	int64 wanted = PG_ARGISNULL(1) ? PG_INT64_MAX : argument_count(fcinfo, 1, "max_messages");
	Selector selector = selector_from_arguments(fcinfo, 2, false);
	char *to_queue = PG_ARGISNULL(4) ? NULL : argument_required_text(fcinfo, 4, "to_queue");
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue message", ALLOCSET_DEFAULT_SIZES);
	int settings = settings_begin_portable();
	int64 moved = 0;
	int64 homeless = 0;
	char *gone = NULL;
	TupleTableSlot *row;
	Picker picker;

	if (to_queue != NULL)
		check_destination(queue, to_queue);

	picker_open(&picker, queue, &selector, 0);
	while (moved < wanted && (row = picker_next(&picker)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Message message;

		message_from_row(&message, queue->def, row);

		char *destination = to_queue != NULL ? to_queue : home_of(&message);

		if (to_queue == NULL && destination != NULL &&
			!OidIsValid(extension_relation(QUEUE_SCHEMA, destination)))
		{
			gone = gone != NULL ? gone : MemoryContextStrdup(caller, destination);
			destination = NULL;
		}
		homeless += destination == NULL;
		if (destination != NULL && row_remove(queue, row, false))
		{
			send_back(&message, destination);
			picker_taken(&picker);
			moved++;
		}
		else
			picker_pass(&picker, false);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	picker_close(&picker);
	settings_end_portable(settings);

	if (homeless > 0)
		report_homeless(queue, homeless, gone, moved == 0 ? ERROR : WARNING);
	transaction_of(queue)->counters.dequeued += moved;
	queue_close(queue);
	PG_RETURN_INT64(moved);
}
