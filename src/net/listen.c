#include "core/compat.h"

#include <signal.h>
#include <sys/stat.h>

#include "lib/stringinfo.h"
#include "storage/fd.h"

#include "core/settings.h"
#include "net/listen.h"

#include <nng/supplemental/tls/tls.h>

#define IPC_SCHEME "ipc://"
#define MAX_PEM_BYTES (1024 * 1024)

typedef struct Credentials
{
	char *certificate; /* NULL without TLS */
	char *key;
} Credentials;

static bool
has_scheme(const char *url, const char *scheme)
{
	return strncmp(url, scheme, strlen(scheme)) == 0;
}

/* nng removes whatever refuses a connection at the path, and any ordinary file does. */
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

static int
start_listener(nng_socket socket, const char *url, const Credentials *credentials,
			   size_t receive_limit)
{
	nng_listener listener;
	int failure = nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, receive_limit);

	if (failure == 0)
		failure = nng_listener_create(&listener, socket, url);
	if (failure == 0 && has_scheme(url, IPC_SCHEME))
		failure = nng_listener_set_int(listener, NNG_OPT_IPC_PERMISSIONS, setting_ipc_permissions);
	else if (failure == 0)
		failure = nng_listener_set_bool(listener, NNG_OPT_TCP_KEEPALIVE, true);
	if (failure == 0 && credentials->certificate != NULL)
		failure = use_tls(listener, credentials);
	return failure != 0 ? failure : nng_listener_start(listener, 0);
}

nng_socket
listen_on(const char *url, SocketOpener open_socket, void *argument, size_t receive_limit)
{
	nng_socket socket;
	sigset_t all;
	sigset_t previous;

	protect_ipc_path(url);

	Credentials credentials = read_credentials(url);

	/* nng's threads inherit the mask, and must never run the server's signal handlers. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);

	int failure = open_socket(&socket, argument);

	if (failure == 0 && (failure = start_listener(socket, url, &credentials, receive_limit)) != 0)
		(void) nng_close(socket);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);

	if (credentials.key != NULL)
	{
		explicit_bzero(credentials.key, strlen(credentials.key));
		pfree(credentials.key);
		pfree(credentials.certificate);
	}
	if (failure != 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_EXCEPTION),
				errmsg("could not listen on \"%s\": %s", url, nng_strerror(failure)));
	return socket;
}
