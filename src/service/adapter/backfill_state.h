/* What a running backfill knows. */
#ifndef DBQUEUE_BACKFILL_STATE_H
#define DBQUEUE_BACKFILL_STATE_H

#include "storage/lockdefs.h"

#include "core/clock.h"
#include "service/adapter/backfill_batch.h"

typedef struct Backfill
{
	MemoryContext memory; /* outlasts the transactions */
	int batch_size;

	/* The capture as it was at the start. */
	char *name;
	char *queue;
	Oid table;
	Oid trigger;
	char *definition;
	Node *condition;

	Oid partition;
	BackfillPlace *place;
	BackfillBatch batch;

	/* What has kept it from advancing. */
	Oid locked_table;
	LOCKMODE wanted_mode;
	TransactionId last_holder;
	int holders; /* how many transactions have had the next row in turn */

	int64 estimated_rows; /* 0 if unknown */
	int64 read;
	int64 sent;
	Moment advanced_at;
	Moment recorded_at;
	Moment noticed_at;
	const char *reported_wait; /* NULL unless the view shows it as waiting */
} Backfill;

#endif
