/* The last quarter of an hour of each queue's figures, for the charts. */
#include <pthread.h>
#include <string.h>

#include "console/routes/database.h"
#include "console/routes/history.h"
#include "console/routes/routes.h"

#define SAMPLES (15 * 60 / HISTORY_INTERVAL_SECONDS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static PGresult *samples[SAMPLES]; /* a ring; a sample that failed has no rows */
static int oldest;

void
history_sample(void)
{
	PGresult *sample = database_read(
		"SELECT name, json_build_array(round(extract(epoch FROM statement_timestamp()), 2),"
		"  ready, delayed, leased, enqueued, dequeued) "
		"FROM dbqueue.queues WHERE ready IS NOT NULL",
		0, NULL);

	pthread_mutex_lock(&lock);
	PQclear(samples[oldest]);
	samples[oldest] = sample;
	oldest = (oldest + 1) % SAMPLES;
	pthread_mutex_unlock(&lock);
}

void
history_fini(void)
{
	for (int i = 0; i < SAMPLES; i++)
		PQclear(samples[i]);
}

/* Answers with [[time, ready, delayed, leased, enqueued, dequeued], ...], oldest first. */
Reply
route_history(const Request *request)
{
	const char *queue = request_parameter(request, "queue");
	const char *separator = "";
	Reply reply = {.status = MHD_HTTP_OK, .type = "application/json"};

	if (queue == NULL)
		return reply_error(MHD_HTTP_BAD_REQUEST, "22023", "the parameter \"queue\" is missing");

	FILE *out = text_open(&reply.body, &reply.size);

	fputc('[', out);
	pthread_mutex_lock(&lock);
	for (int i = 0; i < SAMPLES; i++)
	{
		const PGresult *sample = samples[(oldest + i) % SAMPLES];

		for (int row = 0; row < PQntuples(sample); row++)
			if (strcmp(PQgetvalue(sample, row, 0), queue) == 0)
			{
				fprintf(out, "%s%s", separator, PQgetvalue(sample, row, 1));
				separator = ",";
			}
	}
	pthread_mutex_unlock(&lock);
	fputc(']', out);
	text_close(out);
	return reply;
}
