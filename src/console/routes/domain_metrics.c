/*
 * The metrics of every data source, for "dbqueue console --domain". They have names of their own,
 * so a sum over one of the others still covers one database.
 */
#include "console/routes/database.h"
#include "console/routes/metrics.h"

/* The sites are asked once for each scrape, and every query reads that answer as its $1. */
#define SURVEY "SELECT jsonb_agg(s) FROM dbqueue._survey_domain() s"
#define SOURCES \
	" FROM jsonb_to_recordset($1) s (data_source text, state text, problems jsonb, queues jsonb," \
	"  services jsonb, qtms jsonb, queue_activity jsonb)"

/* clang-format off */
static const MetricQuery queries[] = {
	{"SELECT data_source, (state = 'up')::int" SOURCES, 1, {
		{"domain_data_source_up", "gauge", "Whether the data source could be checked."}}},
	{"SELECT data_source, severity,"
	 "  (SELECT count(*) FROM jsonb_array_elements(problems) p WHERE p ->> 'severity' = severity)"
	 SOURCES ", unnest('{error,warning}'::text[]) severity", 2, {
		{"domain_health_problems", "gauge", "Rows of dbqueue.domain_health()."}}},
	{"SELECT data_source, severity, entity, count(*)"
	 SOURCES ", jsonb_to_recordset(problems) p (severity text, entity text) GROUP BY 1, 2, 3", 3, {
		{"domain_health_entity_problems", "gauge", "Rows of dbqueue.domain_health(), for each entity that has some."}}},
	{"SELECT data_source, name AS queue, ready, delayed, leased,"
	 "  coalesce(extract(epoch FROM oldest_age), 0), size, enqueued, dequeued"
	 SOURCES ", jsonb_to_recordset(queues) q (name text, ready bigint, delayed bigint, leased bigint,"
	 "  oldest_age interval, size bigint, enqueued bigint, dequeued bigint) WHERE ready IS NOT NULL", 2, {
		{"domain_queue_ready_messages", "gauge", "Messages that can be taken now."},
		{"domain_queue_delayed_messages", "gauge", "Messages that wait for a delay or a retry."},
		{"domain_queue_leased_messages", "gauge", "Messages under a running lease."},
		{"domain_queue_oldest_age_seconds", "gauge", "How long the oldest ready message has waited."},
		{"domain_queue_size_bytes", "gauge", "Size on disk, with indexes."},
		{"domain_queue_enqueued_total", "counter", "Messages enqueued since the server started."},
		{"domain_queue_dequeued_total", "counter", "Messages dequeued since the server started."}}},
	{"SELECT data_source, name AS queue, retrying, taken,"
	 "  coalesce(extract(epoch FROM oldest_lease_age), 0), failed, dead_lettered, rolled_back"
	 SOURCES ", jsonb_to_recordset(queue_activity) a (name text, retrying bigint, taken bigint,"
	 "  oldest_lease_age interval, failed bigint, dead_lettered bigint, rolled_back bigint)"
	 "  WHERE retrying IS NOT NULL", 2, {
		{"domain_queue_retrying_messages", "gauge", "Messages that have failed, and wait for another attempt."},
		{"domain_queue_taken_messages", "gauge", "Messages that open transactions have taken."},
		{"domain_queue_oldest_lease_age_seconds", "gauge", "How long ago the oldest running lease was granted."},
		{"domain_queue_failed_total", "counter", "Attempts that have failed since the server started."},
		{"domain_queue_dead_lettered_total", "counter", "Messages that became dead letters since the server started."},
		{"domain_queue_rolled_back_total", "counter", "Messages that a rollback has put back since the server started."}}},
	{"SELECT data_source, name AS service, kind, backlog,"
	 "  coalesce(extract(epoch FROM oldest_age), 0), delivered"
	 SOURCES ", jsonb_to_recordset(services) v (name text, kind text, backlog bigint,"
	 "  oldest_age interval, delivered bigint)", 3, {
		{"domain_service_backlog_messages", "gauge", "Messages that the service has yet to pass."},
		{"domain_service_oldest_age_seconds", "gauge", "Age of the oldest message in the backlog."},
		{"domain_service_delivered_total", "counter", "Messages that the service has sent."}}},
	{"SELECT data_source, name AS service, kind, k.state, (v.state = k.state)::int"
	 SOURCES ", jsonb_to_recordset(services) v (name text, kind text, state text), LATERAL ("
	 "  SELECT unnest('{running,scheduled,paused,stopped,retrying,blocked,held}'::text[])"
	 "  UNION SELECT v.state) k (state)", 4, {
		{"domain_service_state", "gauge", "1 for the state that the service is in, 0 for the others."}}},
	{"SELECT data_source, name AS qtm, k.state, count(*) FILTER (WHERE q.state = k.state)"
	 SOURCES ", jsonb_to_recordset(qtms) q (name text, state text),"
	 "  unnest('{primary,standby,waiting,stopped}'::text[]) k (state) GROUP BY 1, 2, 3", 3, {
		{"domain_qtm_instances", "gauge", "Instances of the QTM in each state."}}}};
/* clang-format on */

static bool is_enabled;

void
domain_metrics_enable(void)
{
	is_enabled = true;
}

void
domain_metrics_write(FILE *out)
{
	if (!is_enabled)
		return;

	PGresult *survey = database_read(SURVEY, 0, NULL);
	bool is_up = PQresultStatus(survey) == PGRES_TUPLES_OK;

	for (size_t i = 0; is_up && i < sizeof queries / sizeof *queries; i++)
		is_up = metrics_write(out, &queries[i], PQgetvalue(survey, 0, 0));
	PQclear(survey);
	metrics_write_heading(
		out, &(Metric){"domain_up", "gauge", "Whether the catalog could ask its data sources."});
	fprintf(out, "dbqueue_domain_up %d\n", is_up);
}
