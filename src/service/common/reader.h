/*
 * What transfers and plain publishers have in common as readers of a source queue: a cursor, a
 * filter, and batches that are bounded in rows and bytes.
 *
 * When a batch fails, the error need not say which message caused it. So the reader tries again
 * with half as many rows, and so on, until a batch of one row fails. That message then blocks the
 * service.
 */
#ifndef DBQUEUE_READER_H
#define DBQUEUE_READER_H

#include "message/message.h"
#include "qtm/service.h"
#include "queue/log/source.h"
#include "service/common/filter.h"
#include "service/common/progress.h"
#include "service/common/schedule.h"

#define BATCH_ROWS 2000

typedef struct Reader
{
	Service service;
	Filter filter;
	Schedule schedule;

	/*
	 * After a failure: until the cursor has passed `suspect_no`, batches have at most `row_limit`
	 * rows.
	 */
	int64 suspect_no;
	int row_limit;

	/* These describe the batch of the step under way, or of the one that has just failed. */
	int rows_taken; /* with those that the filter left out */
	int64 last_taken_no;
	bool is_sending; /* an error now may be a message's fault */
} Reader;

/* One step's messages. From its beginning to its end, the QTM acts as the source's owner. */
typedef struct Batch
{
	Reader *reader;
	Queue *source;
	int64 delivered_before; /* by the service, in all its earlier steps */
	int64 delivered;		/* the messages taken in this batch */
	SourceScan scan;
	RoleSwitch saved_role;
	int row_limit;
	Size byte_limit;
	Size bytes;
	TupleTableSlot *row; /* peeked at, and not yet taken */
	bool is_full;		 /* it has looked at enough for one step, and more may follow */
} Batch;

/*
 * These two are a ServiceKind's `start` and `recover`, for a kind whose struct begins with a
 * Reader.
 */
extern void reader_start(Service *service, Jsonb *options);
extern bool reader_recover(Service *service, const ErrorData *error);

/* These read and move the cursor. Call them outside a batch. */
extern Progress reader_progress(const Reader *reader);
extern void reader_advance(Reader *reader, int64 msg_no, int64 newly_delivered);

/*
 * These begin a batch after the cursor, or after a given number. They return false if the source is
 * locked.
 */
extern bool batch_begin(Batch *batch, Reader *reader);
extern bool batch_begin_after(Batch *batch, Reader *reader, int64 position);

/* Passes over what the filter leaves out, and says whether there is a message to take. */
extern bool batch_has_next(Batch *batch);

/*
 * Takes the message that batch_has_next found. It is valid until the next batch_has_next. From here
 * on, an error may be blamed on a message of this batch.
 */
extern void batch_take(Batch *batch, Message *message);

/* Ends the batch, and moves the cursor past all that was taken or passed over. */
extern StepResult batch_end(Batch *batch);

/* Ends the batch, and leaves the cursor where it is. */
extern void batch_close(Batch *batch);

#endif
