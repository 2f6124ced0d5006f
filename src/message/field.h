/* Checking values against a message type. Every error names the field. */
#ifndef DBQUEUE_FIELD_H
#define DBQUEUE_FIELD_H

#include "utils/jsonb.h"

#include "message/message.h"

/* Checks the body against the message's type, and makes the fields from it, unless it has them. */
extern void fields_from_body(Message *message);

/* Fills in the fields of message->type from a function's arguments, starting at `first`. */
extern void fields_from_arguments(Message *message, FunctionCallInfo fcinfo, int first);

/* Refuses values that a transfer from the queue, or a restore of it, would reject. */
extern void fields_check_readable(Message *message, const QueueDef *queue);

/*
 * For a value that did not come from a body: raises an error if a body could not hold it. A JSON
 * null in a required field then counts as missing.
 */
extern void field_check_packable(Message *message, int position);

#endif
