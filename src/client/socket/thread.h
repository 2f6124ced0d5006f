/* Starts the library's own threads. They block every signal, so that the application gets them. */
#ifndef DBQUEUE_CLIENT_THREAD_H
#define DBQUEUE_CLIENT_THREAD_H

#include <pthread.h>

/* Returns 0 or an errno. */
extern int thread_create(pthread_t *thread, void *(*work)(void *), void *argument);

#endif
