-- GET /api/state?without_health
--
-- Everything that the pages show of this database. State in pages/types.d.ts has its shape.
-- They ask /api/health apart, since that takes longer than all the rest.
WITH queue AS MATERIALIZED (
	-- As dbqueue.queues and dbqueue.queue_options have it, but with one census for both.
	SELECT q.queue::oid::text AS id, q.name, dbqueue._here() || ':' || q.name AS address, q.options,
		   true AS implemented, c.ready, c.delayed, c.leased, dbqueue._rounded_age(c.oldest) AS oldest_age,
		   c.enqueued, c.dequeued, c.size, c.estimated
	FROM dbqueue._queues() q CROSS JOIN LATERAL dbqueue._census(q.queue) c
	UNION ALL
	SELECT p.id::text, p.name, p.address, p.definition, p.is_implemented, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
	FROM dbqueue._live_plan p WHERE p.kind = 'queue'
)
SELECT json_build_object(
	'time', extract(epoch FROM clock_timestamp()),
	'database', current_database(),
	'user', current_user,
	'time_zone', current_setting('timezone'),
	'encoding', current_setting('server_encoding'),
	'is_catalog', dbqueue._is_catalog(),
\if :is_updated
	'is_updated', true,
	'is_copy', dbqueue._is_copy(),
	'backfills', (SELECT coalesce(json_agg(b), '[]') FROM dbqueue.backfills b),
\else
	'is_updated', false,
	'is_copy', false,
	'backfills', json_build_array(),
\endif

	'queues', (SELECT coalesce(json_agg(r ORDER BY r.address COLLATE "C"), '[]') FROM (
		SELECT q.id, q.name, q.address, q.options ->> 'layout' AS layout, q.options ->> 'role' AS role,
			   q.options -> 'message_types' AS message_types, q.implemented, q.ready, q.delayed, q.leased,
			   q.oldest_age, extract(epoch FROM q.oldest_age) AS age, q.enqueued, q.dequeued, q.size, q.estimated,
\if :is_updated
			   a.retrying, a.taken, extract(epoch FROM a.oldest_lease_age) AS lease_age, a.failed, a.dead_lettered,
\endif
			   '{"max_attempts": null, "dead_letter": null}' || q.options - 'leading_fields'
				   || jsonb_build_object('capacity', q.options ->> 'capacity') AS options
		FROM queue q
\if :is_updated
		LEFT JOIN dbqueue.queue_activity a ON a.name = q.name AND q.ready IS NOT NULL
\endif
		) r),
	'services', (SELECT coalesce(json_agg(r), '[]') FROM (
		SELECT s.*, extract(epoch FROM s.oldest_age) AS age,
			   jsonb_set(o.options, '{body}', coalesce(to_jsonb(o.options ->> 'body'), 'null'), false) AS options
		FROM dbqueue.services s LEFT JOIN dbqueue.service_options o USING (name, data_source)) r),
	'captures', (SELECT coalesce(json_agg(r.capture ORDER BY r.is_plan, r.capture ->> 'name'), '[]') FROM (
		SELECT false, to_jsonb(c) || jsonb_build_object(
			'data_source', split_part(dbqueue._here(), ':', 2), 'is_plan', false, 'implemented', true)
		FROM dbqueue.captures c
		UNION ALL
		SELECT true, p.definition || jsonb_build_object(
			'name', p.name, 'data_source', split_part(p.address, ':', 2), 'is_plan', true, 'implemented', p.is_implemented)
		FROM dbqueue._live_plan p WHERE p.kind = 'capture') r (is_plan, capture)),
	'listeners', (SELECT coalesce(json_agg(r), '[]') FROM (
		SELECT l.*, extract(epoch FROM l.oldest_age) AS age FROM dbqueue.listeners l ORDER BY 1, 2) r),
	'workers', (SELECT coalesce(json_agg(w ORDER BY w.worker_group, w.worker), '[]') FROM dbqueue.workers w),
	'schedulers', (SELECT coalesce(json_agg(s ORDER BY s.weight DESC, s.qtm), '[]') FROM dbqueue.schedulers s),

	'types', (SELECT coalesce(json_agg(r), '[]') FROM (
		SELECT t.name, (SELECT coalesce(json_agg(c), '[]') FROM (
			SELECT f.name, format_type(f.type, f.typmod) AS type, f.is_required
			FROM dbqueue._message_fields(t.name) f ORDER BY f.place) c) AS fields
		FROM dbqueue.message_types t) r),
	'qtms', (SELECT coalesce(json_agg(r ORDER BY r.name), '[]') FROM (
		SELECT q.name, q.instances, q.tokens, q.is_stopped, true AS implemented, (SELECT coalesce(json_agg(p), '[]') FROM (
			SELECT i.instance, i.pid, i.state FROM dbqueue.qtms i WHERE i.name = q.name ORDER BY 1) p) AS processes
		FROM dbqueue._all_qtms q
		UNION ALL
		SELECT substr(p.address, strpos(p.address, ':') + 1), (p.definition ->> 'instances')::int,
			   (p.definition ->> 'tokens')::int, coalesce(p.definition -> 'is_paused' = 'true', false),
			   p.is_implemented, '[]'
		FROM dbqueue._live_plan p WHERE p.kind = 'qtm') r),
	'token_groups', (SELECT coalesce(json_agg(g), '[]') FROM dbqueue.token_groups g),
	'tokens', (SELECT coalesce(json_agg(r), '[]') FROM (
		SELECT t.token_group, t.instance, t.pid, t.fence, t.fence::text AS exact_fence, t.since FROM dbqueue.tokens t) r),

	'data_sources', (SELECT coalesce(json_agg(d), '[]') FROM dbqueue.data_sources d),
	'servers', (SELECT coalesce(json_agg(r ORDER BY r.name), '[]') FROM (
		SELECT s.srvname AS name,
			   (SELECT coalesce(json_object_agg(o.option_name, o.option_value), '{}')
				FROM pg_options_to_table(s.srvoptions) o WHERE o.option_name !~ 'password') AS options,
			   (SELECT o.option_value FROM pg_user_mappings m, pg_options_to_table(m.umoptions) o
				WHERE m.srvid = s.oid AND m.usename = current_user AND o.option_name = 'user') AS login
		FROM pg_foreign_server s JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw AND w.fdwname = 'dbqueue') r),
	'pending', (SELECT coalesce(json_agg(r), '[]') FROM (
		SELECT p.id, split_part(coalesce(p.place, dbqueue._here()), ':', 2) AS data_source, p.kind, p.name, p.is_dropped,
			   p.is_forced, p.definition -> 'is_paused' AS is_paused, p.error
		FROM dbqueue._plan p WHERE NOT p.is_implemented ORDER BY 2, 3, 4) r),

	'health', CASE WHEN $1::text IS NULL
		THEN (SELECT coalesce(json_agg(h ORDER BY h.severity, h.entity), '[]') FROM dbqueue.health h) END)
