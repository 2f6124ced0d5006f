/* The result of a function that returns messages. */
#ifndef DBQUEUE_OUTPUT_H
#define DBQUEUE_OUTPUT_H

#include "funcapi.h"

#include "message/message.h"
#include "queue/store/queue.h"

typedef struct Output
{
	ReturnSetInfo *result;
	MemoryContext scratch;

	/*
	 * Values that are stored out of line may stay there, as in the result of a query on the table.
	 * The caller then keeps its lock and its snapshot. It spares holding a batch of large messages
	 * in memory, but the result no longer outlives a TRUNCATE, as that of dequeue() must.
	 */
	bool points_into_table;
} Output;

extern void output_begin(Output *output, FunctionCallInfo fcinfo);

/* As a dbqueue.message, followed by the receipt if there is one. */
extern void output_message(Output *output, Message *message, const char *receipt);

/* Likewise, for a row of the queue's table. */
extern void output_converted(Output *output, const Queue *queue, TupleTableSlot *row,
							 const char *receipt);

/* One row of the result as it is. Values that are stored out of line are fetched. */
extern void output_values(Output *output, Datum *values, bool *nulls, int count);

/* output_packed() returns a row as a dbqueue.message, and output_row() with its table's columns. */
extern void output_packed(Output *output, const Queue *queue, TupleTableSlot *row);
extern void output_row(Output *output, const Queue *queue, TupleTableSlot *row);

#endif
