/*
 * What pollers, handlers and worker groups have done since the server started. They have no cursor
 * to count in, and any number of processes may work for one at once, so this is kept in shared
 * memory.
 */
#ifndef DBQUEUE_STATISTICS_H
#define DBQUEUE_STATISTICS_H

#include "utils/uuid.h"

/* Counts if and when the transaction commits. */
extern void statistics_count(const pg_uuid_t *service, Oid queue, int64 delivered);

/* At once; NULL clears it. It is shown to those who may read the queue. */
extern void statistics_set_error(const pg_uuid_t *service, Oid queue, const char *error);

#endif
