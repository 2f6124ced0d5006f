/* Committing a backfill's work, and telling its caller and dbqueue.backfills how far it has got. */
#ifndef DBQUEUE_BACKFILL_PROGRESS_H
#define DBQUEUE_BACKFILL_PROGRESS_H

#include "service/adapter/backfill_state.h"

/* Each batch needs a new snapshot, and must be able to follow a row to its latest version. */
extern void backfill_next_transaction(void);

/* Returns the tables to read. A partition that is attached later leaves a gap of its own. */
extern List *backfill_begin(Backfill *backfill);

extern void backfill_record_progress(Backfill *backfill, const char *waiting_for);

extern void backfill_advance(Backfill *backfill);

extern void backfill_finish(const Backfill *backfill);

#endif
