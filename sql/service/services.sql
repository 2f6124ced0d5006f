-- Creating, changing and dropping services of any kind.
--
-- Administrators first lock the queues' tables, and then take their turns: on the QTM, on each
-- queue's services, and last on the routes between source queues.

CREATE FUNCTION dbqueue._require_queue_owner(caller regrole, queue regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	held record;
BEGIN
	SELECT * INTO held FROM dbqueue._queue_tables() t WHERE t.queue = _require_queue_owner.queue;
	IF NOT FOUND THEN
		RAISE undefined_object USING MESSAGE = format('%s is not a queue', queue),
			HINT = 'See dbqueue.queues for the queues that exist.';
	ELSIF NOT pg_has_role(caller::oid, held.owner::oid, 'USAGE') THEN
		RAISE insufficient_privilege USING MESSAGE = format('must be owner of queue "%s"', held.name),
			HINT = format('Only role %s and its members can manage the queue''s services.', held.owner);
	END IF;
END
$$;

CREATE FUNCTION dbqueue._take_queue_turn(queue regclass) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._take_turn('services of ' || t.name)
	FROM dbqueue._queue_tables() t WHERE t.queue = _take_queue_turn.queue;
END;

-- Finds a service of the caller's, and keeps others from changing it until the transaction ends.
CREATE FUNCTION dbqueue._hold_service(caller regrole, address text, wanted_kind text DEFAULT NULL,
									  missing_ok boolean DEFAULT false) RETURNS dbqueue._service
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	service_name text;
	live record;
	service dbqueue._service;
BEGIN
	PERFORM dbqueue._refuse_planned_service(address);
	service_name := dbqueue._local_name('service', address);
	SELECT * INTO live FROM dbqueue._live_services s
	WHERE s.name = service_name AND s.kind = coalesce(wanted_kind, s.kind);
	IF FOUND THEN
		PERFORM dbqueue._require_queue_owner(caller, live.queue);
		SELECT * INTO service FROM dbqueue._service s WHERE s.id = live.id FOR UPDATE;
	END IF;
	IF service.id IS NULL AND missing_ok IS NOT TRUE THEN
		RAISE undefined_object USING
			MESSAGE = format('%s "%s" does not exist', coalesce(wanted_kind, 'service'), service_name),
			HINT = 'See dbqueue.services for the services that exist.';
	END IF;
	RETURN service;
END
$$;

CREATE FUNCTION dbqueue._record_on_service(service dbqueue._service, action text, detail text DEFAULT NULL)
RETURNS void
LANGUAGE sql
RETURN dbqueue._record((service).kind || ' ' || (service).name, action, detail, dbqueue._name_of((service).queue));

CREATE FUNCTION dbqueue._remove_service(service_id uuid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	removed dbqueue._service;
BEGIN
	DELETE FROM dbqueue._service s WHERE s.id = service_id RETURNING * INTO removed;
	IF NOT FOUND THEN
		RETURN;
	END IF;
	PERFORM dbqueue._lock_cursor(service_id);
	PERFORM dbqueue._close_cursor(removed);
	DELETE FROM dbqueue._run r WHERE r.service = service_id;
	DELETE FROM dbqueue._tick t WHERE t.service = service_id;
	DELETE FROM dbqueue._rival r WHERE r.service = service_id;
	DELETE FROM dbqueue._omission o WHERE o.service = service_id;

	-- That of a bookmark stays, and tells a copy's from this database's own.
	DELETE FROM dbqueue._home h WHERE h.service = service_id
		AND NOT EXISTS (SELECT FROM dbqueue._bookmark b WHERE b.id = service_id);
	PERFORM dbqueue._close_ledger(service_id);
END
$$;

-- A copy's data sources are its original's targets, so a transfer that is newly aimed at one is held too.
-- So is one that would go on from the original's bookmark, and thus send in its name.
CREATE FUNCTION dbqueue._hold_in_copy(service dbqueue._service, is_the_originals boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF service.options ? 'server' AND (is_the_originals OR dbqueue._is_copy()) THEN
		DELETE FROM dbqueue._home h WHERE h.service = (_hold_in_copy.service).id;
		RAISE WARNING 'transfer "%" is held, because this database is a copy', service.name USING
			DETAIL = format('It would send to the real "%s", and displace the original.', service.options ->> 'target'),
			HINT = format('Only if this copy is to replace the original, stop that, and run: SELECT dbqueue.resume(%L)',
						  service.name);
	END IF;
END
$$;

-- Checks a whole definition, new or changed. The options come in as they are given, with "qtm" among them,
-- and the service is returned as it is to be stored.
CREATE FUNCTION dbqueue._checked_service(caller regrole, service dbqueue._service)
RETURNS dbqueue._service
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	kind dbqueue._kind := (SELECT k FROM dbqueue._kind k WHERE k.name = service.kind);
	filled_in jsonb;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'create_' || kind.name);
	service.options := dbqueue._checked_options(kind.name, service.name, service.options - kind.queue_option);
	service.qtm := service.options ->> 'qtm';

	-- "default" cannot be dropped, so those who use it need not wait for one another.
	IF service.qtm <> 'default' THEN
		PERFORM dbqueue._hold_qtm(service.qtm);
	END IF;
	PERFORM dbqueue._check_order_kept(q.name, q.tokens, service.name)
	FROM dbqueue._all_qtms q WHERE q.name = service.qtm AND kind.reads_source;

	EXECUTE format('SELECT dbqueue.%I($1, $2)', '_check_' || kind.name) INTO filled_in USING caller, service;
	service.options := dbqueue._stored_options(kind.name, service.options - 'qtm' || filled_in);
	RETURN service;
END
$$;

CREATE FUNCTION dbqueue._do_create_service(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	kind dbqueue._kind;
	service dbqueue._service;
	neighbour record;
	new_id uuid := gen_random_uuid();
	cursor_id uuid;
	is_the_originals boolean;
BEGIN
	SELECT * INTO STRICT kind FROM dbqueue._kind k WHERE k.name = request ->> 'kind' AND k.family = 'service';
	service := (new_id, dbqueue._local_name(kind.name, request ->> 'name'), kind.name, NULL, NULL, NULL, false);
	service.options := dbqueue._with_defaults(kind.name, service.name, request -> 'options');
	service.queue := dbqueue._hold_queue(dbqueue._local_name('queue', service.options ->> kind.queue_option), 'refer');
	PERFORM dbqueue._require_queue_owner(caller, service.queue);

	PERFORM dbqueue._remove_service(s.id) FROM dbqueue._service s
	WHERE s.id NOT IN (SELECT l.id FROM dbqueue._live_services l);

	IF NOT dbqueue._claim_service_name(service.name, (request ->> 'if_not_exists')::boolean) THEN
		RETURN NULL;
	END IF;
	service := dbqueue._checked_service(caller, service);

	IF kind.reads_source THEN
		SELECT * INTO neighbour FROM dbqueue._live_services s
		WHERE s.queue = service.queue AND s.reads_source AND s.qtm <> service.qtm ORDER BY s.name LIMIT 1;
		IF FOUND THEN
			RAISE invalid_parameter_value USING
				MESSAGE = format('queue "%s" is read by QTM "%s"', neighbour.queue_name, neighbour.qtm),
				DETAIL = 'All the services that read one source queue belong to one QTM.',
				HINT = format('Pass qtm => %L.', neighbour.qtm);
		END IF;
		service.id := dbqueue._open_cursor(service);
	END IF;
	INSERT INTO dbqueue._service VALUES (service.*);
	cursor_id := service.id;
	is_the_originals := cursor_id <> new_id AND NOT EXISTS (
		SELECT FROM dbqueue._home h WHERE h.service = cursor_id AND h.database = dbqueue._this_database());
	PERFORM dbqueue._settle_here(service.id);
	PERFORM dbqueue._hold_in_copy(service, is_the_originals);
	RETURN jsonb_build_object();
END
$$;

-- The services that read one source queue can only move together. The caller checks the one that it moves.
CREATE FUNCTION dbqueue._move_service(caller regrole, moved dbqueue._service, address text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	qtm_name text := dbqueue._checked_options(moved.kind, moved.name, jsonb_build_object('qtm', address)) ->> 'qtm';
	service dbqueue._service;
BEGIN
	PERFORM dbqueue._hold_qtm(qtm_name) WHERE qtm_name IS NOT NULL;
	PERFORM dbqueue._take_queue_turn(moved.queue);
	FOR service IN
		UPDATE dbqueue._service s SET qtm = qtm_name
		FROM dbqueue._kind k, dbqueue._kind m
		WHERE k.name = s.kind AND m.name = moved.kind AND s.queue = moved.queue
			AND s.qtm IS DISTINCT FROM qtm_name AND (s.id = moved.id OR k.reads_source AND m.reads_source)
		RETURNING s.*
	LOOP
		CONTINUE WHEN service.id = moved.id;
		service.options := dbqueue._options_of_service(service.kind, service.queue, service.qtm, service.options);
		PERFORM dbqueue._checked_service(caller, service);
		RAISE NOTICE 'service "%" reads the same queue, and moves to QTM "%" too', service.name, qtm_name;
	END LOOP;
END
$$;

CREATE FUNCTION dbqueue._do_set_service_option(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	changes jsonb := request -> 'options';
	service dbqueue._service := dbqueue._hold_service(caller, request ->> 'name', request ->> 'kind');
	old_target text := service.options ->> 'target';
BEGIN
	PERFORM dbqueue._require_known_options(service.kind, service.name, changes, is_change => true);
	IF changes ? 'qtm' THEN
		PERFORM dbqueue._move_service(caller, service, changes ->> 'qtm');
	END IF;
	service.options := dbqueue._options_of_service(service.kind, service.queue, service.qtm, service.options)
		|| coalesce(changes, '{}');
	service := dbqueue._checked_service(caller, service);

	-- Another database keeps a cursor of its own, which has not followed the transfer so far.
	IF service.options ? 'server' AND service.options ->> 'target' <> old_target THEN
		PERFORM dbqueue._reroute(service.id, was_local => strpos(old_target, ':') = 0);
		PERFORM dbqueue._hold_in_copy(service);
	END IF;
	UPDATE dbqueue._service s SET options = service.options WHERE s.id = service.id;
	RETURN NULL;
END
$$;

-- A source queue keeps everything once its last service is gone, so only then is nothing lost.
CREATE FUNCTION dbqueue._do_drop_service(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	service dbqueue._service :=
		dbqueue._hold_service(caller, request ->> 'name', NULL, (request ->> 'if_exists')::boolean);
	passed bigint;
BEGIN
	IF service.id IS NULL THEN
		RETURN NULL;
	END IF;

	PERFORM dbqueue._take_queue_turn(service.queue);
	passed := (dbqueue._position(service.id)).msg_no;
	IF (request ->> 'force')::boolean IS NOT TRUE AND passed IS NOT NULL
		AND EXISTS (SELECT FROM dbqueue._live_services s
					WHERE s.queue = service.queue AND s.reads_source AND s.id <> service.id)
		AND (dbqueue._backlog(service.queue, passed)).backlog IS DISTINCT FROM 0
	THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('service "%s" has not sent all its messages', service.name),
			DETAIL = 'They would leave the source queue once its other services have passed them.',
			HINT = 'Wait until its backlog is 0, or pass force => true.';
	END IF;
	PERFORM dbqueue._remove_service(service.id);
	PERFORM dbqueue._prune_turns();
	RETURN NULL;
END
$$;
