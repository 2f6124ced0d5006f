/* The library's own threads, which take none of the application's signals. */
#ifndef DBQUEUE_CLIENT_THREAD_H
#define DBQUEUE_CLIENT_THREAD_H

#include <pthread.h>

/* Returns 0 or an errno. */
extern int thread_create(pthread_t *thread, void *(*work)(void *), void *argument);

#endif
