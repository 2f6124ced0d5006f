-- What is wrong, and what to do about it.

CREATE FUNCTION dbqueue._health() RETURNS SETOF dbqueue._finding
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	max_age interval;
BEGIN
	BEGIN
		PERFORM dbqueue._attach();
	EXCEPTION WHEN object_not_in_prerequisite_state THEN
		RETURN NEXT ('server'::text, 'error'::text, SQLERRM, 'Restart the server.'::text);
		RETURN;
	END;

	RETURN QUERY
	SELECT 'dbqueue', 'error',
		   format('the dbqueue library is version %s, but the extension is version %s',
				  dbqueue._library_version(), e.extversion),
		   'Run ALTER EXTENSION dbqueue UPDATE, or restart the server if the library is the older one.'
	FROM pg_extension e WHERE e.extname = 'dbqueue' AND e.extversion <> dbqueue._library_version();
	IF FOUND THEN
		RETURN;
	END IF;

	-- The setting exists now that the library is loaded.
	max_age := current_setting('dbqueue.health_max_age')::interval;

	RETURN QUERY SELECT * FROM dbqueue._queue_health(max_age);
	RETURN QUERY SELECT * FROM dbqueue._vacuum_health(max_age);
	RETURN QUERY SELECT * FROM dbqueue._obstacle_health(max_age);
	RETURN QUERY SELECT * FROM dbqueue._capture_problems;
	RETURN QUERY SELECT * FROM dbqueue._ddl_health();
	RETURN QUERY SELECT * FROM dbqueue._privilege_health();
	RETURN QUERY SELECT s.entity, s.severity, s.problem, s.remedy FROM dbqueue._service_health() s;
	RETURN QUERY SELECT * FROM dbqueue._loss_health();
	RETURN QUERY SELECT * FROM dbqueue._qtm_health(max_age);
	RETURN QUERY SELECT * FROM dbqueue._cron_health(max_age);
	RETURN QUERY SELECT * FROM dbqueue._membership_health();
END
$$;

CREATE VIEW dbqueue.health AS
SELECT * FROM dbqueue._health() ORDER BY severity COLLATE "C", entity COLLATE "C", problem COLLATE "C";

COMMENT ON VIEW dbqueue.health IS 'each problem with its remedy, errors first; empty when all is well';
