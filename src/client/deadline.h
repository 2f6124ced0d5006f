/* Moments on the monotonic clock, in milliseconds. */
#ifndef DBQUEUE_CLIENT_DEADLINE_H
#define DBQUEUE_CLIENT_DEADLINE_H

#include <pthread.h>
#include <stdint.h>

typedef int64_t Deadline;

#define DEADLINE_NEVER (INT64_MAX / 2)

/* A negative wait never ends. */
extern Deadline deadline_after(int wait_ms);

/* The milliseconds that are left: at least 0, and at most `limit`. */
extern int deadline_left(Deadline deadline, int limit);

/* deadline_wait needs a condition that was made here. It may return early. */
extern void deadline_init_condition(pthread_cond_t *condition);
extern void deadline_wait(Deadline deadline, pthread_cond_t *condition, pthread_mutex_t *lock);

#endif
