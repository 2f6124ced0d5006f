/* The message that a cron enqueues for a tick. */
#ifndef DBQUEUE_TICK_MESSAGE_H
#define DBQUEUE_TICK_MESSAGE_H

#include "utils/jsonb.h"

#include "message/message.h"
#include "queue/store/queue.h"

/*
 * Makes and checks the message, from the cron's options. Times in the body and the header are read
 * and written in the cron's zone, whatever the settings of the process.
 */
extern void tick_message_compose(Message *message, const Queue *queue, const char *cron_name,
								 Jsonb *options, TimestampTz tick);

#endif
