-- Looking at QTMs and services.

CREATE FUNCTION dbqueue._workers()
RETURNS TABLE (qtm text, instance integer, pid integer, is_primary boolean, is_starved boolean)
LANGUAGE c ROWS 5 AS 'MODULE_PATHNAME', 'dbqueue_workers';

CREATE FUNCTION dbqueue._has_launcher() RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_has_launcher';

CREATE VIEW dbqueue.qtms AS
SELECT q.name, i.instance, w.pid,
	   CASE WHEN w.is_primary THEN 'primary'
			WHEN w.pid IS NOT NULL THEN 'standby'
			WHEN q.name IN (SELECT n.name FROM dbqueue._needed_qtms n) THEN 'waiting'
			ELSE 'stopped' END AS state
FROM dbqueue._all_qtms q
CROSS JOIN generate_series(1, q.instances) i (instance)
LEFT JOIN dbqueue._workers() w ON w.qtm = q.name AND w.instance = i.instance;

COMMENT ON VIEW dbqueue.qtms IS 'each instance of each QTM';
COMMENT ON COLUMN dbqueue.qtms.name IS 'the QTM';
COMMENT ON COLUMN dbqueue.qtms.instance IS 'counts from 1';
COMMENT ON COLUMN dbqueue.qtms.pid IS 'its process, if it has one';
COMMENT ON COLUMN dbqueue.qtms.state IS
	'primary, standby, waiting (for a process) or stopped (by stop_qtm, or for want of services that are not held)';

CREATE VIEW dbqueue.services AS
SELECT s.name, s.kind, coalesce((SELECT data_source FROM dbqueue._site), 'local') AS data_source,
	   coalesce(a.qtm, s.qtm) AS qtm,
	   coalesce(s.options ->> 'source_table', s.options ->> 'cron', s.queue_name) AS source,
	   coalesce(s.options ->> 'target', s.options ->> 'url', s.options ->> 'function',
				CASE WHEN k.fills_queue THEN s.queue_name END) AS target,
	   CASE WHEN s.is_held THEN 'held'
			WHEN s.is_paused THEN 'paused'
			WHEN s.id IN (SELECT id FROM dbqueue._stopped_services) THEN 'stopped'
			WHEN k.fills_queue AND l.has_error THEN 'retrying'
			WHEN NOT w.is_open THEN 'scheduled'
			ELSE coalesce(t.state, 'scheduled') END AS state,
	   b.backlog, date_trunc('second', clock_timestamp() - b.oldest) AS oldest_age,
	   coalesce(p.delivered, c.delivered, CASE WHEN NOT k.reads_source THEN l.delivered END) AS delivered,
	   coalesce(t.error, l.error) AS last_error,
	   coalesce(t.retry_at, w.next_opening, c.next_tick) AS next_run, true AS implemented,
	   coalesce(f.at, CASE WHEN l.has_error THEN l.reported_at END) AS last_error_at,
	   CASE WHEN s.kind = 'handler' AND f.at IS NULL THEN l.recovered_at END AS recovered_at
FROM dbqueue._live_services s
JOIN dbqueue._kind k ON k.name = s.kind
LEFT JOIN dbqueue._active_schedulers() a ON a.id = s.id
LEFT JOIN dbqueue._run r ON r.service = s.id
CROSS JOIN LATERAL dbqueue._window(s.options, r, clock_timestamp()) w
LEFT JOIN (SELECT DISTINCT ON (id) * FROM dbqueue._service_statuses()
		   ORDER BY id, state = 'scheduled', state = 'running') t
	ON t.id = s.id
LEFT JOIN LATERAL (SELECT msg_no, delivered FROM dbqueue._progress
				   WHERE cursor = s.id ORDER BY at DESC LIMIT 1) p ON true
LEFT JOIN LATERAL (SELECT delivered, dbqueue._next_tick(s.options, greatest(passed, clock_timestamp())) AS next_tick
				   FROM dbqueue._cron_places WHERE id = s.id) c ON true
LEFT JOIN (SELECT id, max(at) AS at FROM dbqueue._failure_times() GROUP BY id) f ON f.id = s.id
LEFT JOIN LATERAL (SELECT * FROM dbqueue._ledger(s.id), dbqueue._ledger_times(s.id)
				   WHERE NOT k.reads_source OR s.options ? 'starts_at') l ON true
LEFT JOIN LATERAL (SELECT * FROM dbqueue._backlog(s.queue, coalesce(p.msg_no, 0)) WHERE NOT k.fills_queue) b
	ON true
UNION ALL
SELECT p.name, p.kind, split_part(p.address, ':', 2), p.definition ->> 'qtm',
	   coalesce(p.definition ->> 'source_table', p.definition ->> 'cron',
				concat(p.place || ':', p.definition ->> k.queue_option)),
	   CASE WHEN k.fills_queue THEN p.place || ':' || (p.definition ->> 'queue')
			WHEN strpos(p.definition ->> 'target', ':') = 0 THEN concat(p.place || ':', p.definition ->> 'target')
			ELSE coalesce(p.definition ->> 'target', p.definition ->> 'function') END,
	   NULL, NULL, NULL, NULL, p.error, NULL, p.is_implemented, NULL, NULL
FROM dbqueue._live_plan p JOIN dbqueue._kind k ON k.name = p.kind AND k.family = 'service';

COMMENT ON VIEW dbqueue.services IS 'services of every kind, and how they are doing';
COMMENT ON COLUMN dbqueue.services.name IS 'the service';
COMMENT ON COLUMN dbqueue.services.kind IS 'transfer, publisher, poller, handler, worker_group, cron or subscription';
COMMENT ON COLUMN dbqueue.services.data_source IS 'where it runs';
COMMENT ON COLUMN dbqueue.services.qtm IS 'the QTM that runs it; of a worker group, the active scheduler';
COMMENT ON COLUMN dbqueue.services.source IS 'the queue that it reads, a poller''s table, or when a cron ticks';
COMMENT ON COLUMN dbqueue.services.target IS 'the queue, url or function that it sends to; NULL for a subscription';
COMMENT ON COLUMN dbqueue.services.state IS
	'running, scheduled, paused, stopped (with its QTM), retrying, blocked or held; NULL unless it is in this database';
COMMENT ON COLUMN dbqueue.services.backlog IS 'messages in the source that it has yet to pass';
COMMENT ON COLUMN dbqueue.services.oldest_age IS 'age of the oldest of those';
COMMENT ON COLUMN dbqueue.services.delivered IS
	'messages sent since it was created; for a poller rows, and for it, a handler and a worker group since the server started';
COMMENT ON COLUMN dbqueue.services.last_error IS
	'why it is retrying or blocked, for those who may read its queue; of a definition, why implement() failed, for all';
COMMENT ON COLUMN dbqueue.services.next_run IS 'when it will try again, when its next window opens, or a cron''s next tick';
COMMENT ON COLUMN dbqueue.services.implemented IS 'false while its definition waits for dbqueue.implement()';
COMMENT ON COLUMN dbqueue.services.last_error_at IS 'when it last met that error';
COMMENT ON COLUMN dbqueue.services.recovered_at IS 'when a handler first succeeded after its last_error';
