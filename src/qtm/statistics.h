/*
 * What pollers, handlers and worker groups have done since the server started. They have no cursor
 * to count in, and any number of processes may work for one of them at once, so the counts are kept
 * in shared memory. An entry also has an error that outlasts the step which met it: a handler's
 * last failure, a row that a poller cannot take, or why a transfer's last window failed.
 */
#ifndef DBQUEUE_STATISTICS_H
#define DBQUEUE_STATISTICS_H

#include "utils/uuid.h"

/* Adds to the service's count, if and when the transaction commits. */
extern void statistics_count(const pg_uuid_t *service, Oid queue, int64 delivered);

/*
 * Sets the service's last error at once, or clears it if `error` is NULL. It is shown only to those
 * who may read the queue.
 */
extern void statistics_set_error(const pg_uuid_t *service, Oid queue, const char *error);

#endif
