/* A deadline is a moment on the monotonic clock, in milliseconds. */
#ifndef DBQUEUE_CLIENT_DEADLINE_H
#define DBQUEUE_CLIENT_DEADLINE_H

#include <pthread.h>
#include <stdint.h>

typedef int64_t Deadline;

#define DEADLINE_NEVER (INT64_MAX / 2)

/* Returns the moment `wait_ms` from now, or DEADLINE_NEVER if that is negative. */
extern Deadline deadline_after(int wait_ms);

/*
 * Returns the milliseconds that are left, from 0 to `limit`. So deadline_left(deadline, 1) is 0
 * exactly when the deadline has passed.
 */
extern int deadline_left(Deadline deadline, int limit);

/* Initializes a condition variable that uses the monotonic clock, as deadline_wait requires. */
extern void deadline_init_condition(pthread_cond_t *condition);

/* Waits until the condition is signalled or the deadline passes. It may also return early. */
extern void deadline_wait(Deadline deadline, pthread_cond_t *condition, pthread_mutex_t *lock);

#endif
