/* Numbering and writing the transaction's spooled messages. */
#ifndef DBQUEUE_FLUSH_H
#define DBQUEUE_FLUSH_H

#include "access/tupdesc.h"

/* Identifies the types of the first `count` columns. */
extern uint32 flush_shape_of(TupleDesc columns, int count);

extern void flush_now(void);

/* Just before commit or prepare. */
extern void flush_finally(bool is_preparing);

#endif
