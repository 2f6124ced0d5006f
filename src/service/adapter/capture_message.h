/*
 * Enqueuing a capture's messages. The queue is opened with the rights of the table's owner, so
 * those who write to the table need no right on it.
 */
#ifndef DBQUEUE_CAPTURE_MESSAGE_H
#define DBQUEUE_CAPTURE_MESSAGE_H

#include "utils/jsonb.h"

#include "message/message.h"
#include "queue/store/queue.h"
#include "service/adapter/capture_def.h"

/* Sends any number of messages of one operation. The caller reserves a place for each. */
typedef struct CaptureSender
{
	const Capture *capture;
	const char *operation;
	char *table;
	Queue *queue;
	Jsonb *headers; /* those that all its messages have, or NULL */
	Message message;
} CaptureSender;

extern void capture_sender_open(CaptureSender *sender, const Capture *capture,
								const char *operation);
extern void capture_sender_close(CaptureSender *sender);

/* NULL if the capture has no key_columns. */
extern Jsonb *capture_key(const Capture *capture, TupleTableSlot *row);

/* Either row, and the key, may be NULL. */
extern void capture_send_row(CaptureSender *sender, TupleTableSlot *old_row,
							 TupleTableSlot *new_row, Jsonb *key);

/* For the whole table, the partition and its constraint are NULL. */
extern void capture_send_truncate(CaptureSender *sender, const char *partition,
								  const char *constraint);

#endif
