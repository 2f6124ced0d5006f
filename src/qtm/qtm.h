/*
 * The event loop of a QTM instance. Its companions run the same loop.
 *
 * A QTM may have several instances, each a process. It also has a number of seats, which the option
 * `tokens` sets. An instance that holds a seat is a primary, and runs the QTM's services. The
 * others stand by, and one of them takes the seat when a primary's process ends.
 *
 * Each turn of the loop does this:
 *
 * 1. It handles signals, and exits if the process is no longer wanted.
 * 2. If the catalog's revision has grown, it reads the catalog again. It creates and destroys
 *    services to match, and gives each one that stays its current definition.
 * 3. It gives one step to each service that is due (qtm/service.h).
 * 4. It sleeps until the latch is set, a service's socket is ready, or the earliest alarm.
 *
 * The latch is reset before anything is checked, so a signal that comes during a turn causes
 * another turn. No transaction is open while the process sleeps.
 */
#ifndef DBQUEUE_QTM_H
#define DBQUEUE_QTM_H

#include "qtm/service.h"

/* Runs the loop, and never returns. `kinds` ends with NULL, and is the same in every process. */
extern void qtm_run(const ServiceKind *const *kinds);

/* Returns this process's service of that kind on the queue, or NULL. */
extern Service *qtm_find_service(const ServiceKind *kind, Oid queue);

#endif
