/*
 * Times messages from the start of their enqueue until a waiting consumer has them.
 *
 *   latency CONNINFO CONSUMERS SECONDS ENQUEUE TAKE [LISTEN]
 *
 * Without LISTEN, TAKE itself waits. With it, a consumer runs TAKE when it is notified, and again
 * while that finds something. One message is under way at a time, and the server comes to rest in
 * between. Prints the median and the 99th percentile in microseconds, and then for each message the
 * microseconds of CPU that the backends used, and how often the consumers' backends were run.
 */
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <libpq-fe.h>

#define MAX_CONSUMERS 200
#define MAX_SAMPLES 1000000
#define MIN_SAMPLES 20
#define REST_MS 1
#define PATIENCE_MS 4000

typedef struct Session
{
	PGconn *conn;
	bool busy;
	bool should_take;
} Session;

typedef struct Usage
{
	double cpu_us;
	double runs;
} Usage;

/* The producer comes first. */
static Session sessions[1 + MAX_CONSUMERS];
static int session_count;
static bool listening;
static int sent;
static int received;
static double received_at;
static double samples[MAX_SAMPLES];

static void
require(bool condition, const char *problem)
{
	if (condition)
		return;
	fprintf(stderr, "latency: %s\n", problem);
	exit(1);
}

static double
now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec * 1e6 + (double) now.tv_nsec / 1e3;
}

static int
count_rows(PGresult *result)
{
	ExecStatusType status = PQresultStatus(result);
	int rows = PQntuples(result);

	require(status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK, PQresultErrorMessage(result));
	PQclear(result);
	return rows;
}

static void
open_session(Session *session, const char *conninfo, const char *statement)
{
	session->conn = PQconnectdb(conninfo);
	if (PQstatus(session->conn) != CONNECTION_OK)
		require(false, PQerrorMessage(session->conn));
	count_rows(PQprepare(session->conn, "work", statement, 0, NULL));
}

static void
start(Session *session)
{
	require(PQsendQueryPrepared(session->conn, "work", 0, NULL, NULL, NULL, 0), "cannot send");
	session->busy = true;
	session->should_take = false;
}

static void
serve(Session *session)
{
	bool is_consumer = session != &sessions[0];
	PGnotify *notification;

	require(PQconsumeInput(session->conn), "a connection was lost");
	while (session->busy && !PQisBusy(session->conn))
	{
		PGresult *result = PQgetResult(session->conn);

		if (result == NULL)
			session->busy = false;
		else if (count_rows(result) > 0 && is_consumer)
		{
			received_at = now_us();
			received++;
			session->should_take = true;
		}
	}
	while ((notification = PQnotifies(session->conn)) != NULL)
	{
		session->should_take = true;
		PQfreemem(notification);
	}
	if (is_consumer && !session->busy && (session->should_take || !listening))
		start(session);
}

static bool
work_is_under_way(void)
{
	for (int i = 0; i < (listening ? session_count : 1); i++)
		if (sessions[i].busy)
			return true;
	return received < sent;
}

static double
time_one_message(void)
{
	struct pollfd sockets[1 + MAX_CONSUMERS];

	for (int i = 0; i < session_count; i++)
		sockets[i] = (struct pollfd){.fd = PQsocket(sessions[i].conn), .events = POLLIN};

	double began = now_us();

	start(&sessions[0]);
	sent++;
	while (poll(sockets, session_count, work_is_under_way() ? PATIENCE_MS : REST_MS) > 0)
		for (int i = 0; i < session_count; i++)
			if (sockets[i].revents != 0)
				serve(&sessions[i]);
	require(received == sent && !work_is_under_way(), "a message did not arrive exactly once");
	return received_at - began;
}

static Usage
server_usage(void)
{
	Usage usage = {0};

	for (int i = 0; i < session_count; i++)
	{
		char path[64];
		char line[128];
		char *rest;

		snprintf(path, sizeof(path), "/proc/%d/schedstat", PQbackendPID(sessions[i].conn));
		FILE *file = fopen(path, "r");

		require(file != NULL && fgets(line, sizeof(line), file) != NULL, "cannot read schedstat");
		fclose(file);
		usage.cpu_us += strtod(line, &rest) / 1e3;
		(void) strtod(rest, &rest);
		usage.runs += i > 0 ? strtod(rest, NULL) : 0;
	}
	return usage;
}

/* A backend that was left waiting would take a message of the next round. */
static void
close_session(Session *session)
{
	if (session->busy)
	{
		char problem[256];
		PGcancel *cancel = PQgetCancel(session->conn);

		require(PQcancel(cancel, problem, sizeof(problem)), problem);
		PQfreeCancel(cancel);
		PQclear(PQgetResult(session->conn));
	}
	PQfinish(session->conn);
}

static int
compare_samples(const void *left, const void *right)
{
	double difference = *(const double *) left - *(const double *) right;

	return (difference > 0) - (difference < 0);
}

int
main(int argc, char **argv)
{
	require(argc == 6 || argc == 7, "wrong number of arguments");
	long consumers = strtol(argv[2], NULL, 10);

	require(consumers >= 1 && consumers <= MAX_CONSUMERS, "there must be 1 to 200 consumers");
	session_count = 1 + (int) consumers;
	listening = argc == 7;
	open_session(&sessions[0], argv[1], argv[4]);
	for (int i = 1; i < session_count; i++)
	{
		open_session(&sessions[i], argv[1], argv[5]);
		if (listening)
			count_rows(PQexec(sessions[i].conn, argv[6]));
		start(&sessions[i]);
	}

	/* New backends fill their caches. */
	for (int i = 0; i < session_count + MIN_SAMPLES; i++)
		time_one_message();

	Usage before = server_usage();
	double deadline = now_us() + strtod(argv[3], NULL) * 1e6;
	int count = 0;

	while (count < MIN_SAMPLES || (count < MAX_SAMPLES && now_us() < deadline))
		samples[count++] = time_one_message();
	Usage after = server_usage();

	for (int i = 0; i < session_count; i++)
		close_session(&sessions[i]);
	qsort(samples, count, sizeof(samples[0]), compare_samples);
	printf("%f %f %f %f\n", samples[count / 2], samples[count * 99 / 100],
		   (after.cpu_us - before.cpu_us) / count, (after.runs - before.runs) / count);
	return 0;
}
