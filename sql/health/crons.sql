-- Health rows for crons, beyond those that any service may have.

CREATE FUNCTION dbqueue._cron_health(max_age interval) RETURNS SETOF dbqueue._finding
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
	IF NOT EXISTS (SELECT FROM dbqueue._cron_places) THEN
		RETURN;
	END IF;

	RETURN QUERY
	WITH cron AS MATERIALIZED (
		SELECT s.name, s.state, s.qtm, p.passed, d.options ->> 'missed' AS missed,
			   dbqueue._next_tick(d.options, p.passed) AS due
		FROM dbqueue.services s JOIN dbqueue._cron_places p USING (name)
		JOIN dbqueue._service_definitions d USING (name, kind))
	SELECT 'cron ' || c.name, 'warning', f.problem, f.remedy
	FROM cron c, LATERAL (
		SELECT format('its tick of %s is overdue', c.due),
			   CASE c.state WHEN 'paused' THEN format('Call dbqueue.resume(%L).', c.name)
				   ELSE format('See the state of QTM "%s" in dbqueue.qtms.', c.qtm) END
		WHERE c.due < now() - max_age
			AND (c.state IN ('running', 'scheduled') OR (c.state = 'paused' AND c.missed <> 'none'))
		UNION ALL
		SELECT format('the clock has gone back, and it sends nothing until after %s', date_trunc('second', c.passed)),
			   'Check the server''s clock. If that is right, wait, or drop the cron and create it again.'
		WHERE c.passed > clock_timestamp() + max_age
	) f (problem, remedy);

	RETURN QUERY
	SELECT 'cron ' || o.name, 'warning',
		   format('it missed more ticks than it can make up, and gave up some from %s to %s',
				  to_timestamp(lower(o.numbers)), to_timestamp(upper(o.numbers) - 1)),
		   format('If they matter, enqueue them yourself; dbqueue.cron_times() lists them. '
				  'Call dbqueue.resume(%L) to clear this.', o.name)
	FROM dbqueue._omissions o WHERE o.kind = 'cron';
END
$$;
