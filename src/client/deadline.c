/* Deadlines on the monotonic clock. */
#include <time.h>

#include "client/deadline.h"

static Deadline
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (Deadline) time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

Deadline
deadline_after(int wait_ms)
{
	return wait_ms < 0 ? DEADLINE_NEVER : now() + wait_ms;
}

int
deadline_left(Deadline deadline, int limit)
{
	int64_t left = deadline - now();

	return left < 0 ? 0 : left > limit ? limit : (int) left;
}

void
deadline_init_condition(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}

void
deadline_wait(Deadline deadline, pthread_cond_t *condition, pthread_mutex_t *lock)
{
	struct timespec until = {.tv_sec = deadline / 1000, .tv_nsec = deadline % 1000 * 1000000};

	if (deadline == DEADLINE_NEVER)
		pthread_cond_wait(condition, lock);
	else
		pthread_cond_timedwait(condition, lock, &until);
}
