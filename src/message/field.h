/* Checking values against a message type. Every error names the field. */
#ifndef DBQUEUE_FIELD_H
#define DBQUEUE_FIELD_H

#include "utils/jsonb.h"

#include "message/message.h"

/* Both fill in message->fields, for message->type. */
extern void fields_from_json(Message *message, Jsonb *body);
extern void fields_from_arguments(Message *message, FunctionCallInfo fcinfo, int first);

/* Refuses values that a transfer from the queue, or a restore of it, would reject. */
extern void fields_check_readable(Message *message, const QueueDef *queue);

/* For a value that did not come from a body. A required JSON null then counts as missing. */
extern void field_check_packable(Message *message, int position);

#endif
