/*
 * Settles the dates of a JSON body, and with --decimal-comma its numbers that are strings. All else
 * stays byte for byte, so no number loses a digit, and malformed text reaches the server as it is.
 */
#ifndef DBQUEUE_CLI_JSON_BODY_H
#define DBQUEUE_CLI_JSON_BODY_H

#include <jansson.h>

#include "cli/enqueue/reader.h"

/* For checking a text whose parsed value is not used. */
#define JSON_ANY_TEXT (JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL)

/* Adds the JSON value of one field to reader->body. Returns false if it refuses it. */
extern bool json_body_add_value(Reader *reader, Field *field, Span value);

/* Sends a whole body. Returns false if it refuses it, or the sender has stopped. */
extern bool json_body_send(Reader *reader, Span body);

#endif
