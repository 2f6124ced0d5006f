-- Transfers from a source queue to another queue.

INSERT INTO dbqueue._service_kind
VALUES ('transfer', true, false, '{target,retention,subject,message_types,starts_at,every,duration,time_zone}');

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

CREATE FUNCTION dbqueue._check_transfer(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source text := dbqueue._name_of(service.queue);
	target text := dbqueue._full_address('queue', service.options ->> 'target');
	options jsonb;
BEGIN
	options := CASE dbqueue._place_of(target) WHEN dbqueue._here() THEN dbqueue._checked_local_target(caller, service)
			   ELSE dbqueue._checked_remote_target(caller, service) END;
	options := options || dbqueue._checked_reader_options(service) || dbqueue._checked_schedule(service);
	PERFORM dbqueue._check_route(service.name, dbqueue._full_address('queue', source), target,
								 options -> 'message_types');
	RETURN options;
END
$$;

CREATE FUNCTION dbqueue.create_transfer(
	name text, source text, target text, qtm text DEFAULT 'default', retention interval DEFAULT '0',
	subject text DEFAULT NULL, message_types text[] DEFAULT NULL, starts_at timestamptz DEFAULT NULL,
	every interval DEFAULT NULL, duration interval DEFAULT NULL, time_zone text DEFAULT NULL,
	if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	is_planned boolean := dbqueue._is_planned('queue', source)
		OR (dbqueue._place_of(dbqueue._full_address('queue', target)) = dbqueue._here()
			AND dbqueue._is_planned('queue', target));
BEGIN
	PERFORM dbqueue._elevate(CASE WHEN is_planned THEN 'plan_transfer' ELSE 'create_service' END, jsonb_build_object(
		'kind', 'transfer', 'name', name, 'queue', source, 'qtm', qtm, 'if_not_exists', if_not_exists,
		'options', jsonb_build_object(
			'target', target, 'retention', retention, 'subject', subject, 'message_types', message_types,
			'starts_at', starts_at, 'every', every, 'duration', duration, 'time_zone', time_zone)));
END
$$;
COMMENT ON FUNCTION dbqueue.create_transfer IS
	'send each message of a source queue to a target, exactly once and in order';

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
