-- The public functions that change, drop or pause an entity which may be a plan.

CREATE FUNCTION dbqueue.set_option(kind text, name text, option text, value anycompatible)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	changes jsonb := jsonb_build_object(coalesce(option, ''), value);
BEGIN
	PERFORM dbqueue._require_kind(kind, left_out => ARRAY['message_type']);
	IF kind = 'message_type' THEN
		RAISE invalid_parameter_value USING MESSAGE = 'a message type has no options',
			HINT = 'Use dbqueue.add_message_column() to change it.';
	END IF;
	-- As text, an interval may look like "01:30:00", which a cron refuses as a time of day.
	IF kind = 'cron' AND pg_typeof(value) = 'interval'::regtype THEN
		changes := jsonb_build_object(coalesce(option, ''), dbqueue._iso_interval(value::text::interval));
	END IF;
	PERFORM dbqueue._change(kind, name, changes);
END
$$;
COMMENT ON FUNCTION dbqueue.set_option IS
	'change one option of an entity; dbqueue.options lists them';

CREATE FUNCTION dbqueue.drop_queue(name text, if_exists boolean DEFAULT false, force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._drop('queue', name, if_exists, force);
END
$$;
COMMENT ON FUNCTION dbqueue.drop_queue IS
	'drop a queue; with force, also its messages, its services and what else depends on it';

CREATE FUNCTION dbqueue.drop_service(service text, if_exists boolean DEFAULT false,
									 force boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._drop('service', service, if_exists, force);
END
$$;
COMMENT ON FUNCTION dbqueue.drop_service IS 'drop a service; with force, even if its backlog is lost';

CREATE FUNCTION dbqueue.drop_capture(name text, if_exists boolean DEFAULT false, force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._drop('capture', name, if_exists, force);
END
$$;
COMMENT ON FUNCTION dbqueue.drop_capture IS 'stop capturing; the messages stay in their queue';

CREATE FUNCTION dbqueue.drop_qtm(name text, if_exists boolean DEFAULT false, force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._drop('qtm', name, if_exists, force);
END
$$;
COMMENT ON FUNCTION dbqueue.drop_qtm IS 'drop a QTM; with force, also its services';

CREATE FUNCTION dbqueue.pause(service text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._pause('service', service, true);
END
$$;
COMMENT ON FUNCTION dbqueue.pause IS 'have a service send nothing from this commit on, until resume';

CREATE FUNCTION dbqueue.resume(service text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._pause('service', service, false);
END
$$;
COMMENT ON FUNCTION dbqueue.resume IS 'let a paused or held service run';

CREATE FUNCTION dbqueue.stop_qtm(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._pause('qtm', name, true);
END
$$;
COMMENT ON FUNCTION dbqueue.stop_qtm IS 'end a QTM''s processes, until start_qtm';

CREATE FUNCTION dbqueue.start_qtm(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._pause('qtm', name, false);
END
$$;
COMMENT ON FUNCTION dbqueue.start_qtm IS 'let a stopped QTM run again';
