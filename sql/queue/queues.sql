CREATE FUNCTION dbqueue.create_queue(name text, message_types text[] DEFAULT '{json}',
									 layout text DEFAULT 'packaged', role text DEFAULT 'target',
									 ordering text DEFAULT 'fifo', capacity bigint DEFAULT NULL,
									 max_attempts integer DEFAULT NULL, dead_letter text DEFAULT NULL,
									 implement boolean DEFAULT true,
									 if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	queue_name text;
	creator regrole := quote_ident(current_user)::regrole;
	options jsonb;
	queue regclass;
BEGIN
	IF NOT implement OR dbqueue._is_planned('queue', name) THEN
		PERFORM dbqueue._elevate('plan_queue', jsonb_build_object(
			'name', name, 'message_types', message_types::text, 'layout', layout, 'role', role,
			'ordering', ordering, 'capacity', capacity, 'max_attempts', max_attempts,
			'dead_letter', dead_letter, 'if_not_exists', if_not_exists));
		RETURN;
	END IF;

	queue_name := dbqueue._local_name('queue', name);
	PERFORM dbqueue._require_creator(creator, 'queue', queue_name);
	options := jsonb_build_object(
		'message_types', dbqueue._hold_message_types(queue_name, message_types),
		'layout', layout, 'role', role, 'ordering', ordering,
		'capacity', capacity, 'max_attempts', max_attempts,
		'dead_letter', dbqueue._parse_queue_option(queue_name, 'dead_letter', dead_letter));
	PERFORM dbqueue._check_queue_options(queue_name, options);
	IF layout = 'visible' THEN
		SELECT options || jsonb_build_object('leading_fields', count(*)) INTO options
		FROM dbqueue._message_fields(options -> 'message_types' ->> 0);
	END IF;

	-- Trying it, rather than looking first, also catches another session that creates the same name.
	BEGIN
		queue := dbqueue._create_queue_table(queue_name, options);
	EXCEPTION WHEN duplicate_table OR duplicate_object OR unique_violation THEN
		PERFORM dbqueue._report_duplicate('queue', queue_name, if_not_exists);
		PERFORM dbqueue._hold_queue(queue_name, 'refer');
		RETURN;
	END;

	IF dead_letter IS NOT NULL THEN
		PERFORM dbqueue._check_dead_letter(queue_name, creator, options ->> 'dead_letter');
	END IF;
	PERFORM dbqueue._equip_queue(queue, options);
	IF layout = 'visible' THEN
		PERFORM dbqueue._create_queue_functions(queue);
	END IF;
END
$$;
COMMENT ON FUNCTION dbqueue.create_queue IS 'create a queue, as a table in schema dbq';

CREATE FUNCTION dbqueue.purge(queue text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	queue_name text := dbqueue._local_name('queue', queue);
	target regclass := to_regclass(format('dbq.%I', queue_name));
	removed bigint;
BEGIN
	IF dbqueue._queue_options(target) IS NULL THEN
		target := dbqueue._hold_queue(queue_name, 'refer');
	END IF;
	IF NOT (has_table_privilege(target::oid, 'SELECT') AND has_table_privilege(target::oid, 'DELETE')) THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('permission denied for queue "%s"', queue_name),
			HINT = format('Its owner can grant SELECT, DELETE on the queue''s table to role "%s".',
						  current_user);
	END IF;

	-- A lease removes a row and writes another, which a DELETE that ran beside it would miss.
	EXECUTE format('LOCK TABLE ONLY dbq.%I IN SHARE ROW EXCLUSIVE MODE', queue_name);
	target := dbqueue._hold_queue(queue_name, 'refer');
	IF row_security_active(target::oid) THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('queue "%s" has row-level security that applies to role "%s"',
							 queue_name, current_user),
			HINT = 'Disable row-level security on the queue''s table.';
	END IF;

	PERFORM dbqueue._flush_queue(target);
	EXECUTE format('DELETE FROM ONLY %s', target);
	GET DIAGNOSTICS removed = ROW_COUNT;
	PERFORM dbqueue._queue_changed(target);
	RETURN removed;
END
$$;
COMMENT ON FUNCTION dbqueue.purge IS 'remove every message of a queue; returns how many';

-- Other owners' queues keep the name of the dropped queue, and dbqueue.health reports them.
CREATE FUNCTION dbqueue._release_dead_letters(dead_letter text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	sender record;
BEGIN
	FOR sender IN
		SELECT q.name, q.owner FROM dbqueue._queues() q WHERE q.options ->> 'dead_letter' = dead_letter
		ORDER BY q.name COLLATE "C"
	LOOP
		IF force IS NOT TRUE THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('queue "%s" takes the dead letters of queue "%s"', dead_letter, sender.name),
				HINT = 'Change that queue''s dead_letter with dbqueue.set_option(), or pass force => true.';
		ELSIF pg_has_role(sender.owner::oid, 'USAGE') THEN
			PERFORM dbqueue._set_queue_option(sender.name, 'max_attempts', NULL);
			PERFORM dbqueue._set_queue_option(sender.name, 'dead_letter', NULL);
		END IF;
	END LOOP;
END
$$;

CREATE FUNCTION dbqueue.drop_queue(name text, if_exists boolean DEFAULT false,
								   force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
	queue_name text;
	queue regclass;
	dependents text;
BEGIN
	IF dbqueue._is_planned('queue', name) THEN
		PERFORM dbqueue._elevate('drop_plan', jsonb_build_object(
			'kind', 'queue', 'name', name, 'if_exists', if_exists, 'force', force));
		RETURN;
	END IF;

	queue_name := dbqueue._local_name('queue', name);
	queue := dbqueue._hold_queue(queue_name, 'rebuild', if_exists);
	IF queue IS NULL THEN
		RETURN;
	END IF;

	PERFORM dbqueue._flush_queue(queue);
	PERFORM dbqueue._release_queue(queue, force IS TRUE);
	PERFORM dbqueue._release_dead_letters(queue_name, force);
	PERFORM dbqueue._release_captures(queue_name, force);
	PERFORM dbqueue._queue_changed(queue);
	IF force THEN
		EXECUTE format('DROP TABLE %s CASCADE', queue);
		RETURN;
	ELSIF dbqueue._has_messages(queue) THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('queue "%s" still holds messages', queue_name),
			HINT = 'Consume or purge them first, or pass force => true.';
	END IF;

	BEGIN
		PERFORM dbqueue._elevate('drop_queue_functions', jsonb_build_object('queue', queue_name));
		EXECUTE format('DROP TABLE %s', queue);
	EXCEPTION WHEN dependent_objects_still_exist THEN
		GET STACKED DIAGNOSTICS dependents = PG_EXCEPTION_DETAIL;
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('other objects depend on queue "%s"', queue_name), DETAIL = dependents,
			HINT = 'Drop them first, or pass force => true.';
	END;
END
$$;
COMMENT ON FUNCTION dbqueue.drop_queue IS
	'drop a queue; with force, also its messages, its services and what else depends on it';
