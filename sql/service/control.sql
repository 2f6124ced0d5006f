-- Steering a service: pause, resume, skip and run_now.

CREATE FUNCTION dbqueue._do_pause(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	service dbqueue._service := dbqueue._hold_service(caller, request ->> 'name');
	service_id uuid := service.id;
	pauses boolean := (request ->> 'pause')::boolean IS TRUE;
BEGIN
	UPDATE dbqueue._service s SET is_paused = pauses WHERE s.id = service.id;
	PERFORM dbqueue._record_on_service(service, CASE WHEN pauses THEN 'pause' ELSE 'resume' END);
	IF NOT pauses THEN
		PERFORM dbqueue._clear_gaps(service.id);
		DELETE FROM dbqueue._omission o WHERE o.service = service_id;
		DELETE FROM dbqueue._lapse l WHERE l.service = service_id;
	END IF;
	IF NOT pauses AND (SELECT s.is_held FROM dbqueue._live_services s WHERE s.id = service.id) THEN
		PERFORM dbqueue._require_execute(caller, 'create_' || service.kind);
		PERFORM dbqueue._refuse_subscriber(format('resume service "%s"', service.name));
		PERFORM dbqueue._settle_here(service.id);
		IF service.options ? 'server' THEN
			IF dbqueue._is_copy() AND EXISTS (SELECT FROM dbqueue._site) THEN
				RAISE WARNING 'transfer "%" of this copy now sends to the real "%"', service.name, service.options ->> 'target'
				USING DETAIL = 'If the original still runs, its transfer will block.',
					HINT = format('If this copy is not to replace it, run: SELECT dbqueue.pause(%L)', service.name);
			END IF;
			PERFORM dbqueue._note_restore(service.id);

			-- Outside a domain there is nothing else to take over than these transfers.
			PERFORM dbqueue._settle_here(dbqueue._domain_home())
			WHERE dbqueue._is_copy() AND NOT EXISTS (SELECT FROM dbqueue._site)
				AND NOT EXISTS (SELECT FROM dbqueue._live_services s WHERE s.is_held AND s.options ? 'server');
		END IF;
	END IF;
	RETURN NULL;
END
$$;

-- Where a service and its listeners are, as a text that changes with each move.
CREATE FUNCTION dbqueue._places(service_id uuid) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN concat(dbqueue._position(service_id), ARRAY(
		SELECT (l.id, l.passed, l.sent, l.failed) FROM dbqueue._listener_places l
		WHERE l.service = service_id ORDER BY l.id));
END
$$;

-- The same, even if the transaction's snapshot is older.
CREATE FUNCTION dbqueue._latest_places(service_id uuid) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_latest_places';

-- Keeps the service from stepping until the transaction ends, and returns the last message passed.
CREATE FUNCTION dbqueue._hold_cursor(service dbqueue._service) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	passed bigint;
BEGIN
	PERFORM dbqueue._lock_cursor(service.id);
	IF dbqueue._keeps_snapshot()
		AND dbqueue._places(service.id) <> dbqueue._latest_places(service.id)
	THEN
		RAISE serialization_failure USING
			MESSAGE = format('service "%s" has moved on since this transaction began', service.name),
			HINT = 'Try again, pause the service first, or use READ COMMITTED.';
	END IF;

	passed := (dbqueue._position(service.id)).msg_no;
	IF passed IS NULL THEN
		RAISE wrong_object_type USING MESSAGE = format('service "%s" has no cursor', service.name),
			HINT = 'Name a transfer, a publisher or a subscription.';
	END IF;

	-- The QTM hears of this, and looks at the cursor again.
	UPDATE dbqueue._service s SET options = s.options WHERE s.id = service.id;
	RETURN passed;
END
$$;

CREATE FUNCTION dbqueue._dead_letter_next(queue regclass, after bigint, msg_no bigint, reason text,
										  service text) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_dead_letter_next';

CREATE FUNCTION dbqueue._require_blocker(service text, meant bigint, blocking bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF meant <> blocking THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('service "%s" is not blocked by message %s', service, meant),
			DETAIL = format('Message %s blocks it now.', blocking),
			HINT = 'Nothing has been skipped. Look at that message before you skip it.';
	END IF;
END
$$;

-- With "msg_no", it skips that message or none. The cursor is held from before that check.
CREATE FUNCTION dbqueue._do_skip(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	service dbqueue._service := dbqueue._hold_service(caller, request ->> 'name');
	passed bigint := dbqueue._hold_cursor(service);
	is_certified boolean := service.options ? 'certified';
	status record;
BEGIN
	SELECT * INTO status FROM dbqueue._service_statuses() s WHERE s.id = service.id AND s.state = 'blocked';
	PERFORM dbqueue._require_blocker(service.name, (request ->> 'msg_no')::bigint, status.blocked_no);

	-- A slow listener keeps the cursor from the message that blocks another.
	IF is_certified AND status.blocked_no > passed THEN
		passed := dbqueue._skip_for_listeners(service.id, status.blocked_no);
	END IF;
	IF dbqueue._dead_letter_next(service.queue, passed, status.blocked_no, status.error, service.name)
		IS NOT TRUE
	THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('service "%s" is not blocked by a message', service.name),
			HINT = CASE service.kind
				WHEN 'subscription' THEN format('To pass its next message, call dbqueue.consume(%L, 1).', service.name)
				ELSE 'See its state in dbqueue.services.' END;
	END IF;
	PERFORM dbqueue._move_cursor(service, status.blocked_no, is_skip => true) WHERE NOT is_certified;
	PERFORM dbqueue._record_on_service(service, 'skip', 'message ' || status.blocked_no);
	RETURN to_jsonb(status.blocked_no);
END
$$;

CREATE FUNCTION dbqueue._do_run_now(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	wanted dbqueue._service := dbqueue._hold_service(caller, request ->> 'name');
BEGIN
	IF (SELECT s.is_paused OR s.is_held FROM dbqueue._live_services s WHERE s.id = wanted.id) THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('service "%s" is paused or held', wanted.name),
			HINT = 'Call dbqueue.resume() first. A held service reaches the real world, so stop the original before.';
	ELSIF wanted.id IN (SELECT s.id FROM dbqueue._stopped_services s) THEN
		RAISE WARNING 'service "%" will not run until its QTM is started', wanted.name USING
			HINT = format('Run SELECT dbqueue.start_qtm(%L).', wanted.qtm);
	END IF;

	-- Any service that is waiting to retry does so when it hears of this.
	PERFORM dbqueue._lock_cursor(wanted.id);
	UPDATE dbqueue._service s SET options = s.options WHERE s.id = wanted.id;
	PERFORM dbqueue._record_on_service(wanted, 'run_now');
	IF wanted.options ? 'starts_at' THEN
		INSERT INTO dbqueue._run (service, is_requested) VALUES (wanted.id, true)
		ON CONFLICT (service) DO UPDATE SET is_requested = true;
	END IF;
	RETURN NULL;
END
$$;
