/* Turns the JSON objects that the server sends into dbqueue_message structs. */
#ifndef DBQUEUE_CLIENT_DECODE_H
#define DBQUEUE_CLIENT_DECODE_H

#include "client/span.h"
#include "dbqueue.h"

/* Returns the message in a single allocation, which the caller frees. `topic` may be NULL. */
extern dbqueue_message *decode_message(Span json, const char *topic, dbqueue_error *error);

/* Decodes one message and appends it to the list. Returns 0 or -1. */
extern int decode_into(dbqueue_messages *messages, Span json, dbqueue_error *error);

/* Fills an empty list from {"messages":[...]}, and returns 0 or -1. */
extern int decode_reply(dbqueue_messages *messages, Span reply, dbqueue_error *error);

#endif
