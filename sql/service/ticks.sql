-- When each cron ticks, and how far it has got. src/service/cron/cron.c moves it on.

CREATE FUNCTION dbqueue.cron_times(cron text, time_zone text DEFAULT NULL, after timestamptz DEFAULT now(),
								   count integer DEFAULT 5) RETURNS SETOF timestamptz
LANGUAGE c STABLE ROWS 5 AS 'MODULE_PATHNAME', 'dbqueue_cron_times';
COMMENT ON FUNCTION dbqueue.cron_times IS 'list the next times at which a cron would tick';

-- For the views, which one cron must not break. After a restore, the server may not know its zone.
CREATE FUNCTION dbqueue._next_tick(options jsonb, after timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN dbqueue.cron_times(options ->> 'cron', options ->> 'time_zone', after, 1);
EXCEPTION WHEN data_exception THEN
	RETURN NULL;
END
$$;

-- The last tick that a cron has sent or passed over. The row is replaced by one with a later key, since a
-- row that is updated over and over gets slow to find under a held snapshot.
CREATE TABLE dbqueue._tick (
	service uuid,
	at timestamptz,
	delivered bigint NOT NULL,
	PRIMARY KEY (service, at)
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._tick',
	$$WHERE service IN (SELECT s.id FROM dbqueue._service s JOIN pg_catalog.pg_class c ON c.oid = s.queue
						WHERE c.relnamespace = 'dbq'::regnamespace)$$);

-- No tick up to `passed` is sent any more. "counts_from" is when the cron got its present timetable.
CREATE VIEW dbqueue._cron_places AS
SELECT s.id, s.name, p.passed, coalesce(t.delivered, 0) AS delivered, s.options ->> 'missed' AS missed,
	   dbqueue._next_tick(s.options, p.passed) AS first_unsent
FROM dbqueue._service s
LEFT JOIN LATERAL (SELECT * FROM dbqueue._tick WHERE service = s.id ORDER BY at DESC LIMIT 1) t ON true
CROSS JOIN LATERAL (SELECT greatest(t.at, (s.options ->> 'counts_from')::timestamptz)) p (passed)
WHERE s.kind = 'cron';

CREATE FUNCTION dbqueue._pass_ticks(service_id uuid, passed timestamptz, sent integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_sort = off AS $$
DECLARE
	previous dbqueue._tick := (SELECT t FROM dbqueue._tick t WHERE t.service = service_id ORDER BY t.at DESC LIMIT 1);
BEGIN
	DELETE FROM dbqueue._tick t WHERE t.service = service_id AND t.at = previous.at;
	INSERT INTO dbqueue._tick VALUES (service_id, passed, coalesce(previous.delivered, 0) + sent);
END
$$;
