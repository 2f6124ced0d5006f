/* Starting threads that receive no signals; see thread.h. */
#include "core/compat.h"

#include <pthread.h>

#include "net/thread.h"

sigset_t
thread_block_signals(void)
{
	sigset_t all;
	sigset_t previous;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	return previous;
}

int
thread_start(void *(*work)(void *), void *argument)
{
	sigset_t previous = thread_block_signals();
	pthread_t thread;
	int failure = pthread_create(&thread, NULL, work, argument);

	if (failure == 0)
		(void) pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return failure;
}
