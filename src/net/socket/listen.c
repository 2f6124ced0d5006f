/* Listening on a url, with TLS if it asks for that; see listen.h. */
#include "core/compat.h"

#include <signal.h>
#include <sys/stat.h>

#include "lib/ilist.h"
#include "postmaster/bgworker.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "core/settings.h"
#include "net/socket/listen.h"
#include "net/socket/watchdog.h"
#include "net/thread.h"

#include <nng/supplemental/tls/tls.h>

#define IPC_SCHEME "ipc://"
#define MAX_PEM_BYTES (1024 * 1024)

typedef struct Credentials
{
	char *certificate; /* NULL without TLS */
	char *key;
} Credentials;

/* What it takes to watch a socket's listener, and to replace it. */
typedef struct Listening
{
	dlist_node node;
	nng_socket socket;
	nng_listener listener;
	ListenerWatch watch;
	char url[FLEXIBLE_ARRAY_MEMBER];
} Listening;

static dlist_head listenings = DLIST_STATIC_INIT(listenings);

static bool
has_scheme(const char *url, const char *scheme)
{
	return strncmp(url, scheme, strlen(scheme)) == 0;
}

/*
 * nng removes any file at the path that refuses a connection, and would so delete an ordinary file.
 */
static void
protect_ipc_path(const char *url)
{
	struct stat file;

	if (has_scheme(url, IPC_SCHEME) && lstat(url + strlen(IPC_SCHEME), &file) == 0 &&
		!S_ISSOCK(file.st_mode))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_FILE),
				errmsg("could not listen on \"%s\": the file exists and is not a socket", url),
				errhint("Remove the file, or choose another url."));
}

static char *
read_pem_file(const char *setting, const char *path)
{
	if (path[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR), errmsg("%s is not set", setting),
				errhint("A TLS url needs dbqueue.tls_cert_file and dbqueue.tls_key_file."));

	char *contents = palloc(MAX_PEM_BYTES + 1);
	FILE *file = AllocateFile(path, PG_BINARY_R);
	size_t length = file == NULL ? 0 : fread(contents, 1, MAX_PEM_BYTES, file);

	if (file == NULL || ferror(file))
		ereport(ERROR, errcode_for_file_access(), errmsg("could not read %s: %m", setting));
	FreeFile(file);
	contents[length] = '\0';
	return contents;
}

static Credentials
read_credentials(const char *url)
{
	Credentials credentials = {NULL};

	if (has_scheme(url, "tls+") || has_scheme(url, "wss"))
	{
		credentials.certificate = read_pem_file("dbqueue.tls_cert_file", setting_tls_cert_file);
		credentials.key = read_pem_file("dbqueue.tls_key_file", setting_tls_key_file);
	}
	return credentials;
}

static int
use_tls(nng_listener listener, const Credentials *credentials)
{
	nng_tls_config *config;
	int failure = nng_tls_config_alloc(&config, NNG_TLS_MODE_SERVER);

	if (failure != 0)
		return failure;
	failure = nng_tls_config_own_cert(config, credentials->certificate, credentials->key, NULL);
	if (failure == 0)
		failure = nng_listener_set_ptr(listener, NNG_OPT_TLS_CONFIG, config);
	nng_tls_config_free(config);
	return failure;
}

static void
forget_credentials(const Credentials *credentials)
{
	if (credentials->key == NULL)
		return;
	explicit_bzero(credentials->key, strlen(credentials->key));
	pfree(credentials->key);
	pfree(credentials->certificate);
}

static int
start_listener(Listening *listening, const Credentials *credentials)
{
	int failure = nng_listener_create(&listening->listener, listening->socket, listening->url);
	nng_listener listener = listening->listener;

	listening->watch = LISTENER_WATCH_INITIALIZER;
	if (failure == 0 && has_scheme(listening->url, IPC_SCHEME))
		failure = nng_listener_set_int(listener, NNG_OPT_IPC_PERMISSIONS, setting_ipc_permissions);
	else if (failure == 0)
		failure = nng_listener_set_bool(listener, NNG_OPT_TCP_KEEPALIVE, true);
	if (failure == 0 && credentials->certificate != NULL)
		failure = use_tls(listener, credentials);
	return failure != 0 ? failure : nng_listener_start(listener, 0);
}

static void
report_failure(const char *url, int failure)
{
	ereport(ERROR, errcode(ERRCODE_CONNECTION_EXCEPTION),
			errmsg("could not listen on \"%s\": %s", url, nng_strerror(failure)));
}

nng_socket
listen_on(const char *url, SocketOpener open_socket, void *argument, size_t receive_limit)
{
	Assert(MyBgworkerEntry != NULL);
	protect_ipc_path(url);

	Credentials credentials = read_credentials(url);
	size_t url_size = strlen(url) + 1;
	Listening *listening = MemoryContextAllocZero(TopMemoryContext, sizeof(Listening) + url_size);
	sigset_t previous = thread_block_signals();
	int failure = open_socket(&listening->socket, argument);

	memcpy(listening->url, url, url_size);
	if (failure == 0)
	{
		failure = nng_socket_set_size(listening->socket, NNG_OPT_RECVMAXSZ, receive_limit);
		if (failure != 0 || (failure = start_listener(listening, &credentials)) != 0)
			(void) nng_close(listening->socket);
	}
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	forget_credentials(&credentials);

	if (failure != 0)
	{
		pfree(listening);
		report_failure(url, failure);
		pg_unreachable();
	}
	dlist_push_tail(&listenings, &listening->node);
	return listening->socket;
}

bool
listen_close(nng_socket socket)
{
	dlist_mutable_iter each;

	dlist_foreach_modify(each, &listenings)
	{
		Listening *listening = dlist_container(Listening, node, each.cur);

		if (listening->socket.id != socket.id)
			continue;
		watchdog_forget_listener(&listening->watch);
		dlist_delete(&listening->node);
		pfree(listening);
	}
	return watchdog_close(socket);
}

/* Replaces a deaf listener. Its peers are disconnected, and come back by themselves. */
static void
listen_again(Listening *listening)
{
	ereport(LOG, errmsg("dbqueue is listening anew on \"%s\"", listening->url),
			errdetail("nng had stopped accepting connections there."));
	(void) nng_listener_close(listening->listener);
	protect_ipc_path(listening->url);

	Credentials credentials = read_credentials(listening->url);
	int failure = start_listener(listening, &credentials);

	forget_credentials(&credentials);
	if (failure != 0)
		report_failure(listening->url, failure);
}

void
listen_attend(void)
{
	dlist_iter each;
	nng_stat *statistics;

	if (watchdog_nng_is_stuck())
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("nng can no longer end connections, so this QTM starts again"));
	if (dlist_is_empty(&listenings) || nng_stats_get(&statistics) != 0)
		return;

	dlist_foreach(each, &listenings)
	{
		Listening *listening = dlist_container(Listening, node, each.cur);

		/* nng's HTTP server does a WebSocket's handshake, so that listener is not watched. */
		if (!has_scheme(listening->url, "ws") &&
			watchdog_listener_is_deaf(&listening->watch, listening->listener, statistics))
			listen_again(listening);
	}
	nng_stats_free(statistics);
}
