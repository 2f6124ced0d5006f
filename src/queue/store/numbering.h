/*
 * Message numbers, which are drawn at commit.
 *
 * A transaction reserves a run of numbers, writes its rows and commits, holding no lock in between.
 * In a source queue the run stays open until the commit is visible. The lowest open number is the
 * watermark: a snapshot taken after reading it sees every row below it that will ever exist, so a
 * service's cursor may move up to there.
 *
 * A prepared transaction must not hold the watermark. In a source queue it stages its rows under
 * negative numbers, and the queue's QTM gives them real ones after COMMIT PREPARED.
 */
#ifndef DBQUEUE_NUMBERING_H
#define DBQUEUE_NUMBERING_H

#include "utils/relcache.h"

#include "queue/store/state.h"

#define STAGED_NUMBER(number) (PG_INT64_MIN + (number))

typedef struct Watermark
{
	int64 number;		   /* the lowest that may still appear */
	XLogRecPtr commit_lsn; /* every commit below the watermark ends at or before it */
	int64 first_number;
	uint64 incarnation;
} Watermark;

/* A number that no message of the queue, past or present, can be above. */
extern int64 numbering_floor(const QueueDef *queue, Relation table, Relation index);

/* Returns the first of `count` numbers. */
extern int64 numbering_reserve(QueueState *state, int64 count, int64 *open_run);

extern Watermark numbering_watermark(QueueState *state);

/* These two need the state's lock. */
extern void numbering_restart(QueueState *state, int64 floor);
extern void numbering_close_run(QueueState *state, int64 first);

#endif
