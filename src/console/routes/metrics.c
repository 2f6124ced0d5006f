/* The route /metrics, which gives the monitoring views in Prometheus's text format. */
#include <stdbool.h>
#include <string.h>

#include "console/routes/database.h"
#include "console/routes/metrics.h"
#include "console/routes/routes.h"

#define UNDEFINED_TABLE "42P01"

/* clang-format off */
static const MetricQuery queries[] = {
	{"SELECT name AS queue, ready, delayed, leased, coalesce(extract(epoch FROM oldest_age), 0),"
	 "  size, enqueued, dequeued FROM dbqueue.queues WHERE ready IS NOT NULL", 1, {
		{"queue_ready_messages", "gauge", "Messages that can be taken now."},
		{"queue_delayed_messages", "gauge", "Messages that wait for a delay or a retry."},
		{"queue_leased_messages", "gauge", "Messages under a running lease."},
		{"queue_oldest_age_seconds", "gauge", "How long the oldest ready message has waited."},
		{"queue_size_bytes", "gauge", "Size on disk, with indexes."},
		{"queue_enqueued_total", "counter", "Messages enqueued since the server started."},
		{"queue_dequeued_total", "counter", "Messages dequeued since the server started."}}},
	{"SELECT name AS queue, retrying, taken, coalesce(extract(epoch FROM oldest_lease_age), 0),"
	 "  failed, dead_lettered, rolled_back FROM dbqueue.queue_activity WHERE retrying IS NOT NULL", 1, {
		{"queue_retrying_messages", "gauge", "Messages that have failed, and wait for another attempt."},
		{"queue_taken_messages", "gauge", "Messages that open transactions have taken."},
		{"queue_oldest_lease_age_seconds", "gauge", "How long ago the oldest running lease was granted."},
		{"queue_failed_total", "counter", "Attempts that have failed since the server started."},
		{"queue_dead_lettered_total", "counter", "Messages that became dead letters since the server started."},
		{"queue_rolled_back_total", "counter", "Messages that a rollback has put back since the server started."}}},
	{"SELECT name AS queue, extract(epoch FROM coalesce(options ->> 'alert_after',"
	 "  current_setting('dbqueue.health_max_age'))::interval) FROM dbqueue._queues()", 1, {
		{"queue_alert_after_seconds", "gauge", "How long a problem of the queue must last to be reported."}}},
	{"SELECT name AS service, kind, backlog, coalesce(extract(epoch FROM oldest_age), 0), delivered "
	 "FROM dbqueue.services WHERE state IS NOT NULL", 2, {
		{"service_backlog_messages", "gauge", "Messages that the service has yet to pass."},
		{"service_oldest_age_seconds", "gauge", "Age of the oldest message in the backlog."},
		{"service_delivered_total", "counter", "Messages that the service has sent."}}},
	{"SELECT s.name AS service, s.kind, k.state, (s.state = k.state)::int FROM dbqueue.services s,"
	 "  unnest('{running,scheduled,paused,stopped,retrying,blocked,held}'::text[]) k (state)", 3, {
		{"service_state", "gauge", "1 for the state that the service is in, 0 for the others."}}},
	{"SELECT name AS qtm, k.state, count(*) FILTER (WHERE q.state = k.state) FROM dbqueue.qtms q,"
	 "  unnest('{primary,standby,waiting,stopped}'::text[]) k (state) GROUP BY 1, 2", 2, {
		{"qtm_instances", "gauge", "Instances of the QTM in each state."}}},
	{"SELECT publisher, listener, backlog, failed FROM dbqueue.listeners", 2, {
		{"listener_backlog_messages", "gauge", "Messages that the listener has not confirmed."},
		{"listener_failed_total", "counter", "Messages that the listener has missed by time_limit."}}},
	{"SELECT worker_group, count(*) FILTER (WHERE w.connected) FROM dbqueue.workers w"
	 "  RIGHT JOIN (SELECT DISTINCT worker_group FROM dbqueue.schedulers) g USING (worker_group) GROUP BY 1", 1, {
		{"workers_connected", "gauge", "Workers that are connected to the group."}}},
	{"WITH h AS MATERIALIZED (SELECT * FROM dbqueue.health) "
	 "SELECT severity, NULL AS entity, count(h.problem), NULL FROM unnest('{error,warning}'::text[]) severity"
	 "  LEFT JOIN h USING (severity) GROUP BY 1 "
	 "UNION ALL SELECT severity, entity, NULL, count(*) FROM h GROUP BY 1, 2", 2, {
		{"health_problems", "gauge", "Rows of dbqueue.health."},
		{"health_entity_problems", "gauge", "Rows of dbqueue.health, for each entity that has some."}}}};
/* clang-format on */

void
metrics_write_heading(FILE *out, const Metric *metric)
{
	fprintf(out, "# HELP dbqueue_%s %s\n# TYPE dbqueue_%s %s\n", metric->name, metric->help,
			metric->name, metric->type);
}

static void
write_labels(FILE *out, const PGresult *result, int row, int count)
{
	for (int column = 0; column < count; column++)
	{
		if (PQgetisnull(result, row, column))
			continue;
		fprintf(out, "%c%s=\"", column == 0 ? '{' : ',', PQfname(result, column));
		for (const char *c = PQgetvalue(result, row, column); *c != '\0'; c++)
		{
			if (*c == '"' || *c == '\\' || *c == '\n')
				fputc('\\', out);
			fputc(*c == '\n' ? 'n' : *c, out);
		}
		fputc('"', out);
	}
	fputc('}', out);
}

/* A database that has yet to be updated lacks the newer views, and its health says so. */
static bool
lacks_view(const PGresult *result)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	return state != NULL && strcmp(state, UNDEFINED_TABLE) == 0;
}

bool
metrics_write(FILE *out, const MetricQuery *query, const char *parameter)
{
	PGresult *result = database_read(query->sql, parameter != NULL, &parameter);
	bool is_read = PQresultStatus(result) == PGRES_TUPLES_OK || lacks_view(result);

	for (int column = query->labels; column < PQnfields(result); column++)
	{
		const Metric *metric = &query->metrics[column - query->labels];

		metrics_write_heading(out, metric);
		for (int row = 0; row < PQntuples(result); row++)
		{
			if (PQgetisnull(result, row, column))
				continue;
			fprintf(out, "dbqueue_%s", metric->name);
			write_labels(out, result, row, query->labels);
			fprintf(out, " %s\n", PQgetvalue(result, row, column));
		}
	}
	PQclear(result);
	return is_read;
}

/*
 * Answers even if the database is down, so that a scraper can tell that from a console that is
 * down.
 */
Reply
route_metrics(const Request *request)
{
	Reply reply = {.status = MHD_HTTP_OK, .type = "text/plain; version=0.0.4; charset=utf-8"};
	FILE *out = text_open(&reply.body, &reply.size);
	bool is_up = true;

	(void) request;
	for (size_t i = 0; is_up && i < sizeof queries / sizeof *queries; i++)
		is_up = metrics_write(out, &queries[i], NULL);
	metrics_write_heading(out,
						  &(Metric){"up", "gauge", "Whether the database answered every query."});
	fprintf(out, "dbqueue_up %d\n", is_up);
	domain_metrics_write(out);
	text_close(out);
	return reply;
}
