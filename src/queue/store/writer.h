/*
 * Every row that the engine puts into a queue's table goes through a writer. The writer buffers
 * rows, keeps up all the indexes, and cuts the empty ranges where the new entries lie
 * (queue/lane/ranges.h). The last cuts are made by writer_finish(), so the transaction must not
 * commit without that call.
 */
#ifndef DBQUEUE_WRITER_H
#define DBQUEUE_WRITER_H

#include "queue/store/queue.h"

typedef struct Writer Writer;

typedef enum WriteKind
{
	WRITE_NEW_MESSAGES,
	WRITE_NEW_VERSIONS /* of rows that the caller has claimed */
} WriteKind;

extern Writer *writer_begin(Queue *queue, WriteKind kind);

/* For a new message. The writer frees the row, by the next drain at the latest. */
extern void writer_add(Writer *writer, HeapTuple row);

/* Updates a row that the caller has locked, and likewise frees the new one. Returns its place. */
extern ItemPointerData writer_update(Writer *writer, ItemPointer old, HeapTuple row);

/* Writes the buffered rows and their index entries, after which their memory may be reused. */
extern void writer_drain(Writer *writer);

/* Drains and frees the writer. Returns how many rows were written. */
extern int64 writer_finish(Writer *writer);

#endif
