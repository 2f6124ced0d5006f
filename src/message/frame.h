/*
 * Messages as JSON, in the form in which they go over nng sockets. docs/protocols.md specifies it.
 */
#ifndef DBQUEUE_FRAME_H
#define DBQUEUE_FRAME_H

#include "lib/stringinfo.h"

#include "message/message.h"

/*
 * Returns "queue:subject", a zero byte, and the message as a JSON object with `seq` added. All of
 * it is UTF-8.
 */
extern StringInfo frame_for_subscribers(const char *queue, Message *message, int64 seq);

/* Appends the message as a JSON object in UTF-8, with `receipt` added unless that is NULL. */
extern void frame_append_message(StringInfo frame, Message *message, const char *receipt);

#endif
