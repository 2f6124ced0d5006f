/*
 * The web server. It decides whether a request is allowed, and which route or file answers it.
 *
 * Every request needs the access token: as ?token=, as a bearer token, or as the first part of the
 * path. The pages use the path, because their modules import one another by relative addresses. A
 * cookie would not be safe, since browsers send it to every port of the host.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "console/actions/actions.h"
#include "console/http.h"
#include "console/routes/assets.h"
#include "console/routes/query.h"
#include "console/routes/routes.h"

#define MAX_BODY_SIZE (16 * 1024 * 1024)
#define MAX_CONNECTIONS 128
#define IDLE_SECONDS 60
#define TOKEN_MARK "@TOKEN@"

typedef struct Route
{
	const char *method;
	const char *path;
	Reply (*answer)(const Request *request);
} Route;

/* Most of what the pages read is not here, since each file of console/queries is a route too. */
static const Route routes[] = {
	{"GET", "/api/history", route_history},	 {"GET", "/api/backfills", route_backfills},
	{"GET", "/metrics", route_metrics},		 {"POST", "/api/preview", route_preview},
	{"POST", "/api/run", route_run},		 {"POST", "/api/ticket", route_ticket},
	{"POST", "/api/act", route_act},		 {"POST", "/api/stop", route_stop},
	{"POST", "/api/outcome", route_outcome}, {"POST", "/api/forget", route_forget},
};

static const char *const safety_headers[][2] = {
	{"Content-Security-Policy",
	 "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
	 "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
	 "require-trusted-types-for 'script'"},
	{"Cache-Control", "no-store"},
	{"Cross-Origin-Opener-Policy", "same-origin"},
	{"Cross-Origin-Resource-Policy", "same-origin"},
	{"Referrer-Policy", "no-referrer"},
	{"X-Content-Type-Options", "nosniff"}};

/* The body of a request that has been admitted. */
typedef struct Upload
{
	FILE *stream;
	char *body;
	size_t size;
} Upload;

static struct MHD_Daemon *server;
static const char *expected_token;

static const char *
header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* The time that this takes does not reveal how many characters were right. */
static bool
is_access_token(const char *offer, size_t length)
{
	volatile unsigned char difference = 0;

	if (length != strlen(expected_token))
		return false;
	for (size_t i = 0; i < length; i++)
		difference |= offer[i] ^ expected_token[i];
	return difference == 0;
}

/* Returns the rest of the path if its first part is the access token, or else all of it. */
static const char *
without_access_token(const char *path)
{
	const char *rest = *path == '/' ? strchr(path + 1, '/') : NULL;

	return rest != NULL && is_access_token(path + 1, rest - path - 1) ? rest : path;
}

static bool
has_access_token(struct MHD_Connection *connection, const char *path)
{
	const char *query = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token");
	const char *bearer = header(connection, "Authorization");
	const size_t skipped = strlen("Bearer ");

	return without_access_token(path) != path ||
		   (query != NULL && is_access_token(query, strlen(query))) ||
		   (bearer != NULL && strncasecmp(bearer, "Bearer ", skipped) == 0 &&
			is_access_token(bearer + skipped, strlen(bearer + skipped)));
}

/*
 * Whether a Host header names this machine. Any other name may belong to a site that has pointed it
 * at 127.0.0.1 (DNS rebinding). Any port is accepted, so that an SSH tunnel works.
 */
static bool
is_loopback(const char *host)
{
	static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};

	for (size_t i = 0; host != NULL && i < sizeof names / sizeof *names; i++)
		if (strncasecmp(host, names[i], strlen(names[i])) == 0)
		{
			const char *port = host + strlen(names[i]);

			return *port == '\0' ||
				   (*port == ':' && port[1 + strspn(port + 1, "0123456789")] == '\0');
		}
	return false;
}

static bool
is_same_origin(const char *origin, const char *host)
{
	return strncmp(origin, "http://", strlen("http://")) == 0 &&
		   strcasecmp(origin + strlen("http://"), host) == 0;
}

/*
 * Checks a request's headers before its body is read. Returns the refusal, or a reply with status 0
 * if the request is allowed.
 */
static Reply
objection_to(struct MHD_Connection *connection, const char *path)
{
	const char *host = header(connection, "Host");
	const char *origin = header(connection, "Origin");
	const char *length = header(connection, "Content-Length");

	if (!is_loopback(host))
		return reply_error(MHD_HTTP_FORBIDDEN, "28000", "the Host must be 127.0.0.1 or localhost");
	if (origin != NULL && !is_same_origin(origin, host))
		return reply_error(MHD_HTTP_FORBIDDEN, "28000", "requests from other sites are refused");
	if (!has_access_token(connection, path))
		return reply_error(
			MHD_HTTP_UNAUTHORIZED, "28000",
			"the token is missing or wrong; open the address that dbqueue console printed");
	if (header(connection, "Transfer-Encoding") != NULL)
		return reply_error(MHD_HTTP_LENGTH_REQUIRED, "22023", "a body needs a Content-Length");
	if (length != NULL && strtoull(length, NULL, 10) > MAX_BODY_SIZE)
		return reply_error(MHD_HTTP_CONTENT_TOO_LARGE, "54000",
						   "a request may have up to 16 MB; use dbqueue enqueue for more");
	return (Reply){0};
}

static const char *
type_of(const char *name)
{
	const char *suffix = strrchr(name, '.');

	if (strcmp(suffix, ".html") == 0)
		return "text/html; charset=utf-8";
	if (strcmp(suffix, ".css") == 0)
		return "text/css; charset=utf-8";
	return strcmp(suffix, ".svg") == 0 ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

/* Answers with a built-in file, in which the access token replaces each TOKEN_MARK. */
static Reply
asset_reply(const Asset *asset)
{
	Reply reply = {.status = MHD_HTTP_OK, .type = type_of(asset->name)};
	FILE *out = text_open(&reply.body, &reply.size);
	const char *rest = asset->content;

	for (const char *mark; (mark = strstr(rest, TOKEN_MARK)) != NULL;
		 rest = mark + strlen(TOKEN_MARK))
		fprintf(out, "%.*s%s", (int) (mark - rest), rest, expected_token);
	fwrite(rest, 1, asset->content + asset->size - rest, out);
	text_close(out);
	return reply;
}

static Reply
wrong_method(void)
{
	return reply_error(MHD_HTTP_METHOD_NOT_ALLOWED, "22023", "this address takes another method");
}

static Reply
dispatch(const Request *request, const char *method, const char *path)
{
	if (strcmp(method, "HEAD") == 0)
		method = "GET";
	if (strcmp(path, "/") == 0)
		path = "/index.html";

	for (size_t i = 0; i < sizeof routes / sizeof *routes; i++)
		if (strcmp(path, routes[i].path) == 0)
			return strcmp(method, routes[i].method) == 0 ? routes[i].answer(request)
														 : wrong_method();
	if (query_has_route(path))
		return strcmp(method, "GET") == 0 ? query_answer(path, request) : wrong_method();
	for (const Asset *asset = assets; asset->name != NULL; asset++)
		if (*path == '/' && strcmp(path + 1, asset->name) == 0)
			return strcmp(method, "GET") == 0 ? asset_reply(asset) : wrong_method();
	return reply_error(MHD_HTTP_NOT_FOUND, "42704", "there is no such page");
}

static enum MHD_Result
send_reply(struct MHD_Connection *connection, Reply reply)
{
	struct MHD_Response *response =
		must(MHD_create_response_from_buffer(reply.size, reply.body, MHD_RESPMEM_MUST_FREE));

	MHD_add_response_header(response, "Content-Type", reply.type);
	for (size_t i = 0; i < sizeof safety_headers / sizeof *safety_headers; i++)
		MHD_add_response_header(response, safety_headers[i][0], safety_headers[i][1]);
	if (reply.status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, "WWW-Authenticate", "Bearer");

	enum MHD_Result result = MHD_queue_response(connection, reply.status, response);

	MHD_destroy_response(response);
	return result;
}

/* libmicrohttpd calls this for the headers, for each piece of the body, and at the body's end. */
static enum MHD_Result
on_request(void *unused, struct MHD_Connection *connection, const char *path, const char *method,
		   const char *version, const char *piece, size_t *piece_size, void **context)
{
	Upload *upload = *context;

	(void) unused;
	(void) version;
	if (upload == NULL)
	{
		Reply objection = objection_to(connection, path);

		if (objection.status != 0)
			return send_reply(connection, objection);
		*context = upload = must(calloc(1, sizeof *upload));
		upload->stream = text_open(&upload->body, &upload->size);
		return MHD_YES;
	}
	if (*piece_size > 0)
	{
		bool is_kept = fwrite(piece, 1, *piece_size, upload->stream) == *piece_size;

		*piece_size = 0;
		return is_kept ? MHD_YES : MHD_NO;
	}
	if (fflush(upload->stream) != 0)
		return MHD_NO;

	Request request = {connection, upload->body, upload->size};

	return send_reply(connection, dispatch(&request, method, without_access_token(path)));
}

static void
on_completion(void *unused, struct MHD_Connection *connection, void **context,
			  enum MHD_RequestTerminationCode reason)
{
	Upload *upload = *context;

	(void) unused;
	(void) connection;
	(void) reason;
	if (upload != NULL)
	{
		fclose(upload->stream);
		free(upload->body);
		free(upload);
		*context = NULL;
	}
}

/* Opens the listening socket. libmicrohttpd could do so, but would not say why it failed. */
static int
listen_on_loopback(uint16_t *port)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET, .sin_port = htons(*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof address;
	int server_socket = socket(AF_INET, SOCK_STREAM, 0);

	if (server_socket < 0 ||
		setsockopt(server_socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
		bind(server_socket, (struct sockaddr *) &address, size) != 0 ||
		listen(server_socket, SOMAXCONN) != 0 ||
		getsockname(server_socket, (struct sockaddr *) &address, &size) != 0)
	{
		fprintf(stderr, "dbqueue: cannot listen on 127.0.0.1:%u: %s\n", *port, strerror(errno));
		if (server_socket >= 0)
			close(server_socket);
		return -1;
	}
	*port = ntohs(address.sin_port);
	return server_socket;
}

bool
http_start(uint16_t *port, const char *access_token)
{
	int server_socket = listen_on_loopback(port);

	if (server_socket < 0)
		return false;
	expected_token = access_token;
	server = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
		on_request, NULL, MHD_OPTION_LISTEN_SOCKET, server_socket, MHD_OPTION_NOTIFY_COMPLETED,
		on_completion, NULL, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (server == NULL)
		fputs("dbqueue: cannot start the web server\n", stderr);
	return server != NULL;
}

void
http_stop(void)
{
	MHD_stop_daemon(server);
}
