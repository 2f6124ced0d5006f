-- Forgets the turns of entities that no longer exist.
--
-- A turn's row tells a REPEATABLE READ administrator that the entity has changed, so it stays until every
-- snapshot in this database sees it. Whoever makes such an entity again waits for this transaction.
CREATE FUNCTION dbqueue._prune_turns() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
	IF dbqueue._keeps_snapshot() THEN
		RETURN;
	END IF;

	DELETE FROM dbqueue._turn d WHERE d.key = ANY (ARRAY(
		SELECT t.key FROM dbqueue._turn t
		WHERE t.key ~ '^(service|services of|qtm|transfer|data source) |^(handler|poller|cron|subscription|capture) .*:'
		  AND t.key NOT IN (
			  SELECT 'service ' || s.name FROM dbqueue._service s
			  UNION ALL SELECT 'services of ' || q.name FROM dbqueue._queue_tables() q
			  UNION ALL SELECT 'qtm ' || q.name FROM dbqueue._all_qtms q
			  UNION ALL SELECT 'data source ' || s.place FROM dbqueue._data_source s
			  UNION ALL SELECT 'service ' || p.name FROM dbqueue._plan p WHERE dbqueue._family(p.kind) = 'service'
			  UNION ALL SELECT concat(CASE p.kind WHEN 'queue' THEN 'services of' ELSE p.kind END, ' ',
									  p.place || ':', p.name) FROM dbqueue._plan p)
		  AND age(t.xmin) > (SELECT max(age(a.backend_xmin)) FROM pg_stat_get_activity(NULL) a
							 WHERE a.datid = dbqueue._this_database())
		FOR UPDATE OF t SKIP LOCKED));
END
$$;
