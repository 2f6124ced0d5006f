/* Dials, redials and closes the socket of a subscriber, a listener or a worker. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/error.h"
#include "client/socket/link.h"
#include "client/socket/thread.h"

#define FIRST_REDIAL_MS 50
#define LONGEST_REDIAL_MS 1000
#define NEW_DIALER_MS 5000
#define CLOSE_LIMIT_MS 1000

void
link_notice(Link *link, const char *format, ...)
{
	char notice[sizeof(link->last_notice)];
	va_list arguments;

	if (link->on_notice == NULL)
		return;
	va_start(arguments, format);
	vsnprintf(notice, sizeof(notice), format, arguments);
	va_end(arguments);

	pthread_mutex_lock(&link->lock);
	if (!link->is_closing && strcmp(notice, link->last_notice) != 0)
	{
		memcpy(link->last_notice, notice, strlen(notice) + 1);
		link->notices_under_way++;
		pthread_mutex_unlock(&link->lock);
		link->on_notice(link->notice_argument, notice);
		pthread_mutex_lock(&link->lock);
		link->notices_under_way--;
		pthread_cond_broadcast(&link->changed);
	}
	pthread_mutex_unlock(&link->lock);
}

int
link_error(const char *url, int failure, dbqueue_error *error)
{
	return error_set(error, SQLSTATE_CONNECTION_FAILURE, "could not use \"%s\": %s", url,
					 nng_strerror(failure));
}

/*
 * nng calls this as connections come and go. A connection is counted at ADD_PRE, before it can
 * carry a request. If the peer speaks another protocol, nng drops it without an ADD_POST.
 */
static void
on_pipe_event(nng_pipe pipe, nng_pipe_ev event, void *argument)
{
	Link *link = argument;

	(void) pipe;
	pthread_mutex_lock(&link->lock);
	bool was_accepted = link->is_accepted;

	link->is_accepted = event == NNG_PIPE_EV_ADD_POST;
	link->connections += (event == NNG_PIPE_EV_ADD_PRE) - (event == NNG_PIPE_EV_REM_POST);
	link->redial_at = deadline_after(NEW_DIALER_MS);
	pthread_cond_broadcast(&link->changed);
	pthread_mutex_unlock(&link->lock);

	if (event == NNG_PIPE_EV_ADD_PRE)
		return;
	if (event == NNG_PIPE_EV_ADD_POST)
		link_notice(link, "connected to %s", link->url);
	else if (was_accepted)
		link_notice(link, "reconnecting to %s", link->url);
	else
		link_notice(
			link,
			"%s is another kind of service: a plain publisher takes subscribers, a certified one listeners",
			link->url);
}

/* Whether the first attempt's failure may just mean that the service is not up yet. */
static bool
is_absent(int failure)
{
	return failure == NNG_ECONNREFUSED || failure == NNG_ECONNRESET || failure == NNG_ECONNSHUT ||
		   failure == NNG_ECONNABORTED || failure == NNG_ECLOSED || failure == NNG_ENOENT ||
		   failure == NNG_ETIMEDOUT || failure == NNG_EUNREACHABLE;
}

/* For a TLS url, gives the dialer the certificates against which to check the server's. */
static int
trust(nng_dialer dialer, const char *url, const char *ca_file, dbqueue_error *error)
{
	if (strncmp(url, "tls+", 4) != 0 && strncmp(url, "wss", 3) != 0)
		return 0;
	if (ca_file == NULL)
		return error_set(error, SQLSTATE_INVALID_PARAMETER,
						 "\"%s\" needs a CA file, to check the server's certificate", url);

	int failure = nng_dialer_set_string(dialer, NNG_OPT_TLS_CA_FILE, ca_file);

	if (failure != 0)
		return error_set(error, SQLSTATE_INVALID_PARAMETER, "could not load CA file \"%s\": %s",
						 ca_file, nng_strerror(failure));
	return 0;
}

static int
create_dialer(const Link *link, nng_dialer *dialer, dbqueue_error *error)
{
	int failure = nng_dialer_create(dialer, link->socket, link->url);

	if (failure != 0)
	{
		error_set(error, SQLSTATE_INVALID_PARAMETER, "invalid url \"%s\": %s", link->url,
				  nng_strerror(failure));
		return error_add_hint(error, "A url looks like tcp://HOST:PORT or ipc:///PATH.");
	}

	/* Only some transports have keepalives, so a failure is ignored. */
	(void) nng_dialer_set_bool(*dialer, NNG_OPT_TCP_KEEPALIVE, true);
	return trust(*dialer, link->url, link->ca_file, error);
}

/*
 * An nng dialer gives up for good if its peer hangs up during the handshake, and on some transports
 * waits for ever if the peer says nothing. So one that has had no success for a while is replaced.
 */
void
link_tend(Link *link)
{
	nng_dialer fresh = NNG_DIALER_INITIALIZER;
	dbqueue_error error;

	pthread_mutex_lock(&link->lock);
	nng_dialer old = link->dialer;
	bool is_due =
		!link->is_closing && link->connections == 0 && deadline_left(link->redial_at, 1) == 0;

	if (is_due)
		link->redial_at = deadline_after(NEW_DIALER_MS);
	pthread_mutex_unlock(&link->lock);
	if (!is_due)
		return;

	(void) nng_dialer_close(old);
	if (create_dialer(link, &fresh, &error) == 0)
		(void) nng_dialer_start(fresh, NNG_FLAG_NONBLOCK);
	else
		link_notice(link, "%s", error.message);
	pthread_mutex_lock(&link->lock);
	link->dialer = fresh;
	pthread_mutex_unlock(&link->lock);
}

/*
 * Makes the first attempt to connect. If the service is not up yet, dialing goes on in the
 * background.
 */
static int
dial(Link *link, dbqueue_error *error)
{
	(void) nng_socket_set_ms(link->socket, NNG_OPT_RECONNMINT, FIRST_REDIAL_MS);
	(void) nng_socket_set_ms(link->socket, NNG_OPT_RECONNMAXT, LONGEST_REDIAL_MS);
	(void) nng_socket_set_size(link->socket, NNG_OPT_RECVMAXSZ, 0);
	(void) nng_pipe_notify(link->socket, NNG_PIPE_EV_ADD_PRE, on_pipe_event, link);
	(void) nng_pipe_notify(link->socket, NNG_PIPE_EV_ADD_POST, on_pipe_event, link);
	(void) nng_pipe_notify(link->socket, NNG_PIPE_EV_REM_POST, on_pipe_event, link);
	if (create_dialer(link, &link->dialer, error) < 0)
		return -1;

	/* The first attempt blocks, because nng does not say why a background attempt failed. */
	int failure = nng_dialer_start(link->dialer, 0);

	if (is_absent(failure))
	{
		link_notice(link, "waiting for %s: %s", link->url, nng_strerror(failure));
		link->redial_at = 0;
		link_tend(link);
	}
	else if (failure != 0)
		return error_set(error, SQLSTATE_CANNOT_CONNECT, "could not connect to \"%s\": %s",
						 link->url, nng_strerror(failure));
	return 0;
}

Link *
link_open(nng_socket socket, const char *url, const dbqueue_socket_options *options,
		  dbqueue_error *error)
{
	Link *link = malloc(sizeof(Link));

	if (link == NULL)
	{
		/* The socket has never had a connection, so nng_close cannot get stuck. */
		(void) nng_close(socket);
		error_no_memory(error);
		return NULL;
	}
	*link = (Link){.socket = socket,
				   .url = strdup(url != NULL ? url : ""),
				   .ca_file = options->ca_file != NULL ? strdup(options->ca_file) : NULL,
				   .redial_at = deadline_after(NEW_DIALER_MS),
				   .on_notice = options->on_notice,
				   .notice_argument = options->notice_argument};
	pthread_mutex_init(&link->lock, NULL);
	deadline_init_condition(&link->changed);

	int status = link->url != NULL ? dial(link, error) : error_no_memory(error);

	if (status == 0)
		return link;
	link_close(link);
	return NULL;
}

void
link_begin_closing(Link *link)
{
	pthread_mutex_lock(&link->lock);
	link->is_closing = true;
	pthread_cond_broadcast(&link->changed);

	/* The application may free the notices' argument as soon as the close returns. */
	while (link->notices_under_way > 0)
		deadline_wait(DEADLINE_NEVER, &link->changed, &link->lock);
	pthread_mutex_unlock(&link->lock);
}

static void
free_link(Link *link)
{
	pthread_cond_destroy(&link->changed);
	pthread_mutex_destroy(&link->lock);
	free(link->ca_file);
	free(link->url);
	free(link);
}

/* The body of the closing thread. */
static void *
close_socket(void *argument)
{
	Link *link = argument;

	if (link->hang_up != NULL)
		link->hang_up(link);

	/* nng_close waits until the connection has ended, so no callback comes after it. */
	(void) nng_close(link->socket);

	pthread_mutex_lock(&link->lock);
	bool is_abandoned = link->is_abandoned;

	link->is_closed = true;
	pthread_cond_broadcast(&link->changed);
	pthread_mutex_unlock(&link->lock);
	if (is_abandoned)
		free_link(link);
	return NULL;
}

void
link_close(Link *link)
{
	pthread_t closer;

	link_begin_closing(link);
	if (thread_create(&closer, close_socket, link) != 0)
	{
		/*
		 * With no thread to close the socket, only end the connection, which does not block. The
		 * link is not freed, because the socket's callbacks still point to it.
		 */
		(void) nng_dialer_close(link->dialer);
		return;
	}

	Deadline limit = deadline_after(CLOSE_LIMIT_MS);

	pthread_mutex_lock(&link->lock);
	while (!link->is_closed && deadline_left(limit, 1) > 0)
		deadline_wait(limit, &link->changed, &link->lock);

	bool is_closed = link->is_closed;

	link->is_abandoned = !is_closed;
	pthread_mutex_unlock(&link->lock);
	if (is_closed)
	{
		pthread_join(closer, NULL);
		free_link(link);
	}
	else
		pthread_detach(closer);
}
