-- Adding and dropping the listeners of certified publishers.

CREATE FUNCTION dbqueue._require_certified(name text, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT options ? 'certified' THEN
		RAISE wrong_object_type USING MESSAGE = format('service "%s" is not a certified publisher', name),
			HINT = 'Only a publisher created with certified => true has listeners.';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._report_missing_listener(publisher text, listener text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RAISE undefined_object USING
		MESSAGE = format('publisher "%s" has no listener "%s"', publisher, listener),
		HINT = 'See dbqueue.listeners, or call dbqueue.add_listener().';
END
$$;

-- The publisher's cursor goes back to where the new listener is: at its bookmark, or at the start.
CREATE FUNCTION dbqueue._do_add_listener(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	max_listeners CONSTANT integer := 1000;
	publisher dbqueue._service := dbqueue._hold_service(caller, request ->> 'publisher');
	listener_name text := dbqueue._fold_name('listener', request ->> 'listener');
	fresh record := dbqueue._new_secret();
	listener_id uuid := gen_random_uuid();
	passed bigint;
	mark dbqueue._bookmark;
BEGIN
	PERFORM dbqueue._require_certified(publisher.name, publisher.options);
	IF EXISTS (SELECT FROM dbqueue._listener l WHERE l.service = publisher.id AND l.name = listener_name) THEN
		PERFORM dbqueue._report_duplicate('listener', listener_name, (request ->> 'if_not_exists')::boolean);
		RETURN NULL;
	ELSIF (SELECT count(*) FROM dbqueue._listener l WHERE l.service = publisher.id) >= max_listeners THEN
		RAISE program_limit_exceeded USING
			MESSAGE = format('publisher "%s" already has %s listeners', publisher.name, max_listeners),
			HINT = 'Create another publisher on the same queue.';
	END IF;

	passed := dbqueue._hold_cursor(publisher);
	PERFORM dbqueue._lock_retention(publisher.queue);
	mark := dbqueue._take_bookmark(publisher.queue, 'listener', publisher.name, listener_name, publisher.id);
	PERFORM dbqueue._move_cursor(publisher, least(passed, coalesce(mark.passed, 0)), is_skip => false);
	INSERT INTO dbqueue._listener VALUES (publisher.id, listener_name, listener_id, fresh.hash);
	PERFORM dbqueue._move_listener(listener_id, mark.passed, mark.sent, mark.failed) WHERE mark.id IS NOT NULL;
	RETURN to_jsonb(fresh.secret);
END
$$;

CREATE FUNCTION dbqueue._do_drop_listener(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	if_exists boolean := (request ->> 'if_exists')::boolean IS TRUE;
	publisher dbqueue._service := dbqueue._hold_service(caller, request ->> 'publisher', NULL, if_exists);
	listener_name text := dbqueue._fold_name('listener', request ->> 'listener');
	dropped record;
BEGIN
	IF publisher.id IS NULL THEN
		RETURN NULL;
	END IF;
	PERFORM dbqueue._require_certified(publisher.name, publisher.options);
	PERFORM dbqueue._hold_cursor(publisher);

	SELECT l.id, l.passed INTO dropped FROM dbqueue._listener_places l
	WHERE l.service = publisher.id AND l.name = listener_name;
	IF NOT FOUND THEN
		PERFORM dbqueue._report_missing_listener(publisher.name, listener_name) WHERE NOT if_exists;
		RETURN NULL;
	ELSIF (request ->> 'force')::boolean IS NOT TRUE
		AND (dbqueue._backlog(publisher.queue, dropped.passed)).backlog IS DISTINCT FROM 0
	THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('listener "%s" has not confirmed all its messages', listener_name),
			HINT = 'Wait until its backlog in dbqueue.listeners is 0, or pass force => true.';
	END IF;
	PERFORM dbqueue._remove_listener(publisher, dropped.id);
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._do_rotate_secret(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	held dbqueue._service := dbqueue._hold_service(caller, request ->> 'service');
	listener_name text := request ->> 'listener';
	fresh record := dbqueue._new_secret();
BEGIN
	IF held.kind = 'worker_group' AND listener_name IS NULL THEN
		PERFORM dbqueue._store_group_secret(held.id, fresh.hash);
		PERFORM dbqueue._record_on_service(held, 'rotate_secret');
		RETURN to_jsonb(fresh.secret);
	END IF;

	PERFORM dbqueue._require_certified(held.name, held.options);
	IF listener_name IS NULL THEN
		RAISE null_value_not_allowed USING
			MESSAGE = format('each listener of publisher "%s" has a secret of its own', held.name),
			HINT = 'Name the listener.';
	END IF;
	listener_name := dbqueue._fold_name('listener', listener_name);
	UPDATE dbqueue._listener l SET secret_hash = fresh.hash WHERE l.service = held.id AND l.name = listener_name;
	IF NOT FOUND THEN
		PERFORM dbqueue._report_missing_listener(held.name, listener_name);
	END IF;
	RETURN to_jsonb(fresh.secret);
END
$$;

CREATE FUNCTION dbqueue.add_listener(publisher text, listener text, if_not_exists boolean DEFAULT false)
RETURNS text
LANGUAGE sql
RETURN dbqueue._elevate('add_listener', jsonb_build_object(
	'publisher', publisher, 'listener', listener, 'if_not_exists', if_not_exists)) #>> '{}';
COMMENT ON FUNCTION dbqueue.add_listener IS
	'register a listener of a certified publisher, and return its secret, which is shown only once';

CREATE FUNCTION dbqueue.drop_listener(publisher text, listener text, if_exists boolean DEFAULT false,
									  force boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('drop_listener', jsonb_build_object(
		'publisher', publisher, 'listener', listener, 'if_exists', if_exists, 'force', force));
END
$$;
COMMENT ON FUNCTION dbqueue.drop_listener IS 'drop a listener; with force, even if it has a backlog';

CREATE FUNCTION dbqueue.rotate_secret(service text, listener text DEFAULT NULL) RETURNS text
LANGUAGE sql
RETURN dbqueue._elevate('rotate_secret', jsonb_build_object('service', service, 'listener', listener))
	#>> '{}';
COMMENT ON FUNCTION dbqueue.rotate_secret IS
	'replace the secret of a listener or a worker group, and return the new one';
