/* Converts between a Message and a row of a queue's table, whether that is packaged or visible. */
#ifndef DBQUEUE_MESSAGE_ROW_H
#define DBQUEUE_MESSAGE_ROW_H

#include "executor/tuptable.h"

#include "message/message.h"

/* The message points into the row, but values that are stored out of line are fetched. */
extern void message_from_row(Message *message, const QueueDef *queue, TupleTableSlot *row);

/* A row for the queue's table, with no lease. Converts between the layouts as needed. */
extern HeapTuple message_to_row(Message *message, const QueueDef *queue, const char *holder);

#endif
