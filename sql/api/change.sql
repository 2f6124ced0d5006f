-- Changing, pausing and dropping the entities that may be plans.

CREATE FUNCTION dbqueue._set_service_option(kind text, name text, option text, value jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate(CASE
		WHEN kind = 'qtm' AND dbqueue._is_planned('qtm', name) THEN 'change_qtm_plan'
		WHEN kind = 'qtm' THEN 'set_qtm_option'
		WHEN kind = 'transfer' AND dbqueue._planned_transfer(name) IS NOT NULL THEN 'set_transfer_plan_option'
		ELSE 'set_service_option' END,
		jsonb_build_object('kind', kind, 'name', name, 'option', option, 'value', value));
END
$$;

CREATE FUNCTION dbqueue.set_option(kind text, name text, option text, value anycompatible)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF kind IN ('domain', 'data_source') OR (kind = 'queue' AND dbqueue._is_planned('queue', name)) THEN
		PERFORM dbqueue._elevate(CASE kind WHEN 'queue' THEN 'set_queue_plan_option' ELSE 'set_server' END,
			jsonb_build_object('kind', kind, 'name', name, 'option', option, 'value', value::text));
	ELSIF kind = 'queue' THEN
		PERFORM dbqueue._set_queue_option(dbqueue._local_name('queue', name), option, value::text);
	ELSIF kind IN ('qtm', 'transfer', 'publisher', 'worker_group') THEN
		PERFORM dbqueue._set_service_option(kind, name, option, to_jsonb(value));
	ELSIF kind = 'handler' THEN
		PERFORM dbqueue._set_service_option(kind, name, option, to_jsonb(value));
	ELSIF kind = 'poller' THEN
		PERFORM dbqueue._set_service_option(kind, name, option, to_jsonb(value));
		PERFORM dbqueue._try_poller(name);
	ELSIF kind = 'capture' THEN
		PERFORM dbqueue._set_capture_option(dbqueue._local_name(kind, name), option, value::text);
	ELSIF kind = 'token_group' THEN
		PERFORM dbqueue._set_token_option(dbqueue._local_name('token group', name), option, value::text);
	ELSIF kind = 'message_type' THEN
		RAISE invalid_parameter_value USING MESSAGE = 'a message type has no options',
			HINT = 'Use dbqueue.add_message_column() to change it.';
	ELSE
		RAISE invalid_parameter_value USING
			MESSAGE = format('there is no kind of entity "%s"', left(kind, 64)),
			HINT = 'The kinds are domain, data_source, queue, qtm, transfer, publisher, poller, handler, worker_group, capture and token_group.';
	END IF;
END
$$;
COMMENT ON FUNCTION dbqueue.set_option IS
	'change one argument of the create_KIND call that made an entity';

CREATE FUNCTION dbqueue.drop_service(service text, if_exists boolean DEFAULT false,
									 force boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate(CASE WHEN dbqueue._planned_transfer(service) IS NULL THEN 'drop_service' ELSE 'drop_plan' END,
		jsonb_build_object('kind', 'transfer', 'name', service, 'if_exists', if_exists, 'force', force));
END
$$;
COMMENT ON FUNCTION dbqueue.drop_service IS 'drop a service; with force, even if its backlog is lost';

CREATE FUNCTION dbqueue.drop_qtm(name text, if_exists boolean DEFAULT false, force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate(CASE WHEN dbqueue._is_planned('qtm', name) THEN 'drop_plan' ELSE 'drop_qtm' END,
		jsonb_build_object('kind', 'qtm', 'name', name, 'if_exists', if_exists, 'force', force));
END
$$;
COMMENT ON FUNCTION dbqueue.drop_qtm IS 'drop a QTM; with force, also its services';

CREATE FUNCTION dbqueue.pause(service text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate(CASE WHEN dbqueue._planned_transfer(service) IS NULL THEN 'pause' ELSE 'pause_plan' END,
		jsonb_build_object('name', service, 'pause', true));
END
$$;
COMMENT ON FUNCTION dbqueue.pause IS 'have a service send nothing from this commit on, until resume';

CREATE FUNCTION dbqueue.resume(service text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate(CASE WHEN dbqueue._planned_transfer(service) IS NULL THEN 'pause' ELSE 'pause_plan' END,
		jsonb_build_object('name', service, 'pause', false));
END
$$;
COMMENT ON FUNCTION dbqueue.resume IS 'let a paused or held service run';

CREATE FUNCTION dbqueue.stop_qtm(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate(CASE WHEN dbqueue._is_planned('qtm', name) THEN 'change_qtm_plan' ELSE 'stop_qtm' END,
		jsonb_build_object('name', name, 'stop', true));
END
$$;
COMMENT ON FUNCTION dbqueue.stop_qtm IS 'end a QTM''s processes, until start_qtm';

CREATE FUNCTION dbqueue.start_qtm(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate(CASE WHEN dbqueue._is_planned('qtm', name) THEN 'change_qtm_plan' ELSE 'stop_qtm' END,
		jsonb_build_object('name', name, 'stop', false));
END
$$;
COMMENT ON FUNCTION dbqueue.start_qtm IS 'let a stopped QTM run again';
