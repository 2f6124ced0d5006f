-- Where each listener of a certified publisher is. The publisher's cursor follows the slowest of them.

CREATE TABLE dbqueue._listener (
	service uuid,
	name text,
	id uuid NOT NULL,
	secret_hash bytea NOT NULL,
	PRIMARY KEY (service, name)
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._listener',
	$$WHERE service IN (SELECT s.id FROM dbqueue._service s JOIN pg_catalog.pg_class c ON c.oid = s.queue
						WHERE c.relnamespace = 'dbq'::regnamespace)$$);

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON dbqueue._listener
EXECUTE FUNCTION dbqueue._catalog_changed();
ALTER TABLE dbqueue._listener ENABLE ALWAYS TRIGGER changed;

-- Each move replaces the row under a higher key, so that a held snapshot does not slow the search.
CREATE TABLE dbqueue._listener_place (
	listener uuid,
	move bigint,
	passed bigint NOT NULL, -- each message up to here is confirmed, has failed or is filtered out
	sent bigint,            -- NULL until the first fetch that found something; -2 likewise after a rewind
	failed bigint NOT NULL,
	PRIMARY KEY (listener, move)
);

CREATE VIEW dbqueue._listener_places AS
SELECT l.service, l.name, l.id, l.secret_hash,
	   coalesce(p.passed, 0) AS passed, p.sent, coalesce(p.failed, 0) AS failed
FROM dbqueue._listener l
LEFT JOIN LATERAL (SELECT * FROM dbqueue._listener_place WHERE listener = l.id ORDER BY move DESC LIMIT 1) p
	ON true;

SELECT pg_catalog.pg_extension_config_dump('dbqueue._listener_place',
	$$WHERE listener IN (SELECT l.id FROM dbqueue._listener l JOIN dbqueue._service s ON s.id = l.service
						 JOIN pg_catalog.pg_class c ON c.oid = s.queue
						 WHERE c.relnamespace = 'dbq'::regnamespace)$$);

-- Messages that ran past time_limit. `listener` is all zeros if there was none, and equals `service`
-- for a message that was skipped.
CREATE TABLE dbqueue._failure (
	service uuid NOT NULL,
	listener uuid NOT NULL,
	first_no bigint NOT NULL,
	last_no bigint NOT NULL
);
CREATE INDEX _failure_service_last_no_idx ON dbqueue._failure (service, last_no);
ALTER TABLE dbqueue._failure REPLICA IDENTITY FULL;
SELECT pg_catalog.pg_extension_config_dump('dbqueue._failure',
	$$WHERE service IN (SELECT s.id FROM dbqueue._service s JOIN pg_catalog.pg_class c ON c.oid = s.queue
						WHERE c.relnamespace = 'dbq'::regnamespace)$$);

-- What has run past time_limit since the last resume, for dbqueue.health. The failures above go with their messages.
CREATE TABLE dbqueue._lapse (
	service uuid,
	listener text, -- empty if there was none
	numbers int8range NOT NULL,
	failed_before bigint NOT NULL, -- the listener's count at the first of them
	PRIMARY KEY (service, listener)
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._lapse',
	$$WHERE service IN (SELECT s.id FROM dbqueue._service s JOIN pg_catalog.pg_class c ON c.oid = s.queue
						WHERE c.relnamespace = 'dbq'::regnamespace)$$);

-- `messages` is NULL unless the listener exists.
CREATE VIEW dbqueue._lapses AS
SELECT s.name AS publisher, nullif(l.listener, '') AS listener, l.numbers,
	   CASE WHEN p.failed > l.failed_before THEN p.failed - l.failed_before END AS messages
FROM dbqueue._lapse l JOIN dbqueue._live_services s ON s.id = l.service
LEFT JOIN dbqueue._listener_places p ON p.service = l.service AND p.name = l.listener;

CREATE FUNCTION dbqueue._move_listener(listener_id uuid, new_passed bigint, new_sent bigint,
									   new_failed bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_sort = off AS $$
DECLARE
	previous bigint := (SELECT p.move FROM dbqueue._listener_place p WHERE p.listener = listener_id
						ORDER BY p.move DESC LIMIT 1);
BEGIN
	DELETE FROM dbqueue._listener_place p WHERE p.listener = listener_id AND p.move = previous;
	INSERT INTO dbqueue._listener_place
	VALUES (listener_id, coalesce(previous, 0) + 1, new_passed, new_sent, new_failed);
END
$$;

-- It comes before the listener's move.
CREATE FUNCTION dbqueue._note_failure(service_id uuid, listener_id uuid, from_no bigint, to_no bigint,
									  oldest_no bigint) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	DELETE FROM dbqueue._failure f WHERE f.service = service_id AND f.last_no < oldest_no;
	INSERT INTO dbqueue._failure VALUES (service_id, listener_id, from_no, to_no);
	INSERT INTO dbqueue._lapse AS l
	SELECT service_id, coalesce(min(p.name), ''), int8range(from_no, to_no, '[]'), coalesce(min(p.failed), 0)
	FROM dbqueue._listener_places p WHERE p.service = service_id AND p.id = listener_id
	ON CONFLICT (service, listener) DO UPDATE SET numbers = range_merge(l.numbers, excluded.numbers);
END;

-- Has every listener pass over a message. Returns the number before it, or NULL if they already do.
CREATE FUNCTION dbqueue._skip_for_listeners(service_id uuid, msg_no bigint) RETURNS bigint
LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO dbqueue._failure SELECT service_id, service_id, msg_no, msg_no
	WHERE NOT EXISTS (SELECT FROM dbqueue._failure f
					  WHERE f.service = service_id AND f.listener = service_id AND f.last_no = msg_no)
	RETURNING first_no - 1;
END;

-- The caller holds the publisher's cursor.
-- NULL means all listeners. Otherwise, what was skipped for all of them stays skipped.
CREATE FUNCTION dbqueue._rewind_listener_places(service_id uuid, only_listener uuid, last_passed bigint) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._move_listener(l.id, last_passed, CASE WHEN l.sent IS NOT NULL THEN -2 END, l.failed)
	FROM dbqueue._listener_places l
	WHERE l.service = service_id AND (only_listener IS NULL OR l.id = only_listener) AND l.passed > last_passed;
	DELETE FROM dbqueue._failure f
	WHERE f.service = service_id AND (only_listener IS NULL OR f.listener = only_listener) AND f.first_no > last_passed;
	UPDATE dbqueue._failure f SET last_no = last_passed
	WHERE f.service = service_id AND (only_listener IS NULL OR f.listener = only_listener) AND f.last_no > last_passed;
END;

CREATE FUNCTION dbqueue._rewind_listeners(service_id uuid, last_passed bigint) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._rewind_listener_places(service_id, NULL, last_passed);
END;

-- The caller holds the publisher's cursor.
CREATE FUNCTION dbqueue._remove_listener(publisher dbqueue._service, listener_id uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._leave_bookmark(l.id, (publisher).queue, 'listener', (publisher).name, l.name, l.passed, l.sent,
								   l.failed)
	FROM dbqueue._listener_places l JOIN pg_catalog.pg_class c ON c.oid = (publisher).queue
	WHERE l.service = (publisher).id AND l.id = listener_id;
	DELETE FROM dbqueue._listener l WHERE l.service = (publisher).id AND l.id = listener_id;
	DELETE FROM dbqueue._listener_place p WHERE p.listener = listener_id;
END;

CREATE FUNCTION dbqueue._forget_listeners() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._lock_cursor(OLD.id);
	PERFORM dbqueue._remove_listener(OLD, l.id) FROM dbqueue._listener l WHERE l.service = OLD.id;
	DELETE FROM dbqueue._failure f WHERE f.service = OLD.id;
	DELETE FROM dbqueue._lapse l WHERE l.service = OLD.id;
	RETURN NULL;
END
$$;

CREATE TRIGGER forget_listeners AFTER DELETE ON dbqueue._service
FOR EACH ROW WHEN (OLD.kind = 'publisher') EXECUTE FUNCTION dbqueue._forget_listeners();
