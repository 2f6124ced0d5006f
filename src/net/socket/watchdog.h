/*
 * Finds two faults from which nng never recovers. nng 1.5 has both, and 1.12 the second.
 *
 * - A peer that hangs up before the handshake is written causes EPIPE, which the listener takes for
 *   its own closing. It then lets peers connect, but hands none to the socket.
 * - Closing a connection just as a part of a message comes or goes can leave the one thread that
 *   ends connections waiting for ever.
 */
#ifndef DBQUEUE_WATCHDOG_H
#define DBQUEUE_WATCHDOG_H

#include <nng/nng.h>

typedef struct ListenerWatch
{
	uint64 suspicious_errors;
	uint64 activity;
	int probes; /* sent since the listener last showed life */
	pgsocket probe;
} ListenerWatch;

#define LISTENER_WATCH_INITIALIZER ((ListenerWatch){.probe = PGINVALID_SOCKET})

/* To be called about once a second, with fresh statistics. */
extern bool watchdog_listener_is_deaf(ListenerWatch *watch, nng_listener listener, nng_stat *all);
extern void watchdog_forget_listener(ListenerWatch *watch);

/* 0 if there is none of that name. */
extern uint64 watchdog_statistic(nng_stat *scope, const char *name);

/* An nng_pipe_cb, for NNG_PIPE_EV_REM_POST. */
extern void watchdog_note_disconnect(nng_pipe pipe, nng_pipe_ev event, void *argument);

/* Gives up after a few seconds and returns false; the socket's callbacks may then still come. */
extern bool watchdog_close(nng_socket socket);

/* True if connections no longer end. Only a new process helps then. */
extern bool watchdog_nng_is_stuck(void);

#endif
