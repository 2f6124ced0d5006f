/*
 * On a server with assertions, a sample of the empty ranges that scans jump over is compared with
 * the index. A false range would strand messages, and nothing else would notice.
 */
#ifndef DBQUEUE_RANGE_AUDIT_H
#define DBQUEUE_RANGE_AUDIT_H

#include "queue/store/queue.h"

#ifdef USE_ASSERT_CHECKING
extern void range_audit(Queue *queue, Lane lane, Range skipped);
#else
#define range_audit(queue, lane, skipped) ((void) 0)
#endif

#endif
