-- Looking at listeners, deliveries, workers and schedulers.

CREATE FUNCTION dbqueue._connected_listeners() RETURNS SETOF uuid
LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'dbqueue_connected_listeners';

CREATE VIEW dbqueue.listeners AS
SELECT s.name AS publisher, l.name AS listener, l.passed AS confirmed, greatest(l.sent, l.passed) AS sent,
	   b.backlog, date_trunc('second', clock_timestamp() - b.oldest) AS oldest_age, l.failed,
	   l.id IN (SELECT c.id FROM dbqueue._connected_listeners() c (id)) AS connected
FROM dbqueue._live_services s
JOIN dbqueue._listener_places l ON l.service = s.id
CROSS JOIN LATERAL dbqueue._backlog(s.queue, l.passed) b;

COMMENT ON VIEW dbqueue.listeners IS 'the listeners of certified publishers';
COMMENT ON COLUMN dbqueue.listeners.confirmed IS 'the msg_no up to which nothing waits for it';
COMMENT ON COLUMN dbqueue.listeners.sent IS 'the last msg_no that it has fetched';
COMMENT ON COLUMN dbqueue.listeners.backlog IS 'messages in the source after those confirmed';
COMMENT ON COLUMN dbqueue.listeners.oldest_age IS 'age of the oldest of those';
COMMENT ON COLUMN dbqueue.listeners.failed IS 'messages that it has missed by time_limit';
COMMENT ON COLUMN dbqueue.listeners.connected IS 'whether the connection of its latest request is still open';

CREATE FUNCTION dbqueue._passes_filter(options jsonb, subject text, message_type text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN coalesce(options -> 'message_types' ? message_type, true)
	AND (NOT options ? 'subject' OR coalesce(subject ~ ('^' || replace(replace(
		regexp_replace(options ->> 'subject', E'[]$()+.?[\\\\^{|}]', E'\\\\\\&', 'g'), '*', '[^.]+'), '>', '.+') || '$'),
		false));

-- What delivery_status needs from the catalog. The queue itself is read with the caller's rights.
CREATE FUNCTION dbqueue._do_describe_deliveries(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	publisher_name text := dbqueue._local_name('publisher', request ->> 'publisher');
	publisher record;
BEGIN
	SELECT * INTO publisher FROM dbqueue._live_services s WHERE s.name = publisher_name;
	IF NOT FOUND THEN
		RAISE undefined_object USING MESSAGE = format('publisher "%s" does not exist', publisher_name),
			HINT = 'See dbqueue.services for the services that exist.';
	ELSIF publisher.kind <> 'publisher' THEN
		RAISE wrong_object_type USING MESSAGE = format('service "%s" is not a publisher', publisher_name),
			HINT = 'See dbqueue.services for how it is doing.';
	ELSIF NOT has_table_privilege(caller::oid, publisher.queue, 'SELECT') THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('permission denied for queue "%s"', publisher.queue_name),
			HINT = format('Its owner can run: GRANT SELECT ON %s TO %s', publisher.queue, caller);
	END IF;

	RETURN jsonb_build_object(
		'queue', publisher.queue::oid, 'options', publisher.options,
		'cursor', (dbqueue._position(publisher.id)).msg_no,
		'failed', (SELECT range_agg(int8range(f.first_no, f.last_no, '[]'))
				   FROM dbqueue._failure f WHERE f.service = publisher.id),
		'listeners', (
			SELECT jsonb_agg(jsonb_build_object('name', l.name, 'passed', l.passed, 'sent', l.sent, 'failed', (
				SELECT range_agg(int8range(f.first_no, f.last_no, '[]'))
				FROM dbqueue._failure f WHERE f.service = publisher.id AND f.listener = l.id)))
			FROM dbqueue._listener_places l WHERE l.service = publisher.id));
END
$$;

CREATE FUNCTION dbqueue.delivery_status(publisher text)
RETURNS TABLE (msg_no bigint, msg_id bigint, status text, waiting_for text[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	facts jsonb := dbqueue._elevate('describe_deliveries', jsonb_build_object('publisher', publisher));
BEGIN
	FOR msg_no, msg_id, status, waiting_for IN EXECUTE format($query$
		WITH listener AS MATERIALIZED (
			SELECT * FROM jsonb_to_recordset($1) l (name text, passed bigint, sent bigint, failed int8multirange))
		SELECT m.msg_no, m.msg_id,
			   CASE WHEN $2 @> m.msg_no THEN 'F'
					WHEN coalesce(w.is_passed, m.msg_no <= $3) THEN 'C'
					WHEN w.is_sent THEN 'P'
					ELSE 'N' END,
			   coalesce(w.names, '{}')
		FROM %s m, LATERAL (
			SELECT bool_and(l.passed >= m.msg_no), bool_or(greatest(l.passed, l.sent) >= m.msg_no),
				   array_agg(l.name ORDER BY l.name COLLATE "C")
					   FILTER (WHERE l.passed < m.msg_no OR l.failed @> m.msg_no)
			FROM listener l) w (is_passed, is_sent, names)
		WHERE m.msg_no > 0 AND dbqueue._passes_filter($4, m.msg_subject, m.msg_type)
		ORDER BY m.msg_no$query$, (facts ->> 'queue')::oid::regclass)
	USING nullif(facts -> 'listeners', 'null'), (facts ->> 'failed')::int8multirange,
		(facts ->> 'cursor')::bigint, facts -> 'options'
	LOOP
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION dbqueue.delivery_status IS
	'show each message in a publisher''s queue: N (new), P (pending), C (complete) or F (failed)';

CREATE FUNCTION dbqueue._group_workers()
RETURNS TABLE (id uuid, worker text, tasks integer, weight integer, holding integer, connected boolean,
			   done bigint, failed bigint, last_seen timestamptz)
LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'dbqueue_group_workers';

CREATE VIEW dbqueue.workers AS
SELECT s.name AS worker_group, w.worker, w.tasks, w.weight, w.holding, w.connected, w.done, w.failed,
	   w.last_seen
FROM dbqueue._live_services s JOIN dbqueue._group_workers() w ON w.id = s.id;

COMMENT ON VIEW dbqueue.workers IS 'the workers that are connected to a worker group, or hold its messages';
COMMENT ON COLUMN dbqueue.workers.tasks IS 'the most messages that it may hold';
COMMENT ON COLUMN dbqueue.workers.holding IS 'messages that it holds now';
COMMENT ON COLUMN dbqueue.workers.done IS 'messages that it has finished under this scheduler';
COMMENT ON COLUMN dbqueue.workers.failed IS 'messages that it has given back under this scheduler';

CREATE VIEW dbqueue.schedulers AS
SELECT s.name AS worker_group, c.qtm, c.weight, a.id IS NOT NULL AS active
FROM dbqueue._live_services s
JOIN dbqueue._schedulers c ON c.id = s.id
LEFT JOIN dbqueue._active_schedulers() a ON a.id = s.id AND a.qtm = c.qtm
WHERE s.kind = 'worker_group';

COMMENT ON VIEW dbqueue.schedulers IS 'the QTMs that may schedule each worker group, and the one that does';
