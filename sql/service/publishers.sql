-- Publishers of a source queue on an nng socket.

INSERT INTO dbqueue._service_kind
VALUES ('publisher', true, true, '{url,retention,subject,message_types,certified,time_limit}');

-- Whoever shares a socket can send to its subscribers.
CREATE FUNCTION dbqueue._checked_url(caller regrole, service dbqueue._service, may_share boolean)
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	url text := service.options ->> 'url';
	rival record;
BEGIN
	IF NOT dbqueue._is_valid_url(url) THEN
		PERFORM dbqueue._refuse_option(service, 'url',
			'Give ipc:///PATH (up to 107 bytes), tcp://HOST:PORT, tls+tcp://HOST:PORT, '
			'ws://HOST:PORT/PATH or wss://HOST:PORT/PATH.');
	END IF;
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
	certification jsonb := dbqueue._checked_certification(service);
	url text := dbqueue._checked_url(caller, service, NOT certification ? 'certified');
BEGIN
	RETURN dbqueue._checked_reader_options(service) || certification || jsonb_build_object('url', url);
END
$$;
