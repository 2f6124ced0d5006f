/* Making a tick's message; see tick_message.h. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "core/settings.h"
#include "json/json.h"
#include "message/message_row.h"
#include "queue/send/compose.h"
#include "queue/send/enqueue.h"
#include "service/cron/tick_message.h"

/* A string stands for the JSON that it spells; see dbqueue._normal_json(). */
static Jsonb *
body_of(Jsonb *options)
{
	JsonbValue *body = getKeyJsonValueFromContainer(&options->root, "body", strlen("body"), NULL);

	if (body == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("a cron needs a body"));
	return body->type == jbvString ? json_parse(json_get_text(options, "body"))
								   : JsonbValueToJsonb(body);
}

static Jsonb *
header_of(const char *cron_name, TimestampTz tick)
{
	JsonbParseState *state = NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	json_push_text(&state, "name", cron_name);
	json_push_text(&state, "at",
				   JsonEncodeDateTime(NULL, TimestampTzGetDatum(tick), TIMESTAMPTZOID, NULL));
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

void
tick_message_compose(Message *message, const Queue *queue, const char *cron_name, Jsonb *options,
					 TimestampTz tick)
{
	int settings = settings_begin_portable();

	(void) set_config_option("timezone", json_get_text(options, "time_zone"), PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	enqueue_compose(message, queue, json_get_text(options, "message_type"),
					json_get_text(options, "subject"), body_of(options));
	message_set(message, MSG_HEADERS,
				JsonbPGetDatum(json_with_member(NULL, "cron", header_of(cron_name, tick))), false);

	/* A QTM has no login of its own. */
	message_set(message, MSG_SENDER, CStringGetTextDatum(GetUserNameFromId(GetUserId(), false)),
				false);
	compose_check_size(queue, message);
	settings_end_portable(settings);
}

PG_FUNCTION_INFO_V1(dbqueue_try_tick);

/* (queue, cron_name, options). Raises the error that a tick would, and enqueues nothing. */
Datum
dbqueue_try_tick(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open(text_to_cstring(PG_GETARG_TEXT_PP(0)), QUEUE_ENQUEUE);
	Message message;

	tick_message_compose(&message, queue, text_to_cstring(PG_GETARG_TEXT_PP(1)),
						 PG_GETARG_JSONB_P(2), GetCurrentTimestamp());
	(void) message_to_row(&message, queue->def, NULL);
	queue_close(queue);
	PG_RETURN_VOID();
}
