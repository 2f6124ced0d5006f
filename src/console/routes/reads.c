/*
 * The routes that read what the pages show. Each is one query, in which PostgreSQL builds the JSON.
 * Message numbers, ids, headers and bodies go as strings, since a browser would round them as
 * numbers.
 */
#include <stdlib.h>
#include <string.h>

#include "client/sql/quote.h"
#include "console/routes/database.h"
#include "console/routes/routes.h"

/* The rows of a query, as a JSON array of objects. */
#define ROWS(query) "(SELECT coalesce(json_agg(r), '[]') FROM (" query ") r)"
#define AGE "extract(epoch FROM oldest_age) AS age"

/* clang-format off */
/* Everything that the pages show of this database. State in pages/types.d.ts has its shape. */
static const char state_sql[] =
	"SELECT json_build_object("
	"'time', extract(epoch FROM clock_timestamp()),"
	"'database', current_database(), 'user', current_user,"
	"'is_catalog', dbqueue._is_catalog(),"
	"'data_sources', " ROWS("SELECT * FROM dbqueue.data_sources") ","
	"'queues', " ROWS(
		"SELECT q.*, " AGE ", o.estimated, CASE WHEN o.name IS NULL THEN"
		"  (SELECT p.definition FROM dbqueue._live_plan p"
		"   WHERE p.kind = 'queue' AND p.address = q.address)"
		"  ELSE jsonb_build_object('ordering', o.ordering, 'capacity', o.capacity::text,"
		"    'max_attempts', o.max_attempts, 'dead_letter', o.dead_letter,"
		"    'message_types', q.message_types) END AS options "
		"FROM dbqueue.queues q LEFT JOIN dbqueue.queue_options o"
		"  ON o.name = q.name AND dbqueue._place_of(q.address) = dbqueue._here()") ","
	"'services', " ROWS(
		"SELECT s.*, " AGE ", jsonb_set(o.options, '{body}',"
		"  coalesce(to_jsonb(o.options ->> 'body'), 'null'), false) AS options FROM dbqueue.services s "
		"LEFT JOIN dbqueue.service_options o USING (name, data_source)") ","
	"'types', " ROWS(
		"SELECT t.name, " ROWS(
			"SELECT f.name, format_type(f.type, f.typmod) AS type, f.is_required "
			"FROM dbqueue._message_fields(t.name) f ORDER BY f.place") " AS fields "
		"FROM dbqueue.message_types t") ","
	"'qtms', " ROWS(
		"SELECT q.name, q.instances, q.tokens, q.is_stopped, true AS implemented, " ROWS(
			"SELECT i.instance, i.pid, i.state FROM dbqueue.qtms i "
			"WHERE i.name = q.name ORDER BY 1") " AS processes "
		"FROM dbqueue._all_qtms q UNION ALL "
		"SELECT substr(p.address, strpos(p.address, ':') + 1), (p.definition ->> 'instances')::int,"
		"  (p.definition ->> 'tokens')::int, coalesce(p.definition -> 'is_stopped' = 'true', false),"
		"  p.is_implemented, '[]' "
		"FROM dbqueue._live_plan p WHERE p.kind = 'qtm' ORDER BY 1") ","
	"'captures', " ROWS("SELECT * FROM dbqueue.captures") ","
	"'listeners', " ROWS("SELECT *, " AGE " FROM dbqueue.listeners ORDER BY 1, 2") ","
	"'workers', " ROWS("SELECT * FROM dbqueue.workers ORDER BY 1, 2") ","
	"'tokens', " ROWS("SELECT * FROM dbqueue.tokens") ","
	"'health', " ROWS("SELECT * FROM dbqueue.health ORDER BY severity, entity") ")";

static const char domain_sql[] = "SELECT " ROWS("SELECT *, " AGE " FROM dbqueue.domain_status()");

#define HEADER_COLUMNS \
	"m.msg_no::text, m.msg_id::text, m.msg_type, m.msg_subject, m.msg_priority, m.msg_time," \
	"m.msg_sender, m.msg_origin, m.msg_due, m.msg_expires, m.msg_attempts, i.state,"

/* Adds each message's state. read_queue puts one of the two functions below for the first %s. */
#define JOIN_STATE "LEFT JOIN LATERAL %s i ON i.msg_no = m.msg_no "
#define INSPECT_ONE "dbqueue._inspect_from($1, m.msg_no)"

/* Version 0.1.0 of the extension inspects only from the head, so later messages get no state. */
#define INSPECT_HEAD "dbqueue.inspect($1, 10000)"

/* Adds the columns that browse() does not return. read_queue puts the table's name for the second %s. */
#define JOIN_TABLE \
	"LEFT JOIN LATERAL (SELECT msg_holder, msg_error FROM dbq.%s" \
	"  WHERE msg_no = m.msg_no LIMIT 1) t ON true "

/*
 * A page of messages. The parameters are those of route_messages, in order.
 *
 * One request reads at most `stretch` messages, so it is quick however long the queue is. In the
 * answer, "after" says where the next request should start, and is null at the queue's end. The
 * browser sizes its next stretch by "ms", the time that the query took. That member comes last so
 * that it is evaluated after the work.
 */
#define MESSAGES_SQL \
	"WITH bounds (page, stretch) AS (VALUES (25," \
	"  greatest(1, least($7::int, CASE WHEN $6::text IS NULL THEN 26 ELSE 20000 END))))," \
	"seen AS MATERIALIZED (" \
	"  SELECT * FROM dbqueue.browse($1, (SELECT stretch FROM bounds), $2, $3, $4, $5))," \
	"found AS MATERIALIZED (" \
	"  SELECT * FROM seen WHERE $6 IS NULL" \
	"    OR strpos(lower(concat_ws(' ', msg_subject, body, msg_headers)), lower($6)) > 0" \
	"  ORDER BY msg_no LIMIT (SELECT page + 1 FROM bounds))," \
	"shown AS (SELECT * FROM found ORDER BY msg_no LIMIT (SELECT page FROM bounds)) " \
	"SELECT json_build_object('messages', " ROWS( \
		"SELECT " HEADER_COLUMNS "left(m.body::text, 300) AS body," \
		"  left(m.msg_headers #>> '{dead_letter,reason}', 300) AS reason " \
		"FROM shown m " JOIN_STATE JOIN_TABLE "ORDER BY m.msg_no") "," \
	"'searched', (SELECT count(*) FROM seen)," \
	"'after', CASE WHEN (SELECT count(*) FROM found) > page THEN (SELECT max(msg_no) FROM shown)" \
	"  WHEN (SELECT count(*) FROM seen) = stretch THEN (SELECT max(msg_no) FROM seen) END::text," \
	"'ms', 1000 * extract(epoch FROM clock_timestamp() - statement_timestamp())) " \
	"FROM bounds"

#define MESSAGE_SQL \
	"SELECT " ROWS( \
		"SELECT " HEADER_COLUMNS "t.msg_holder, t.msg_error, m.msg_headers::text, m.body::text " \
		"FROM dbqueue.browse($1, 1, $2::bigint - 1) m " JOIN_STATE JOIN_TABLE "WHERE m.msg_no = $2")
/* clang-format on */

Reply
route_state(const Request *request)
{
	(void) request;
	return reply_json_result(database_read(state_sql, 0, NULL));
}

/* This is not part of /api/state, because it has to wait for any data source that is down. */
Reply
route_domain(const Request *request)
{
	(void) request;
	return reply_json_result(database_read(domain_sql, 0, NULL));
}

static PGresult *
read_with(const char *inspect, const char *format, int count, const char *const *parameters)
{
	char *table;
	char *sql;
	size_t size;
	FILE *out = text_open(&table, &size);

	quote_name(out, parameters[0]);
	text_close(out);
	out = text_open(&sql, &size);
	fprintf(out, format, inspect, table);
	text_close(out);

	PGresult *result = database_read(sql, count, parameters);

	free(sql);
	free(table);
	return result;
}

/* Runs a query about the queue that the first parameter names. */
static Reply
read_queue(const char *format, int count, const char *const *parameters)
{
	if (parameters[0] == NULL)
		return reply_error(MHD_HTTP_BAD_REQUEST, "22023", "the parameter \"queue\" is missing");

	PGresult *result = read_with(INSPECT_ONE, format, count, parameters);
	const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	/* The function is missing until the extension has been updated. */
	if (code != NULL && strcmp(code, "42883") == 0)
	{
		PQclear(result);
		result = read_with(INSPECT_HEAD, format, count, parameters);
	}
	return reply_json_result(result);
}

Reply
route_messages(const Request *request)
{
	const char *parameters[] = {
		request_parameter(request, "queue"),   request_parameter(request, "after"),
		request_parameter(request, "subject"), request_parameter(request, "id"),
		request_parameter(request, "type"),	   request_parameter(request, "text"),
		request_parameter(request, "stretch")};

	return read_queue(MESSAGES_SQL, 7, parameters);
}

Reply
route_message(const Request *request)
{
	const char *parameters[] = {request_parameter(request, "queue"),
								request_parameter(request, "msg_no")};

	return read_queue(MESSAGE_SQL, 2, parameters);
}
