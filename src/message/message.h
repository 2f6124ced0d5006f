/* A message in memory. message_row.h converts it to and from a row. */
#ifndef DBQUEUE_MESSAGE_H
#define DBQUEUE_MESSAGE_H

#include "catalog/queue_def.h"

/*
 * A message has a JSON body, or the typed fields of its message type, or both. One is made from the
 * other only when it is needed, by message_pack() or fields_from_body().
 */
typedef struct Message
{
	Datum values[MESSAGE_COLUMNS];
	bool nulls[MESSAGE_COLUMNS]; /* the body is null while there are only fields */
	MessageType *type;			 /* not NULL if the fields below are filled in */
	Datum fields[MAX_FIELDS];
	bool field_nulls[MAX_FIELDS];
	bool has_zero_fraction; /* fields_from_body() has read a number such as 3.0 as an integer */
} Message;

static inline void
message_set(Message *message, MessageColumn column, Datum value, bool isnull)
{
	message->values[column] = value;
	message->nulls[column] = isnull;
}

/* Takes away the message's delay and its expiry. */
static inline void
message_clear_times(Message *message)
{
	message->nulls[MSG_DUE] = true;
	message->nulls[MSG_EXPIRES] = true;
}

/* Makes the body from the fields, unless there is one. */
extern void message_pack(Message *message);

/*
 * Rewrites the dates and times in the body from the fields. A value such as "today", or a time with
 * no zone, then means to every reader what it meant to the sender. If an integer was
 * given as 3.0, it also rewrites the integers, since jsonb_populate_record() would refuse that.
 */
extern void message_pin_values(Message *message);

/* Raises an error unless the queue takes messages of this one's type. */
extern void message_check_accepted(const Message *message, const QueueDef *queue);

/* Bytes of body, subject and headers, uncompressed. */
extern Size message_size(const Message *message);

#endif
