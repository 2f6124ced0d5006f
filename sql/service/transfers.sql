-- Transfers from a source queue to another queue.

CREATE FUNCTION dbqueue._checked_local_target(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target_name text := dbqueue._local_name('queue', service.options ->> 'target');
	target regclass := dbqueue._hold_queue(target_name, 'refer');
	source record;
BEGIN
	SELECT * INTO source FROM dbqueue._queue_tables() t WHERE t.queue = service.queue;
	IF NOT has_table_privilege(source.owner::oid, target, 'INSERT')
		OR NOT has_table_privilege(caller::oid, target, 'INSERT')
	THEN
		RAISE insufficient_privilege USING MESSAGE = format('permission denied for queue "%s"', target_name),
			DETAIL = 'A transfer runs with the rights of its source queue''s owner.',
			HINT = format('Its owner can run: GRANT INSERT ON %s TO %s', target, source.owner);
	END IF;

	PERFORM dbqueue._take_queue_turn(least(service.queue, target));
	PERFORM dbqueue._take_queue_turn(greatest(service.queue, target));
	RETURN jsonb_build_object('target', target_name);
END
$$;

-- The options "target" and "server" of a transfer from this database to another.
CREATE FUNCTION dbqueue._checked_remote_target(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target text := dbqueue._full_address('queue', service.options ->> 'target');
	server text;
BEGIN
	PERFORM FROM dbqueue._data_source d WHERE d.place = dbqueue._place_of(target) FOR SHARE;
	server := (dbqueue._find_data_source(dbqueue._place_of(target))).server;
	PERFORM dbqueue._require_server(caller, server);
	PERFORM dbqueue._require_server(t.owner, server) FROM dbqueue._queue_tables() t WHERE t.queue = service.queue;
	PERFORM dbqueue._take_queue_turn(service.queue);
	RETURN jsonb_build_object('target', target, 'server', server);
END
$$;

CREATE FUNCTION dbqueue._check_transfer(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source text := dbqueue._full_address('queue', dbqueue._name_of(service.queue));
	target text := service.options ->> 'target';
	way jsonb := CASE dbqueue._place_of(target) WHEN dbqueue._here() THEN dbqueue._checked_local_target(caller, service)
				 ELSE dbqueue._checked_remote_target(caller, service) END;
BEGIN
	PERFORM dbqueue._check_local_source(service);
	PERFORM dbqueue._check_route(service.name, source, target, nullif(service.options -> 'message_types', 'null'));
	RETURN way || dbqueue._checked_schedule(service);
END
$$;

CREATE FUNCTION dbqueue._do_check_queue_services(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	changed regclass := (request ->> 'queue')::oid;
BEGIN
	PERFORM dbqueue._require_queue_owner(caller, changed);
	PERFORM dbqueue._take_queue_turn(changed);
	PERFORM dbqueue._check_routes_of(dbqueue._full_address('queue', dbqueue._name_of(changed)));
	RETURN NULL;
END
$$;

-- After a change to a queue's message types.
CREATE FUNCTION dbqueue._check_queue_services(queue regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('check_queue_services', jsonb_build_object('queue', queue::oid));
END
$$;
