/* Probing nng for the two faults that watchdog.h describes. */
#include "core/compat.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "utils/memutils.h"

#include "core/clock.h"
#include "net/socket/watchdog.h"
#include "net/thread.h"

#include <nng/protocol/bus0/bus.h>

#define UNANSWERED_PROBES 3
#define CLOSE_LIMIT_MS 4000
#define TRIAL_INTERVAL_MS 10000
#define TRIAL_URL "inproc://dbqueue-watchdog"

/* This is not a valid start of nng's handshake, nor of TLS's. */
#define PROBE_TEXT "dbqueue probe"

typedef union Address
{
	struct sockaddr any;
	struct sockaddr_un local;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
} Address;

typedef struct Closing
{
	nng_socket socket;
	atomic_bool is_done;
} Closing;

static atomic_bool has_disconnected;
static bool is_stuck;

/* Gets the address that the listener is bound to. Returns its length, or 0 if there is none. */
static socklen_t
address_of(nng_listener listener, Address *address)
{
	nng_sockaddr bound;

	memset(address, 0, sizeof(Address));
	if (nng_listener_get_addr(listener, NNG_OPT_LOCADDR, &bound) != 0)
		return 0;
	switch (bound.s_family)
	{
		case NNG_AF_IPC:
			address->local.sun_family = AF_UNIX;
			strlcpy(address->local.sun_path, bound.s_ipc.sa_path, sizeof(address->local.sun_path));
			return sizeof(address->local);
		case NNG_AF_INET:
			address->v4 = (struct sockaddr_in){.sin_family = AF_INET,
											   .sin_port = bound.s_in.sa_port,
											   .sin_addr.s_addr = bound.s_in.sa_addr};
			return sizeof(address->v4);
		case NNG_AF_INET6:
			address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
												.sin6_port = bound.s_in6.sa_port,
												.sin6_scope_id = bound.s_in6.sa_scope};
			memcpy(&address->v6.sin6_addr, bound.s_in6.sa_addr, sizeof(address->v6.sin6_addr));
			return sizeof(address->v6);
		default:
			return 0;
	}
}

/*
 * Connects to the listener and sends a bad handshake, which a live listener counts. The connection
 * stays open until the next look, since hanging up early could cause the very fault.
 */
static pgsocket
send_probe(nng_listener listener)
{
	Address address;
	socklen_t length = address_of(listener, &address);
	pgsocket probe = length == 0 ? PGINVALID_SOCKET : socket(address.any.sa_family, SOCK_STREAM, 0);
	struct timeval limit = {.tv_usec = 100000};

	if (probe == PGINVALID_SOCKET)
		return PGINVALID_SOCKET;
	(void) setsockopt(probe, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	if (connect(probe, &address.any, length) == 0 &&
		send(probe, PROBE_TEXT, sizeof(PROBE_TEXT), MSG_NOSIGNAL) > 0)
		return probe;
	close(probe);
	return PGINVALID_SOCKET;
}

void
watchdog_forget_listener(ListenerWatch *watch)
{
	if (watch->probe != PGINVALID_SOCKET)
		close(watch->probe);
	watch->probe = PGINVALID_SOCKET;
}

uint64
watchdog_statistic(nng_stat *scope, const char *name)
{
	nng_stat *stat = nng_stat_find(scope, name);

	return stat != NULL ? nng_stat_value(stat) : 0;
}

/*
 * Finds the listener's statistics. nng_stat_find_listener will not do: it returns those of the
 * first listener, whichever it is asked for.
 */
static nng_stat *
statistics_of(nng_listener listener, nng_stat *all)
{
	nng_stat *scope = nng_stat_child(all);

	while (scope != NULL && (strcmp(nng_stat_name(scope), "listener") != 0 ||
							 watchdog_statistic(scope, "id") != listener.id))
		scope = nng_stat_next(scope);
	return scope;
}

/*
 * nng counts EPIPE together with harmless errors, so each such error calls for a probe. The
 * listener is deaf if it counts none of several probes in a row.
 */
bool
watchdog_listener_is_deaf(ListenerWatch *watch, nng_listener listener, nng_stat *all)
{
	nng_stat *own = statistics_of(listener, all);
	uint64 suspicious = watchdog_statistic(own, "other");
	uint64 activity = watchdog_statistic(own, "accept") + watchdog_statistic(own, "proto") +
					  watchdog_statistic(own, "auth");
	bool is_new_suspect = suspicious != watch->suspicious_errors;
	bool is_silent = watch->probes > 0 && activity == watch->activity;

	watchdog_forget_listener(watch);
	watch->activity = activity;
	if (is_new_suspect || !is_silent)
		watch->probes = 0;
	if (watch->probes == UNANSWERED_PROBES)
		return true;
	if ((is_new_suspect || is_silent) && (watch->probe = send_probe(listener)) != PGINVALID_SOCKET)
	{
		/*
		 * The error counts as seen only once a probe has gone, since a deaf listener gives no
		 * second sign.
		 */
		watch->suspicious_errors = suspicious;
		watch->probes++;
	}
	return false;
}

void
watchdog_note_disconnect(nng_pipe pipe, nng_pipe_ev event, void *argument)
{
	atomic_store(&has_disconnected, true);
}

static void *
close_socket(void *argument)
{
	Closing *closing = argument;

	(void) nng_close(closing->socket);
	atomic_store(&closing->is_done, true);
	return NULL;
}

/* nng_close waits for every connection to end, so it runs in a thread that can be left behind. */
bool
watchdog_close(nng_socket socket)
{
	Closing *closing = MemoryContextAllocZero(TopMemoryContext, sizeof(Closing));
	int limit_ms = is_stuck ? CLOSE_LIMIT_MS / 100 : CLOSE_LIMIT_MS;

	closing->socket = socket;
	if (thread_start(close_socket, closing) != 0)
		(void) close_socket(closing);

	for (int waited_ms = 0; !atomic_load(&closing->is_done); waited_ms++)
	{
		if (waited_ms == limit_ms)
		{
			is_stuck = true;
			return false;
		}
		pg_usleep(1000);
	}
	pfree(closing);
	return true;
}

/*
 * If connections have ended since the last trial, it makes one of its own, and sees whether that
 * ends too.
 */
bool
watchdog_nng_is_stuck(void)
{
	static Moment tried_at;
	nng_socket trial;

	if (!is_stuck && clock_has_run(tried_at, TRIAL_INTERVAL_MS) &&
		atomic_exchange(&has_disconnected, false) && nng_bus0_open(&trial) == 0)
	{
		tried_at = clock_now();
		if (nng_listen(trial, TRIAL_URL, NULL, 0) == 0)
			(void) nng_dial(trial, TRIAL_URL, NULL, 0);
		(void) watchdog_close(trial);
	}
	return is_stuck;
}
