/* Checking values against a message type. Every error names the field. */
#ifndef DBQUEUE_FIELD_H
#define DBQUEUE_FIELD_H

#include "utils/jsonb.h"

#include "queue/message.h"

/* Both fill in message->fields, for message->type. */
extern void fields_from_json(Message *message, Jsonb *body);
extern void fields_from_arguments(Message *message, FunctionCallInfo fcinfo, int first);

#endif
