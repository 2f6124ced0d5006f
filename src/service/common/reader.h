/*
 * What the services that follow a source queue have in common: a cursor, a filter, batches that
 * are bounded in rows and bytes, and the search for the one message that makes a batch fail.
 */
#ifndef DBQUEUE_READER_H
#define DBQUEUE_READER_H

#include "message/message.h"
#include "qtm/service.h"
#include "queue/log/source.h"
#include "service/common/filter.h"
#include "service/common/schedule.h"

#define BATCH_ROWS 2000

typedef struct Reader
{
	Service service;
	Filter filter;
	Schedule schedule;

	/* Until the cursor has passed `suspect_no`, batches have at most `row_limit` rows. */
	int64 suspect_no;
	int row_limit;

	/* Of the step under way, or of the one that has just failed. */
	int rows_taken; /* with those that the filter left out */
	int64 last_taken_no;
	bool is_sending; /* an error now may be a message's fault */
} Reader;

/* One step's messages. From its beginning to its end, the QTM acts as the source's owner. */
typedef struct Batch
{
	Reader *reader;
	Queue *source;
	int64 delivered_before;
	int64 delivered;
	SourceScan scan;
	RoleSwitch saved_role;
	int row_limit;
	Size byte_limit;
	Size bytes;
	TupleTableSlot *row; /* peeked at, and not yet taken */
	bool is_full;		 /* it has looked at enough for one step, and more may follow */
} Batch;

/* These two fit ServiceKind, for a kind whose struct begins with a Reader. */
extern void reader_start(Service *service, Jsonb *options);
extern bool reader_recover(Service *service, const ErrorData *error);

typedef struct Progress
{
	int64 msg_no;
	int64 delivered;
} Progress;

extern Progress reader_progress(const Reader *reader);
extern void reader_advance(Reader *reader, int64 msg_no, int64 newly_delivered);

/* From the cursor, or from a given place. False if the source is locked. */
extern bool batch_begin(Batch *batch, Reader *reader);
extern bool batch_begin_after(Batch *batch, Reader *reader, int64 position);

/* Passes over what the filter leaves out, and says whether there is a message to take. */
extern bool batch_has_next(Batch *batch);

/* From here on, an error may be laid to this message. It is good until batch_has_next. */
extern void batch_take(Batch *batch, Message *message);

/* Moves the cursor past all that was taken or passed over. */
extern StepResult batch_end(Batch *batch);

/* Leaves the cursor where it is. */
extern void batch_close(Batch *batch);

#endif
