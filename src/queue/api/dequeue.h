/* dbqueue.dequeue() and deq_NAME, which remove the messages that they return. */
#ifndef DBQUEUE_DEQUEUE_H
#define DBQUEUE_DEQUEUE_H

/* deq_NAME(max_messages, wait, subject, id, message_type) */
extern Datum dequeue_rows(FunctionCallInfo fcinfo, Oid relid);

#endif
