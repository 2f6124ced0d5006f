-- The listeners of certified publishers. A publisher's cursor follows the slowest of them.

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

CREATE FUNCTION dbqueue._note_failure(service_id uuid, listener_id uuid, from_no bigint, to_no bigint,
									  oldest_no bigint) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	DELETE FROM dbqueue._failure f WHERE f.service = service_id AND f.last_no < oldest_no;
	INSERT INTO dbqueue._failure VALUES (service_id, listener_id, from_no, to_no);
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
CREATE FUNCTION dbqueue._rewind_listeners(service_id uuid, last_passed bigint) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._move_listener(l.id, last_passed, CASE WHEN l.sent IS NOT NULL THEN -2 END, l.failed)
	FROM dbqueue._listener_places l WHERE l.service = service_id AND l.passed > last_passed;
	DELETE FROM dbqueue._failure f WHERE f.service = service_id AND f.first_no > last_passed;
	UPDATE dbqueue._failure f SET last_no = last_passed WHERE f.service = service_id AND f.last_no > last_passed;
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
	RETURN NULL;
END
$$;

CREATE TRIGGER forget_listeners AFTER DELETE ON dbqueue._service
FOR EACH ROW WHEN (OLD.kind = 'publisher') EXECUTE FUNCTION dbqueue._forget_listeners();

-- 244 random bits, so a fast hash is enough.
CREATE FUNCTION dbqueue._new_secret(OUT secret text, OUT hash bytea)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	secret := replace(gen_random_uuid()::text || gen_random_uuid()::text, '-', '');
	hash := sha256(convert_to(secret, 'UTF8'));
END
$$;

-- The options that only a certified publisher has.
CREATE FUNCTION dbqueue._checked_certification(service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	certified boolean;
BEGIN
	BEGIN
		certified := coalesce((service.options ->> 'certified')::boolean, false);
	EXCEPTION WHEN data_exception THEN
		PERFORM dbqueue._refuse_option(service, 'certified', 'Give true or false.');
	END;

	IF certified THEN
		RETURN jsonb_strip_nulls(jsonb_build_object('certified', true, 'time_limit',
			CASE WHEN service.options ->> 'time_limit' IS NOT NULL
				 THEN dbqueue._checked_period(service, 'time_limit', '1 ms') END));
	ELSIF service.options ->> 'time_limit' IS NOT NULL THEN
		PERFORM dbqueue._refuse_option(service, 'time_limit', 'Only a certified publisher has one.');
	ELSIF EXISTS (SELECT FROM dbqueue._listener l WHERE l.service = (_checked_certification.service).id) THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('publisher "%s" has listeners', service.name),
			HINT = 'Drop them with dbqueue.drop_listener() first.';
	END IF;
	RETURN '{}'::jsonb;
END
$$;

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
