-- Transfers from a source queue to another queue.

INSERT INTO dbqueue._service_kind
VALUES ('transfer', true, false, '{target,retention,subject,message_types,starts_at,every,duration,time_zone}');

CREATE FUNCTION dbqueue._check_types_accepted(transfer text, source regclass, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	refused text;
BEGIN
	SELECT min(sent) INTO refused
	FROM dbqueue._queues() target,
		 jsonb_array_elements_text(dbqueue._queue_options(source) -> 'message_types') sent
	WHERE target.name = _check_types_accepted.options ->> 'target'
		AND coalesce(_check_types_accepted.options -> 'message_types' ? sent, true)
		AND NOT target.options -> 'message_types' ? sent;
	IF refused IS NOT NULL THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" does not accept message type "%s", which transfer "%s" sends',
							 options ->> 'target', refused, transfer),
			HINT = 'Add the type to the target, or leave it out of the transfer''s message_types.';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._check_no_cycle(service dbqueue._service, source text, target text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._take_turn('routes');
	IF EXISTS (
		WITH RECURSIVE reached (name) AS (
			SELECT target
			UNION
			SELECT s.options ->> 'target' FROM reached r JOIN dbqueue._live_services s ON s.queue_name = r.name
			WHERE s.kind = 'transfer' AND s.id <> service.id)
		SELECT FROM reached r WHERE r.name = source)
	THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('transfer "%s" would make a cycle', service.name),
			DETAIL = format('Messages sent to queue "%s" would come back to queue "%s".', target, source),
			HINT = 'Choose a target that does not lead to the source.';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._check_transfer(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target_name text := dbqueue._local_name('queue', service.options ->> 'target');
	target regclass := dbqueue._hold_queue(target_name, 'refer');
	source record;
	options jsonb;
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
	options := dbqueue._checked_reader_options(service) || dbqueue._checked_schedule(service)
		|| jsonb_build_object('target', target_name);
	PERFORM dbqueue._check_types_accepted(service.name, service.queue, options);
	IF dbqueue._queue_options(target) ->> 'role' = 'source' THEN
		PERFORM dbqueue._check_no_cycle(service, source.name, target_name);
	END IF;
	RETURN options;
END
$$;

CREATE FUNCTION dbqueue.create_transfer(
	name text, source text, target text, qtm text DEFAULT 'default', retention interval DEFAULT '0',
	subject text DEFAULT NULL, message_types text[] DEFAULT NULL, starts_at timestamptz DEFAULT NULL,
	every interval DEFAULT NULL, duration interval DEFAULT NULL, time_zone text DEFAULT NULL,
	if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('create_service', jsonb_build_object(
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
	PERFORM dbqueue._check_types_accepted(s.name, s.queue, s.options)
	FROM dbqueue._live_services s, dbqueue._queue_tables() t
	WHERE t.queue = changed AND s.kind = 'transfer'
		AND (s.queue = changed OR s.options ->> 'target' = t.name);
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

REVOKE ALL ON FUNCTION dbqueue._check_no_cycle, dbqueue._check_transfer,
	dbqueue._do_check_queue_services FROM PUBLIC;
