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
	inherited text;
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
		WITH orphan AS (
			UPDATE dbqueue._plan p SET owner = caller WHERE dbqueue._holder(p.owner, p.deed) IS NULL RETURNING p.*
		)
		SELECT string_agg(format('%s "%s:%s"', o.kind, o.place, o.name), ', ' ORDER BY o.place, o.name) INTO inherited
		FROM orphan o WHERE dbqueue._needs_owner(o.kind) AND NOT o.is_dropped;
	END IF;
	IF inherited IS NOT NULL THEN
		RAISE WARNING 'you now own definitions of another role that run code or touch tables at sites' USING
			DETAIL = format('They are: %s.', inherited),
			HINT = 'Read them in dbqueue.domain_definitions before dbqueue.implement() carries them out with your rights.';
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
	left_running record;
BEGIN
	SELECT string_agg(DISTINCT p.name, ', ' ORDER BY p.name) AS names, bool_and(p.kind = 'transfer') AS only_transfers,
		   string_agg(DISTINCT d.call, ', ' ORDER BY d.call) AS drops
	INTO left_running
	FROM dbqueue._plan p JOIN dbqueue._kind k ON k.name = p.kind AND k.queue_option IS NOT NULL,
		 format('dbqueue.drop_%s(%L, if_exists => true, force => true)', k.family, p.name) d (call)
	WHERE p.place = _warn_of_forgotten_site.place;

	IF left_running.names IS NOT NULL AND NOT dbqueue._is_copy() THEN
		RAISE WARNING 'data source "%" goes on sending, and can no longer be seen from here',
			dbqueue._data_source_name(place) USING
			DETAIL = format('Its database keeps any of these %s that were implemented: %s.',
							CASE WHEN left_running.only_transfers THEN 'transfers' ELSE 'services and captures' END,
							left_running.names),
			HINT = format('To stop them, run in that database: SELECT %s, dbqueue.drop_domain(%L, if_exists => true, '
						  'force => true)', left_running.drops, split_part(place, ':', 1));
	END IF;
END
$$;
