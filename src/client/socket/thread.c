/* A new thread inherits its creator's signal mask, so all signals are blocked while it starts. */
#include <signal.h>

#include "client/socket/thread.h"

int
thread_create(pthread_t *thread, void *(*work)(void *), void *argument)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int failure = pthread_create(thread, NULL, work, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return failure;
}
