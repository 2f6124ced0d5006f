-- Reading a site's events from its catalog.

-- A site is sent this same call, and finds its own name in it.
CREATE FUNCTION dbqueue.site_events(data_source text, max_events integer DEFAULT 100, before timestamptz DEFAULT NULL)
RETURNS TABLE (at timestamptz, login text, entity text, action text, detail text, role text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET datestyle = 'ISO' AS $$
DECLARE
	place text := dbqueue._parse_place(data_source);
BEGIN
	IF (max_events > 0) IS NOT TRUE THEN
		RAISE invalid_parameter_value USING MESSAGE = 'max_events must be at least 1';
	ELSIF place = dbqueue._here() THEN
		RETURN QUERY
		SELECT e.at, e.login, e.entity, e.action, e.detail, e.role FROM dbqueue.events e
		WHERE e.at < coalesce(before, 'infinity') ORDER BY e.at DESC LIMIT max_events;
		RETURN;
	END IF;

	PERFORM dbqueue._require_administered('data source', place);
	RETURN QUERY
	SELECT e.* FROM unnest(dbqueue._run_at_site('site_events', place || ':' || split_part(place, ':', 2),
												ARRAY[max_events::text, before::text])::dbqueue.events[]) e;
END
$$;
COMMENT ON FUNCTION dbqueue.site_events IS 'the latest events of one data source of the domain, newest first';
