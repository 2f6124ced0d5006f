#include "core/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/json.h"
#include "utils/rls.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "json/json.h"
#include "message/dead_letter_header.h"

#define HEADER_KEY "dead_letter"
#define UNVERIFIED_KEY "unverified"

static Jsonb *
headers_of(const Message *message)
{
	return message->nulls[MSG_HEADERS] ? NULL : DatumGetJsonbP(message->values[MSG_HEADERS]);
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

/* False for a message that has been transferred, since its sender is not known here. */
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
dead_letter_header_check(Message *message)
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

char *
dead_letter_header_home(const Message *message)
{
	char *queue;
	JsonbValue *note = note_of(message, &queue);

	if (note == NULL || member_of(note->val.binary.data, "service") != NULL ||
		member_of(note->val.binary.data, UNVERIFIED_KEY) != NULL)
		return NULL;
	return queue;
}

void
dead_letter_header_add(Message *message, const DeadLetterNote *note)
{
	JsonbParseState *state = NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	json_push_text(&state, "queue", note->queue);
	json_push_text(&state, "reason", note->reason);
	json_push_text(&state, "service", note->service);
	json_push_text(&state, "last_error", note->last_error);
	json_push_text(&state, "holder", note->holder);
	json_push_text(
		&state, "at",
		JsonEncodeDateTime(NULL, TimestampTzGetDatum(GetCurrentTimestamp()), TIMESTAMPTZOID, NULL));

	Jsonb *header = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));

	message_set(message, MSG_HEADERS,
				JsonbPGetDatum(json_with_member(headers_of(message), HEADER_KEY, header)), false);
}

void
dead_letter_header_remove(Message *message)
{
	Jsonb *headers = headers_of(message);

	if (headers != NULL)
	{
		headers = json_with_member(headers, HEADER_KEY, NULL);
		message_set(message, MSG_HEADERS, JsonbPGetDatum(headers), JB_ROOT_COUNT(headers) == 0);
	}
}
