/* dbqueue console: its options, its token, and its life from start to signal. */
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "console/console.h"
#include "console/database.h"
#include "console/history.h"
#include "console/http.h"
#include "console/reply.h"

#define TOKEN_BYTES 24
#define MIN_TOKEN_LENGTH 16
#define TOKEN_VARIABLE "DBQUEUE_CONSOLE_TOKEN"
#define TOKEN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

enum
{
	EXIT_USAGE = 2,
	EXIT_UNREACHABLE = 3
};

static const char usage[] =
	"Usage: dbqueue console [--port N]\n"
	"\n"
	"Serves the web console on 127.0.0.1, and prints the address to open. Whoever has\n"
	"that address acts with your rights in the database.\n"
	"\n"
	"  --port N    the port to listen on; by default, any free one\n"
	"\n" TOKEN_VARIABLE " replaces the random token, for a scraper of /metrics.\n";

static bool
parse_port(const char *text, uint16_t *port)
{
	char *end;
	long number = strtol(text, &end, 10);

	*port = (uint16_t) number;
	if (end != text && *end == '\0' && number >= 0 && number <= UINT16_MAX)
		return true;
	fprintf(stderr, "dbqueue: --port takes a number from 0 to 65535, not \"%s\"\n", text);
	return false;
}

/* Returns the exit status, or -1 to go on. */
static int
parse_options(int argc, char **argv, uint16_t *port)
{
	static const struct option options[] = {
		{"port", required_argument, NULL, 'p'}, {"help", no_argument, NULL, 'h'}, {0}};
	int option;

	optind = 0;
	while ((option = getopt_long(argc, argv, "", options, NULL)) == 'p')
		if (!parse_port(optarg, port))
			return EXIT_USAGE;
	if (option == -1 && optind == argc)
		return -1;
	fputs(usage, option == 'h' ? stdout : stderr);
	return option == 'h' ? EXIT_SUCCESS : EXIT_USAGE;
}

static const char *
choose_token(void)
{
	static char random_token[2 * TOKEN_BYTES + 1];
	unsigned char bytes[TOKEN_BYTES];
	const char *chosen = getenv(TOKEN_VARIABLE);

	if (chosen != NULL)
	{
		if (strlen(chosen) >= MIN_TOKEN_LENGTH && chosen[strspn(chosen, TOKEN_CHARACTERS)] == '\0')
			return chosen;
		fprintf(stderr, "dbqueue: %s must be %d or more letters, digits, \"-\" and \"_\"\n",
				TOKEN_VARIABLE, MIN_TOKEN_LENGTH);
		return NULL;
	}
	if (getentropy(bytes, sizeof bytes) != 0)
	{
		perror("dbqueue: cannot make a token");
		return NULL;
	}
	for (size_t i = 0; i < sizeof bytes; i++)
		snprintf(random_token + 2 * i, 3, "%02x", bytes[i]);
	return random_token;
}

static int
check_database(void)
{
	PGresult *result = database_read("SELECT FROM pg_extension WHERE extname = 'dbqueue'", 0, NULL);
	int status = EXIT_SUCCESS;

	if (PQresultStatus(result) != PGRES_TUPLES_OK)
	{
		fprintf(stderr, "dbqueue: %s", PQresultErrorMessage(result));
		status = EXIT_UNREACHABLE;
	}
	else if (PQntuples(result) == 0)
	{
		fputs("dbqueue: this database lacks the extension; run CREATE EXTENSION dbqueue\n", stderr);
		status = EXIT_FAILURE;
	}
	PQclear(result);
	return status;
}

static int
serve(uint16_t port, const char *token)
{
	const struct timespec interval = {.tv_sec = HISTORY_INTERVAL_SECONDS};
	sigset_t endings;

	/* The server's threads inherit the mask, which leaves these signals to this one. */
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &endings, NULL);
	signal(SIGPIPE, SIG_IGN);
	json_object_seed(0);

	if (!http_start(&port, token))
		return EXIT_FAILURE;
	printf("http://127.0.0.1:%u/?token=%s\n", port, token);
	fflush(stdout);
	if (isatty(STDERR_FILENO))
		fputs("Open that address in a browser. Ctrl-C ends the console.\n", stderr);

	do
		history_sample();
	while (sigtimedwait(&endings, NULL, &interval) < 0);

	/* A second signal does not wait for the requests that are under way. */
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
	database_interrupt();
	http_stop();
	history_fini();
	return EXIT_SUCCESS;
}

int
console_main(const char *conninfo, int argc, char **argv)
{
	uint16_t port = 0;
	int status = parse_options(argc, argv, &port);

	if (status >= 0)
		return status;

	const char *token = choose_token();

	if (token == NULL)
		return EXIT_USAGE;
	database_init(conninfo);
	status = check_database();
	if (status == EXIT_SUCCESS)
		status = serve(port, token);
	database_fini();
	return status;
}
