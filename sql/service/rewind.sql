-- Moving a cursor back: to a number, to a time, or for one listener.

-- Whoever may move a subscription's cursor may also move it back. Any other service takes its queue's owner.
CREATE FUNCTION dbqueue._hold_for_rewind(caller regrole, address text) RETURNS dbqueue._service
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	readable record;
BEGIN
	PERFORM dbqueue._refuse_planned_service(address);
	SELECT s.owner, dbqueue._cursor_sequence(s.name, s.queue) AS sequence, s.name INTO readable
	FROM dbqueue._live_services s
	WHERE s.name = dbqueue._local_name('service', address) AND s.kind = 'subscription'
		AND has_table_privilege(caller::oid, s.queue::oid, 'SELECT');
	IF readable.sequence IS NULL OR pg_has_role(caller::oid, readable.owner, 'USAGE') THEN
		RETURN dbqueue._hold_service(caller, address);
	ELSIF NOT has_sequence_privilege(caller::oid, readable.sequence::oid, 'USAGE') THEN
		RAISE insufficient_privilege USING MESSAGE = format('permission denied for subscription "%s"', readable.name),
			HINT = format('Its owner can run: GRANT USAGE ON SEQUENCE %s TO %s', readable.sequence, caller);
	END IF;
	RETURN dbqueue._hold_service(readable.owner, address);
END
$$;

-- The caller holds the cursor, and the source's retention.
CREATE FUNCTION dbqueue._go_back(service dbqueue._service, last_passed bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._move_cursor(service, last_passed, is_skip => false);
	PERFORM dbqueue._rewind_listeners(service.id, last_passed);
	UPDATE dbqueue._service s SET options = s.options || dbqueue._new_receipt_epoch()
	WHERE s.id = service.id AND s.kind = 'subscription';
END
$$;

CREATE FUNCTION dbqueue._do_rewind(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	service dbqueue._service := dbqueue._hold_for_rewind(caller, request ->> 'name');
	first_no bigint := (request ->> 'msg_no')::bigint;
	passed bigint := dbqueue._hold_cursor(service);
	oldest bigint;
BEGIN
	-- Another copy of this database may have taken the target further.
	passed := greatest(passed, (SELECT r.may_have FROM dbqueue._rivals r WHERE r.name = service.name));
	IF (first_no BETWEEN 0 AND passed + 1) IS NOT TRUE THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('cannot rewind service "%s" to message %s', service.name,
							 coalesce(first_no::text, 'NULL')),
			HINT = format('Give a number from 0 to %s, where it is now.', passed + 1);
	END IF;

	PERFORM dbqueue._lock_retention(service.queue);
	PERFORM dbqueue._go_back(service, greatest(first_no - 1, 0));
	PERFORM dbqueue._record_on_service(service, 'rewind', format('from message %s to %s', passed + 1, first_no));

	-- A read model that is rebuilt from a part of its messages would be wrong without a word.
	IF service.kind = 'subscription' AND passed >= greatest(first_no, 1) THEN
		oldest := dbqueue._next_message(service.queue, 0);
		IF oldest IS NULL OR oldest > greatest(first_no, 1) THEN
			RAISE NOTICE 'the source of subscription "%" holds no message%', service.name,
						 coalesce(' before ' || oldest, '') USING
				DETAIL = 'What has been trimmed does not come again.',
				HINT = 'To keep messages for a replay, give the subscription a retention.';
		END IF;
	END IF;
	RETURN NULL;
END
$$;

-- A certified publisher's cursor is at its slowest listener, so the others may go back where it does not.
CREATE FUNCTION dbqueue._do_rewind_to(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	service dbqueue._service := dbqueue._hold_for_rewind(caller, request ->> 'name');
	service_id uuid := service.id;
	since timestamptz := (request ->> 'at')::timestamptz;
	passed bigint := dbqueue._hold_cursor(service);
	first_no bigint;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'rewind');
	IF since IS NULL THEN
		RAISE null_value_not_allowed USING MESSAGE = 'at must not be null',
			HINT = 'To go back to the oldest message, pass ''-infinity''.';
	END IF;

	PERFORM dbqueue._lock_retention(service.queue);
	first_no := dbqueue._first_message_since(service.queue, since, greatest(passed, (
		SELECT max(l.passed) FROM dbqueue._listener_places l WHERE l.service = service_id)));
	IF first_no <= passed THEN
		PERFORM dbqueue._go_back(service, first_no - 1);
	ELSE
		PERFORM dbqueue._rewind_listeners(service.id, first_no - 1) WHERE first_no IS NOT NULL;
	END IF;
	PERFORM dbqueue._record_on_service(service, 'rewind', format('from message %s to %s', passed + 1, first_no))
	WHERE first_no IS NOT NULL;
	RETURN to_jsonb(first_no);
END
$$;

CREATE FUNCTION dbqueue._do_rewind_listener(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	publisher dbqueue._service := dbqueue._hold_service(caller, request ->> 'publisher');
	listener_name text := dbqueue._fold_name('listener', request ->> 'listener');
	first_no bigint := (request ->> 'msg_no')::bigint;
	last_passed bigint := greatest(first_no - 1, 0);
	passed bigint;
	rewound record;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'rewind');
	PERFORM dbqueue._require_certified(publisher.name, publisher.options);
	passed := dbqueue._hold_cursor(publisher);

	SELECT * INTO rewound FROM dbqueue._listener_places l WHERE l.service = publisher.id AND l.name = listener_name;
	IF NOT FOUND THEN
		PERFORM dbqueue._report_missing_listener(publisher.name, listener_name);
	ELSIF (first_no BETWEEN 0 AND rewound.passed + 1) IS NOT TRUE THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('cannot rewind listener "%s" to message %s', listener_name, coalesce(first_no::text, 'NULL')),
			HINT = format('Give a number from 0 to %s, where it is now.', rewound.passed + 1);
	END IF;

	PERFORM dbqueue._lock_retention(publisher.queue);
	PERFORM dbqueue._move_cursor(publisher, least(passed, last_passed), is_skip => false);
	PERFORM dbqueue._rewind_listener_places(publisher.id, rewound.id, last_passed);
	PERFORM dbqueue._record(format('listener %s of %s', listener_name, publisher.name), 'rewind',
							format('from message %s to %s', rewound.passed + 1, first_no), dbqueue._name_of(publisher.queue));
	RETURN NULL;
END
$$;
