/* Looking at messages in the order of their numbers, whatever their state, and discarding one. */
#ifndef DBQUEUE_BROWSE_H
#define DBQUEUE_BROWSE_H

/* qar_NAME(max_messages, after, subject, id, message_type) */
extern Datum browse_rows(FunctionCallInfo fcinfo, Oid relid);

#endif
