-- The public functions that steer a service or a capture. A catalog passes them on to the site at which that is.

CREATE FUNCTION dbqueue.run_now(service text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._service_at_site(service);
BEGIN
	IF address IS NULL THEN
		PERFORM dbqueue._elevate('run_now', jsonb_build_object('name', service));
	ELSE
		PERFORM dbqueue._call_site('run_now', address);
	END IF;
END
$$;
COMMENT ON FUNCTION dbqueue.run_now IS 'have a transfer send its backlog now, whatever its schedule';

CREATE FUNCTION dbqueue.skip(service text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._service_at_site(service);
BEGIN
	IF address IS NULL THEN
		RETURN dbqueue._elevate('skip', jsonb_build_object('name', service))::bigint;
	END IF;
	RETURN (dbqueue._call_site('skip', address))[1]::bigint;
END
$$;
COMMENT ON FUNCTION dbqueue.skip IS
	'move the message that blocks a service to its source''s dead-letter queue, and return its msg_no';

-- A site is asked for skip(), which every release has, and commits only if that has met this message.
CREATE FUNCTION dbqueue.skip_message(service text, msg_no bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._service_at_site(service);
BEGIN
	PERFORM dbqueue._require_execute(quote_ident(current_user)::regrole, 'skip');
	IF msg_no IS NULL THEN
		RAISE null_value_not_allowed USING MESSAGE = 'msg_no must not be null',
			HINT = 'To skip whichever message blocks the service, call dbqueue.skip().';
	ELSIF address IS NULL THEN
		PERFORM dbqueue._elevate('skip', jsonb_build_object('name', service, 'msg_no', msg_no));
	ELSE
		PERFORM dbqueue._call_site('skip', address, blocker => msg_no);
	END IF;
END
$$;
COMMENT ON FUNCTION dbqueue.skip_message IS 'like skip, but fails unless this message is the one that blocks the service';

CREATE FUNCTION dbqueue.rewind(service text, msg_no bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._service_at_site(service);
BEGIN
	IF address IS NULL THEN
		PERFORM dbqueue._elevate('rewind', jsonb_build_object('name', service, 'msg_no', msg_no));
	ELSE
		PERFORM dbqueue._call_site('rewind', address, ARRAY[msg_no::text]);
	END IF;
END
$$;
COMMENT ON FUNCTION dbqueue.rewind IS 'send again what is still retained, from this message on';

CREATE FUNCTION dbqueue.rewind_to(service text, at timestamptz) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET datestyle = 'ISO' AS $$
DECLARE
	address text := dbqueue._service_at_site(service);
BEGIN
	IF address IS NULL THEN
		RETURN dbqueue._elevate('rewind_to', jsonb_build_object('name', service, 'at', at))::bigint;
	END IF;
	PERFORM dbqueue._require_execute(quote_ident(current_user)::regrole, 'rewind');
	RETURN (dbqueue._call_site('rewind_to', address, ARRAY[at::text]))[1]::bigint;
END
$$;
COMMENT ON FUNCTION dbqueue.rewind_to IS
	'send again what is still retained, from the first message of that time or later; returns its msg_no';

CREATE FUNCTION dbqueue.rewind_listener(publisher text, listener text, msg_no bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._service_at_site(publisher);
BEGIN
	IF address IS NULL THEN
		PERFORM dbqueue._elevate('rewind_listener', jsonb_build_object(
			'publisher', publisher, 'listener', listener, 'msg_no', msg_no));
	ELSE
		PERFORM dbqueue._require_execute(quote_ident(current_user)::regrole, 'rewind');
		PERFORM dbqueue._call_site('rewind_listener', address, ARRAY[listener, msg_no::text]);
	END IF;
END
$$;
COMMENT ON FUNCTION dbqueue.rewind_listener IS 'send one listener again what is still retained, from this message on';

CREATE FUNCTION dbqueue.resume_capture(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._address_at_site('capture', name);
	capture dbqueue.captures;
BEGIN
	IF address IS NULL THEN
		capture := dbqueue._hold_capture(dbqueue._local_name('capture', name), false);
		PERFORM dbqueue._elevate('forget_capture', jsonb_build_object(
			'name', capture.name, 'table', capture.source_table::oid, 'goes_on', true));
	ELSE
		PERFORM dbqueue._call_site('resume_capture', address);
	END IF;
END
$$;
COMMENT ON FUNCTION dbqueue.resume_capture IS
	'accept what a capture has missed, so that dbqueue.health no longer names it';
