-- Health rows for services whose messages do not move.

-- When a schedule first let a message of that time go, or NULL if it never will. A transfer may bring a message that is
-- older than its arrival, but one that still waits cannot have been there when the backlog was last sent.
CREATE FUNCTION dbqueue._first_chance(options jsonb, sent timestamptz, drained_at timestamptz) RETURNS timestamptz
LANGUAGE sql
BEGIN ATOMIC
	SELECT CASE WHEN t.arrived < o.closes AND (drained_at >= o.opened AND o.closes <= clock_timestamp()) IS NOT TRUE
				THEN t.arrived ELSE o.next_opening END
	FROM (SELECT greatest(sent, drained_at)) t (arrived), dbqueue._openings(options, t.arrived) o;
END;

-- What health needs beside dbqueue.services. The window is the last that has opened, and `due_at` is the first chance
-- that a schedule gave the oldest message of the backlog.
CREATE VIEW dbqueue._service_facts AS
SELECT s.id, s.name, s.owner::regrole, s.options ? 'certified' AS is_certified,
	   (dbqueue._queue_options(s.queue) ->> 'alert_after')::interval AS alert_after,
	   (s.options ->> 'polling_interval_ms')::bigint * interval '1 ms' AS polling_interval,
	   s.options ? 'starts_at' AS has_schedule, w.is_open, o.opened, o.closes,
	   CASE WHEN s.options ? 'starts_at' THEN (
		   SELECT dbqueue._first_chance(s.options, b.oldest, r.drained_at)
		   FROM dbqueue._backlog(s.queue, (SELECT p.msg_no FROM dbqueue._progress p WHERE p.cursor = s.id
										   ORDER BY p.at DESC LIMIT 1)) b
		   WHERE b.oldest IS NOT NULL) END AS due_at
FROM dbqueue._live_services s
LEFT JOIN dbqueue._run r ON r.service = s.id
CROSS JOIN LATERAL dbqueue._window(s.options, r, clock_timestamp()) w
CROSS JOIN LATERAL dbqueue._openings(s.options, clock_timestamp()) o;

-- A window has failed if it ended in an error, or has left a message that it should have sent. One that came during
-- the window counts only after the threshold, since the QTM records a window's success just after its end.
CREATE FUNCTION dbqueue._has_missed_window(service dbqueue.services, facts dbqueue._service_facts, threshold interval)
RETURNS boolean
LANGUAGE sql
RETURN ((facts).has_schedule AND (service).state IN ('running', 'scheduled') AND (
	(service).last_error_at IS NOT NULL
	OR NOT (facts).is_open AND (facts).due_at < (facts).closes
		AND ((facts).due_at <= (facts).opened OR (facts).closes <= clock_timestamp() - threshold))) IS TRUE;

CREATE FUNCTION dbqueue._service_health()
RETURNS TABLE (entity text, severity text, problem text, remedy text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	max_age interval := current_setting('dbqueue.health_max_age')::interval;
BEGIN
	RETURN QUERY
	WITH service AS MATERIALIZED (SELECT s AS whole, s.* FROM dbqueue.services s WHERE s.state IS NOT NULL),
		 fact AS MATERIALIZED (SELECT f AS whole, f.*, coalesce(f.alert_after, max_age) AS threshold FROM dbqueue._service_facts f)
	SELECT format('%s %s', s.kind, s.name), p.severity, p.problem, p.remedy
	FROM service s JOIN fact f USING (name), dbqueue._has_missed_window(s.whole, f.whole, f.threshold) m (has_missed), LATERAL (
		SELECT 'error', concat_ws(': ', 'it is blocked', s.last_error),
			   dbqueue._remedy_for_block(s.name, s.source,
										 (SELECT min(t.blocked_no) FROM dbqueue._service_statuses() t WHERE t.id = f.id AND t.blocked_no <> 0))
		WHERE s.state = 'blocked'
		UNION ALL
		SELECT 'warning', concat_ws(': ', 'it is retrying', s.last_error), dbqueue._remedy_for_retry(s.whole, f.owner)
		WHERE s.state = 'retrying'
		UNION ALL
		SELECT 'warning', 'it is held, because this database is a copy',
			   format('If this copy is to take over, stop the original. Then run %sSELECT dbqueue.resume(%L).',
					  'DROP SUBSCRIPTION ' || quote_ident(dbqueue._feeding_subscription()) || '; ', s.name)
		WHERE s.state = 'held'
		UNION ALL
		SELECT 'warning', format('its QTM "%s" is stopped%s', s.qtm,
								 CASE s.kind WHEN 'subscription' THEN ', so its source is not trimmed' END),
			   format('Run SELECT dbqueue.start_qtm(%L).', s.qtm)
		WHERE s.state = 'stopped'
		UNION ALL
		SELECT 'warning',
			   CASE WHEN s.last_error_at IS NOT NULL THEN concat_ws(': ', 'its last window failed', s.last_error)
					ELSE format('its last window closed at %s, and has left %s unsent', date_trunc('second', f.closes),
								dbqueue._count_of_messages(s.backlog)) END,
			   format('%s, run SELECT dbqueue.run_now(%L).',
					  CASE WHEN s.last_error_at IS NOT NULL THEN 'Remove the cause. To try again before the next window'
						   ELSE 'If the window is too short, raise its duration. To send them now' END, s.name)
		WHERE m.has_missed
		UNION ALL
		-- A window has the threshold's time to work off what has gathered before it.
		SELECT 'warning', concat_ws(': ', format('%s %s waited for up to %s', dbqueue._count_of_messages(s.backlog),
												 CASE s.backlog WHEN 1 THEN 'has' ELSE 'have' END, s.oldest_age), w.cause), w.remedy
		FROM (SELECT s.whole WHERE s.oldest_age >= f.threshold AND NOT m.has_missed AND CASE
				  WHEN s.state = 'stopped' THEN s.kind = 'subscription'
				  WHEN s.state NOT IN ('running', 'scheduled') THEN s.state = 'paused'
				  WHEN NOT f.is_open THEN s.next_run IS NULL
				  ELSE NOT f.has_schedule OR f.due_at <= clock_timestamp() - f.threshold END OFFSET 0) late,
			 dbqueue._explain_wait(late.whole, f.is_certified, f.is_open) w
		UNION ALL
		-- Nobody counts a poller's backlog, so it is judged by its last poll.
		SELECT 'warning', concat_ws(': ', format('it has not polled %s since %s', s.source,
												 coalesce(date_trunc('second', l.reported_at)::text, 'the server started')), w.cause),
			   CASE WHEN s.state = 'running' AND w.cause IS NULL
					THEN format('See whether another row names QTM "%s", and see the server''s log.', s.qtm) ELSE w.remedy END
		FROM (SELECT s.whole, l.reported_at FROM dbqueue._ledger_times(f.id) l
			  WHERE s.kind = 'poller' AND s.qtm IS NOT NULL AND s.state IN ('running', 'scheduled', 'paused')
				  AND coalesce(l.reported_at < clock_timestamp() - f.polling_interval - greatest(f.threshold, '1 s'),
							   s.state = 'paused') OFFSET 0) l,
			 dbqueue._explain_wait(l.whole, false, true) w
	) p (severity, problem, remedy);

	RETURN QUERY
	SELECT 'subscription ' || s.name, 'error',
		   format('nobody can move its cursor, since the queue''s owner has no sequence %s', n.sequence),
		   format('If it is being restored, wait. Otherwise run CREATE SEQUENCE %1$s; ALTER SEQUENCE %1$s OWNER TO %3$s; '
				  'ALTER SEQUENCE %1$s OWNED BY %2$s.msg_no. Then grant USAGE on it to its consumers.', n.sequence, t.queue, t.owner)
	FROM dbqueue._service_definitions s
	JOIN dbqueue._queue_tables() t ON t.name = s.options ->> 'queue'
	CROSS JOIN LATERAL format('dbq.%I', s.name || '$cursor') n (sequence)
	WHERE s.kind = 'subscription' AND dbqueue._cursor_sequence(s.name, t.queue) IS NULL;

	RETURN QUERY
	SELECT 'queue ' || t.name, 'warning', concat_ws(': ', 'it cannot be trimmed', s.error),
		   'Remove the cause; trimming then goes on by itself.'
	FROM dbqueue._service_statuses() s JOIN dbqueue._queue_tables() t ON t.queue = s.queue
	WHERE s.id = dbqueue._upkeep_id(s.queue) AND s.state = 'retrying';
END
$$;
