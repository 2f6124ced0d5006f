-- Publishers of a source queue on an nng socket.

-- Refuses a url that another service has. Whoever shares a socket can send to its subscribers, so only one
-- owner's plain publishers may share one.
CREATE FUNCTION dbqueue._checked_url(caller regrole, service dbqueue._service, may_share boolean)
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	url text := service.options ->> 'url';
	rival record;
BEGIN
	PERFORM dbqueue._take_queue_turn(service.queue);

	SELECT * INTO rival FROM dbqueue._live_services s
	WHERE s.options ->> 'url' = url AND s.id <> service.id
		AND NOT (may_share AND s.kind = 'publisher' AND NOT s.options ? 'certified'
				 AND s.qtm = service.qtm AND pg_has_role(caller::oid, s.owner, 'USAGE'))
	ORDER BY s.name LIMIT 1;
	IF FOUND THEN
		RAISE duplicate_object USING
			MESSAGE = format('url "%s" is in use by %s "%s"', url, rival.kind, rival.name),
			HINT = 'Only your own plain publishers in one QTM can share a url.';
	END IF;
	RETURN url;
END
$$;

CREATE FUNCTION dbqueue._check_publisher(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	is_plain boolean := service.options -> 'certified' = 'false';
BEGIN
	IF is_plain AND service.options ->> 'time_limit' IS NOT NULL THEN
		PERFORM dbqueue._refuse_option(service, 'time_limit', 'Only a certified publisher has one.');
	ELSIF is_plain AND EXISTS (SELECT FROM dbqueue._listener l WHERE l.service = (_check_publisher.service).id) THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('publisher "%s" has listeners', service.name),
			HINT = 'Drop them with dbqueue.drop_listener() first.';
	END IF;
	PERFORM dbqueue._checked_url(caller, service, may_share => is_plain);
	PERFORM dbqueue._check_local_source(service);
	RETURN jsonb_build_object();
END
$$;
