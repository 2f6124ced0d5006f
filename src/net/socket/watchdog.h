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

/* What is known of one listener since the last look at its statistics. */
typedef struct ListenerWatch
{
	uint64 suspicious_errors; /* its count of errors that may be EPIPE, at the last probe */
	uint64 activity;		  /* its count of handshakes, good and bad */
	int probes;				  /* sent since the listener last showed life */
	pgsocket probe;			  /* the connection of the last probe, while that is open */
} ListenerWatch;

#define LISTENER_WATCH_INITIALIZER ((ListenerWatch){.probe = PGINVALID_SOCKET})

/* Has the listener got the first fault? Call it about once a second, with fresh statistics. */
extern bool watchdog_listener_is_deaf(ListenerWatch *watch, nng_listener listener, nng_stat *all);
extern void watchdog_forget_listener(ListenerWatch *watch);

/* Returns the value of one of nng's statistics, or 0 if the scope has none of that name. */
extern uint64 watchdog_statistic(nng_stat *scope, const char *name);

/* An nng_pipe_cb, for NNG_PIPE_EV_REM_POST. */
extern void watchdog_note_disconnect(nng_pipe pipe, nng_pipe_ev event, void *argument);

/*
 * Closes the socket. After a few seconds it gives up and returns false; the socket's callbacks may
 * then still come.
 */
extern bool watchdog_close(nng_socket socket);

/*
 * Has nng got the second fault, so that connections no longer end? Only a new process helps then.
 */
extern bool watchdog_nng_is_stuck(void);

#endif
