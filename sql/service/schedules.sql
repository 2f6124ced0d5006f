-- When a transfer with a schedule may send.

-- A window with no duration, like run_now, stays open until the backlog has been sent. `drained_at`
-- lies in the last window or run that sent its backlog.
CREATE TABLE dbqueue._run (
	service uuid PRIMARY KEY,
	drained_at timestamptz NOT NULL DEFAULT '-infinity',
	is_requested boolean NOT NULL DEFAULT false
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._run',
	$$WHERE service IN (SELECT s.id FROM dbqueue._service s JOIN pg_catalog.pg_class c ON c.oid = s.queue
						WHERE c.relnamespace = 'dbq'::regnamespace)$$);

-- A schedule that lacks a start or a time zone gets the caller's present ones.
CREATE FUNCTION dbqueue._checked_schedule(service dbqueue._service) RETURNS jsonb
LANGUAGE sql STABLE
RETURN CASE
	WHEN num_nonnulls((service).options ->> 'starts_at', (service).options ->> 'every', (service).options ->> 'duration') = 0
		THEN '{}'
	ELSE jsonb_build_object(
		'starts_at', coalesce(((service).options ->> 'starts_at')::timestamptz, now()),
		'time_zone', coalesce((service).options ->> 'time_zone', current_setting('timezone'))) END;

-- The last opening up to a time, and the next. Each is counted from the first, so that one short month or skipped
-- hour moves no other.
CREATE FUNCTION dbqueue._openings(options jsonb, as_of timestamptz,
								  OUT opened timestamptz, OUT closes timestamptz, OUT next_opening timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
	starts_at timestamptz := (options ->> 'starts_at')::timestamptz;
	every interval := (options ->> 'every')::interval;
	passed bigint;
BEGIN
	IF starts_at IS NULL THEN
		RETURN;
	END IF;
	PERFORM set_config('timezone', options ->> 'time_zone', true);

	IF as_of < starts_at THEN
		next_opening := starts_at;
	ELSIF every IS NULL THEN
		opened := starts_at;
	ELSE
		passed := floor((extract(epoch FROM as_of) - extract(epoch FROM starts_at)) / extract(epoch FROM every));
		WHILE starts_at + every * passed > as_of LOOP
			passed := passed - 1;
		END LOOP;
		WHILE starts_at + every * (passed + 1) <= as_of LOOP
			passed := passed + 1;
		END LOOP;
		opened := starts_at + every * passed;
		next_opening := starts_at + every * (passed + 1);
	END IF;
	closes := opened + (options ->> 'duration')::interval;
END
$$;

CREATE FUNCTION dbqueue._window(options jsonb, run dbqueue._run, as_of timestamptz,
								OUT is_open boolean, OUT closes_when_drained boolean,
								OUT changes_at timestamptz, OUT next_opening timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	opened timestamptz;
	closes timestamptz;
BEGIN
	IF options ->> 'starts_at' IS NULL THEN
		SELECT true, false, 'infinity'::timestamptz INTO is_open, closes_when_drained, changes_at;
		RETURN;
	END IF;

	SELECT * INTO opened, closes, next_opening FROM dbqueue._openings(options, as_of);
	closes_when_drained := run.is_requested IS TRUE
		OR (closes IS NULL AND opened > coalesce(run.drained_at, '-infinity')) IS TRUE;
	is_open := closes_when_drained OR (as_of < closes) IS TRUE;
	changes_at := least(next_opening, CASE WHEN as_of < closes THEN closes END, 'infinity');
END
$$;

CREATE FUNCTION dbqueue._schedule(service_id uuid, as_of timestamptz)
RETURNS TABLE (is_open boolean, closes_when_drained boolean, changes_at timestamptz)
LANGUAGE sql
BEGIN ATOMIC
	SELECT w.is_open, w.closes_when_drained, w.changes_at
	FROM dbqueue._service s LEFT JOIN dbqueue._run r ON r.service = s.id,
		 dbqueue._window(s.options, r, as_of) w
	WHERE s.id = service_id;
END;

CREATE FUNCTION dbqueue._finish_run(service_id uuid, as_of timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO dbqueue._run VALUES (service_id, as_of, false)
	ON CONFLICT (service) DO UPDATE SET drained_at = excluded.drained_at, is_requested = false;
END;
