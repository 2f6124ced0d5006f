/* dbqueue console: chooses the access token, starts the web server, and stops it at a signal. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "console/actions/backfill.h"
#include "console/actions/ticket.h"
#include "console/console.h"
#include "console/routes/database.h"
#include "console/routes/history.h"
#include "console/http.h"
#include "console/routes/metrics.h"
#include "console/routes/reply.h"

#define ENDING_SECONDS 3
#define TOKEN_BYTES 24
#define MIN_TOKEN_LENGTH 16
#define TOKEN_VARIABLE "DBQUEUE_CONSOLE_TOKEN"
#define TOKEN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

enum
{
	EXIT_USAGE = 2,
	EXIT_UNREACHABLE = 3
};

/* Returns the user's access token or a random one. After a failure it reports and returns NULL. */
static const char *
choose_access_token(void)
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

/* The body of the thread that records the history for the charts, and tidies up. */
static void *
keep_sampling(void *unused)
{
	(void) unused;
	do
	{
		history_sample();
		backfill_collect();
	} while (database_pause(HISTORY_INTERVAL_SECONDS));
	return NULL;
}

static void
give_up_waiting(int number)
{
	(void) number;
	_exit(EXIT_SUCCESS);
}

static int
serve(uint16_t port, const char *access_token)
{
	pthread_t sampler;
	sigset_t endings;
	int ending;

	/* New threads inherit this mask, so only the sigwait below receives these signals. */
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &endings, NULL);
	signal(SIGPIPE, SIG_IGN);
	json_object_seed(0);

	if (!http_start(&port, access_token))
		return EXIT_FAILURE;
	if (pthread_create(&sampler, NULL, keep_sampling, NULL) != 0)
		must(NULL);
	printf("http://127.0.0.1:%u/?token=%s\n", port, access_token);
	fflush(stdout);
	if (isatty(STDERR_FILENO))
		fputs("Open that address in a browser. Ctrl-C ends the console.\n", stderr);

	sigwait(&endings, &ending);

	/* If the database does not answer, an alarm or a second signal cuts the shutdown short. */
	signal(SIGALRM, give_up_waiting);
	alarm(ENDING_SECONDS);
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
	database_interrupt();
	http_stop();
	pthread_join(sampler, NULL);
	history_fini();
	ticket_fini();
	backfill_fini();
	return EXIT_SUCCESS;
}

int
console_main(const char *conninfo, uint16_t port, bool covers_domain)
{
	const char *access_token = choose_access_token();

	if (access_token == NULL)
		return EXIT_USAGE;
	database_init(conninfo);
	if (covers_domain)
		domain_metrics_enable();

	int status = check_database();

	if (status == EXIT_SUCCESS)
		status = serve(port, access_token);
	database_fini();
	return status;
}
