-- Health rows for crons, beyond those that any service may have.

CREATE FUNCTION dbqueue._cron_health(max_age interval) RETURNS SETOF dbqueue._finding
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
	-- The view of services is slow, and is read only if some cron is behind or ahead.
	RETURN QUERY
	WITH suspect AS MATERIALIZED (
		SELECT p.*, t.threshold FROM dbqueue._cron_places p JOIN dbqueue._service_facts s USING (name),
			   coalesce(s.alert_after, max_age) t (threshold)
		WHERE p.first_unsent < now() - t.threshold OR p.passed > clock_timestamp() + t.threshold
	), cron AS MATERIALIZED (
		SELECT p.*, s.state, s.qtm FROM suspect p JOIN dbqueue.services s USING (name) WHERE EXISTS (TABLE suspect))
	SELECT 'cron ' || c.name, 'warning', f.problem, f.remedy
	FROM cron c, LATERAL (
		SELECT format('its tick of %s is overdue%s', c.first_unsent, CASE c.state WHEN 'paused' THEN ': it is paused' END),
			   CASE c.state WHEN 'paused' THEN format('Run SELECT dbqueue.resume(%L).', c.name)
				   ELSE format('See the state of QTM "%s" in dbqueue.qtms.', c.qtm) END
		WHERE c.first_unsent < now() - c.threshold
			AND (c.state IN ('running', 'scheduled') OR (c.state = 'paused' AND c.missed <> 'none'))
		UNION ALL
		SELECT format('the clock has gone back, and it sends nothing until after %s', date_trunc('second', c.passed)),
			   'Check the server''s clock. If that is right, wait, or drop the cron and create it again.'
		WHERE c.passed > clock_timestamp() + c.threshold
	) f (problem, remedy);
END
$$;
