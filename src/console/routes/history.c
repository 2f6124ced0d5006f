/* The last quarter of an hour of each queue's and service's figures, for the charts. */
#include <pthread.h>
#include <string.h>

#include "console/routes/history.h"
#include "console/routes/query.h"
#include "console/routes/routes.h"

#define SAMPLES (15 * 60 / HISTORY_INTERVAL_SECONDS)

/* The columns of queries/sample.sql. */
enum
{
	KIND,
	NAME,
	IDENTITY,
	FIGURES
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static PGresult *samples[SAMPLES]; /* a ring; a sample that failed has no rows */
static int oldest;

void
history_sample(void)
{
	PGresult *sample = query_read("sample", 0, NULL);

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

/* Returns a column of the entity's row in the sample at that place, or NULL if it has none. */
static const char *
value_at(int place, const char *kind, const char *name, int column)
{
	const PGresult *sample = samples[(oldest + place) % SAMPLES];

	for (int row = 0; row < PQntuples(sample); row++)
		if (strcmp(PQgetvalue(sample, row, NAME), name) == 0 &&
			strcmp(PQgetvalue(sample, row, KIND), kind) == 0)
			return PQgetvalue(sample, row, column);
	return NULL;
}

/*
 * Answers with the figures of a "queue" or a "service", oldest first. Those of an earlier one of
 * the same name are left out. "id" says which one is meant; by default it is the latest.
 */
Reply
route_history(const Request *request)
{
	const char *kind = request_parameter(request, "service") != NULL ? "service" : "queue";
	const char *name = request_parameter(request, kind);
	const char *identity = request_parameter(request, "id");
	const char *separator = "";
	Reply reply = {.status = MHD_HTTP_OK, .type = "application/json"};

	if (name == NULL)
		return reply_error(MHD_HTTP_BAD_REQUEST, "22023", "the parameter \"queue\" is missing");

	FILE *out = text_open(&reply.body, &reply.size);

	fputc('[', out);
	pthread_mutex_lock(&lock);
	for (int place = SAMPLES - 1; identity == NULL && place >= 0; place--)
		identity = value_at(place, kind, name, IDENTITY);
	for (int place = 0; identity != NULL && place < SAMPLES; place++)
	{
		const char *sampled = value_at(place, kind, name, IDENTITY);

		if (sampled != NULL && strcmp(sampled, identity) == 0)
		{
			fprintf(out, "%s%s", separator, value_at(place, kind, name, FIGURES));
			separator = ",";
		}
	}
	pthread_mutex_unlock(&lock);
	fputc(']', out);
	text_close(out);
	return reply;
}
