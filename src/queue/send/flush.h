/* Numbering and writing the transaction's spooled messages. */
#ifndef DBQUEUE_FLUSH_H
#define DBQUEUE_FLUSH_H

#include "access/htup.h"

#include "catalog/queue_def.h"

/*
 * A hash of the types of the first `count` columns. It shows whether a table has been altered since
 * a row was spooled for it.
 */
extern uint32 flush_shape_of(TupleDesc columns, int count);

/* Raises an error if it has. */
extern void flush_check_shape(const QueueDef *queue, uint32 shape, HeapTuple row);

/*
 * Writes the messages now, and makes them visible to the rest of the transaction. In a source queue
 * this holds the watermark until the transaction ends.
 */
extern void flush_now(void);

/* Just before commit or prepare. Nothing can be enqueued after it. */
extern void flush_finally(bool is_preparing);

#endif
