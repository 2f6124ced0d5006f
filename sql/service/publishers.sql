-- Publishers of a source queue on an nng socket.

INSERT INTO dbqueue._service_kind
VALUES ('publisher', true, true, '{url,retention,subject,message_types,certified,time_limit}');

-- A relative ipc path would lie in the data directory. 107 bytes is what a socket address holds.
CREATE FUNCTION dbqueue._is_valid_url(url text) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	host CONSTANT text := '(?:[A-Za-z0-9._-]*|[*]|[[][0-9A-Fa-f:.]+[]])';
	port text;
BEGIN
	IF url IS NULL OR octet_length(url) > 1024 THEN
		RETURN false;
	ELSIF starts_with(url, 'ipc://') THEN
		RETURN url ~ '^ipc:///.*[^/]$' AND octet_length(url) - length('ipc://') <= 107;
	END IF;
	port := coalesce(substring(url FROM '^(?:tcp|tls[+]tcp)://' || host || ':([0-9]{1,5})$'),
					 substring(url FROM '^wss?://' || host || ':([0-9]{1,5})(?:/[!-~]*)?$'));
	RETURN coalesce(port::integer BETWEEN 1 AND 65535, false);
END
$$;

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

CREATE FUNCTION dbqueue.create_publisher(
	name text, queue text, url text, certified boolean DEFAULT false, qtm text DEFAULT 'default',
	retention interval DEFAULT '0', subject text DEFAULT NULL, message_types text[] DEFAULT NULL,
	time_limit interval DEFAULT NULL, if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('create_service', jsonb_build_object(
		'kind', 'publisher', 'name', name, 'queue', queue, 'qtm', qtm, 'if_not_exists', if_not_exists,
		'options', jsonb_build_object(
			'url', url, 'certified', certified, 'retention', retention, 'subject', subject,
			'message_types', message_types, 'time_limit', time_limit)));
END
$$;
COMMENT ON FUNCTION dbqueue.create_publisher IS 'publish each message of a source queue on an nng socket';
