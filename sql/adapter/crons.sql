-- Checking a cron's definition.

-- The options "cron" and "time_zone". With no zone, it gets the caller's.
CREATE FUNCTION dbqueue._checked_timetable(options jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	-- A cron takes no bare offset, so a session's "+02:00" becomes "UTC+02:00", which is the same zone.
	own_zone text := regexp_replace(current_setting('timezone'), '^ *([-+0-9])', E'UTC\\1');
	timetable jsonb := jsonb_build_object('cron', options -> 'cron',
										  'time_zone', coalesce(options ->> 'time_zone', own_zone));
BEGIN
	PERFORM dbqueue.cron_times(timetable ->> 'cron', timetable ->> 'time_zone', count => 0);
	RETURN timetable;
END
$$;

-- A new timetable counts from now. Otherwise its ticks since the last of the old one would seem to be missed.
CREATE FUNCTION dbqueue._check_cron(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	timetable jsonb;
	service_id uuid := service.id;
BEGIN
	PERFORM dbqueue._require_queue_owner(caller, service.queue);
	timetable := dbqueue._checked_timetable(service.options);
	RETURN timetable || jsonb_build_object(
		'message_type', dbqueue._checked_poller_type(service, raise_size => 1),
		'counts_from', coalesce(
			(SELECT s.options -> 'counts_from' FROM dbqueue._service s WHERE s.id = service_id AND s.options @> timetable),
			to_jsonb(clock_timestamp())));
END
$$;

CREATE FUNCTION dbqueue._try_tick(queue text, cron_name text, options jsonb) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_try_tick';

-- Checks the body against its message type. That may run a domain's checks, so this is done as the caller.
CREATE FUNCTION dbqueue._try_cron(address text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._try_tick(s.options ->> 'queue', s.name, s.options) FROM dbqueue._service_definitions s
	WHERE s.kind = 'cron' AND s.name = dbqueue._local_name('cron', address) AND s.options -> 'body' <> 'null';
END
$$;

-- After a change to a queue's message types.
CREATE FUNCTION dbqueue._check_cron_types(queue text, message_types jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	misfit record;
BEGIN
	SELECT s.name, s.options ->> 'message_type' AS message_type INTO misfit FROM dbqueue._service_definitions s
	WHERE s.kind = 'cron' AND s.options ->> 'queue' = queue AND NOT message_types ? (s.options ->> 'message_type')
	ORDER BY s.name LIMIT 1;
	IF FOUND THEN
		RAISE wrong_object_type USING
			MESSAGE = format('cron "%s" sends messages of type "%s" to queue "%s"', misfit.name, misfit.message_type, queue),
			HINT = 'Keep that type, or first give the cron another message_type.';
	END IF;
END
$$;

-- A cron has no message numbers, so its omission holds the ticks' times, in seconds since 1970.
CREATE FUNCTION dbqueue._note_lost_ticks(service_id uuid, first_tick timestamptz, last_tick timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO dbqueue._omission AS o
	VALUES (service_id, '', int8range(extract(epoch FROM first_tick)::bigint, extract(epoch FROM last_tick)::bigint, '[]'))
	ON CONFLICT (service, listener, is_purged) DO UPDATE SET numbers = range_merge(o.numbers, excluded.numbers);
END;
