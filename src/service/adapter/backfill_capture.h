/* Finding the capture of a backfill, and checking that the caller may send its table's rows. */
#ifndef DBQUEUE_BACKFILL_CAPTURE_H
#define DBQUEUE_BACKFILL_CAPTURE_H

#include "service/adapter/backfill_state.h"

/* Locks the captured table, and returns its capture's trigger. */
extern const Trigger *backfill_open_table(const Backfill *backfill, Relation *table);

extern void backfill_require_enabled(const Backfill *backfill, Relation table,
									 const Trigger *trigger);

extern void backfill_find_capture(Backfill *backfill, const char *address);

#endif
