/* Finding cycles of transfers by a message's route; see route.h. */
#include "core/compat.h"

#include "utils/builtins.h"

#include "queue/send/enqueue.h"
#include "service/transfer/route.h"

char *
route_leave(const QueueDef *source, text *source_address, TupleTableSlot *row, Message *message)
{
	if (message->nulls[MSG_ORIGIN])
	{
		message_set(message, MSG_ORIGIN, PointerGetDatum(source_address), false);
		return NULL;
	}

	bool is_empty;
	Datum route = slot_getattr(row, source->holder_column + 1, &is_empty);
	char *address = text_to_cstring(source_address);

	return is_empty ? address : psprintf("%s %s", TextDatumGetCString(route), address);
}

static bool
has_passed(const Message *message, const char *route, const char *address)
{
	return strcmp(TextDatumGetCString(message->values[MSG_ORIGIN]), address) == 0 ||
		   (route != NULL && strstr(psprintf(" %s ", route), psprintf(" %s ", address)) != NULL);
}

void
route_arrive(Queue *target, const char *target_address, Message *message, const char *route)
{
	/* Only a source queue passes messages on, so a target queue needs no route. */
	if (!target->def->is_source)
		route = NULL;
	else if (has_passed(message, route, target_address))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the message has been in queue \"%s\" before, so the transfers form a cycle",
					   target_address),
				errhint("Drop one of the transfers on its way."));
	enqueue_held_message(target, message, route);
}
