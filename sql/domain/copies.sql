-- What a copy of a catalog or a site may not do, and how it takes its original's place.

CREATE FUNCTION dbqueue._refuse_copy(what text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF dbqueue._is_copy() THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('database "%s" is a copy of "%s", and %s', current_database(), dbqueue._here(), what),
			HINT = 'If it is to replace the original, stop that, and run in the copy: SELECT dbqueue.take_over_domain()';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._do_take_over_domain(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	claimed text := CASE WHEN EXISTS (SELECT FROM dbqueue._site) THEN 'domain' ELSE 'data source' END;
BEGIN
	PERFORM dbqueue._require_role(caller, dbqueue._owner(p.owner, p.deed), p.kind, p.name)
	FROM dbqueue._possessions p WHERE p.kind = claimed;
	IF NOT FOUND THEN
		RAISE undefined_object USING MESSAGE = 'this database belongs to no domain',
			HINT = 'To let its held services run, call dbqueue.resume().';
	END IF;
	PERFORM dbqueue._refuse_subscriber('take over the domain');
	PERFORM dbqueue._settle_here(dbqueue._domain_home()) WHERE dbqueue._is_copy();

	IF pg_has_role(caller::oid, dbqueue._owner(NULL, NULL)::oid, 'USAGE') THEN
		UPDATE dbqueue._site s SET owner = caller WHERE dbqueue._holder(s.owner, s.deed) IS NULL;
		UPDATE dbqueue._data_source d SET owner = caller WHERE dbqueue._holder(d.owner, d.deed) IS NULL;
		UPDATE dbqueue._plan p SET owner = caller WHERE dbqueue._holder(p.owner, p.deed) IS NULL;
	END IF;
	PERFORM dbqueue._record('domain ' || split_part(dbqueue._here(), ':', 1), 'take_over');
	RETURN request;
END
$$;

CREATE FUNCTION dbqueue.take_over_domain() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('take_over_domain', '{}');
END
$$;
COMMENT ON FUNCTION dbqueue.take_over_domain IS
	'let a restored or cloned catalog administer its sites, or such a site be administered';

-- The sites of a copy are its original's to stop.
CREATE FUNCTION dbqueue._warn_of_forgotten_site(place text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	transfers text[] := ARRAY(SELECT DISTINCT p.name FROM dbqueue._plan p
							  WHERE p.place = _warn_of_forgotten_site.place AND p.kind = 'transfer' ORDER BY 1);
BEGIN
	IF transfers <> '{}' AND NOT dbqueue._is_copy() THEN
		RAISE WARNING 'data source "%" goes on sending, and can no longer be seen from here',
			dbqueue._data_source_name(place) USING
			DETAIL = format('Its database keeps any of these transfers that were implemented: %s.',
							array_to_string(transfers, ', ')),
			HINT = format('To stop them, run in that database: SELECT %s, dbqueue.drop_domain(%L, if_exists => true, '
						  'force => true)',
						  (SELECT string_agg(format('dbqueue.drop_service(%L, if_exists => true, force => true)', t), ', ')
						   FROM unnest(transfers) t), split_part(place, ':', 1));
	END IF;
END
$$;
