/* Messages as they go over nng sockets. */
#ifndef DBQUEUE_FRAME_H
#define DBQUEUE_FRAME_H

#include "lib/stringinfo.h"

#include "message/message.h"

/* "queue:subject", a zero byte, and the message as a JSON object with `seq` added; all in UTF-8. */
extern StringInfo frame_for_subscribers(const char *queue, Message *message, int64 seq);

/* The message as a JSON object in UTF-8, with `receipt` added unless that is NULL. */
extern void frame_append_message(StringInfo frame, Message *message, const char *receipt);

#endif
