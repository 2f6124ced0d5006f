/*
 * Companions: the processes in which a QTM's primary runs users' code.
 *
 * A companion is connected as the owner of its services, so there is no stronger role for that code
 * to return to, not even in a deferred trigger. It runs the same event loop as a QTM, for the
 * services of one owner and one kind. In the QTM itself each such service has a proxy, which keeps
 * the companions that it needs on the roster.
 *
 * A kind says how many companions it may have. The first always runs. Each further one runs only
 * while all before it are held up in a long step.
 */
#ifndef DBQUEUE_COMPANION_H
#define DBQUEUE_COMPANION_H

#include "qtm/service.h"

/*
 * Returns what this process runs for a service of that kind and owner: the kind itself, its proxy,
 * or NULL for nothing. `kind_number` is the kind's place in the list of kinds.
 */
extern const ServiceKind *companion_choose_kind(const ServiceKind *kind, int kind_number,
												Oid owner);

/*
 * Locks the service's queue, and limits the step's waits for further locks. Returns false if the
 * queue is locked, is gone, or has passed to another owner.
 */
extern bool companion_lock_queue(Service *service);

/*
 * Releases LOCK_CATALOG and LOCK_CURSOR early. A step calls it once it has picked its work, since
 * users' code may take long and must not hold up administrators.
 */
extern void companion_release_catalog(Service *service);

#endif
