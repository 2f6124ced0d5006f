-- Changing and dropping a queue of this database, together with what depends on it.

-- Some changes may drop an index or a trigger, and asking for that lock only then could deadlock.
CREATE FUNCTION dbqueue._hold_queue_for_change(name text, changes jsonb) RETURNS regclass
LANGUAGE sql
RETURN dbqueue._hold_queue(name, CASE
	WHEN changes ?| ARRAY['ordering', 'key'] OR 'null' IN (changes -> 'concurrency', changes -> 'rate', changes -> 'history')
	THEN 'rebuild' ELSE 'alter' END);

CREATE FUNCTION dbqueue._change_queue(name text, changes jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	queue regclass := dbqueue._hold_queue_for_change(name, changes);
	previous jsonb := dbqueue._queue_options(queue);
	options jsonb := dbqueue._checked_queue_options(name, previous, changes);
BEGIN
	IF changes ->> 'dead_letter' IS NOT NULL THEN
		PERFORM dbqueue._check_dead_letter(t.name, t.owner, options ->> 'dead_letter')
		FROM dbqueue._queue_tables() t WHERE t.name = _change_queue.name;
	END IF;

	IF options -> 'ordering' <> previous -> 'ordering' THEN
		PERFORM dbqueue._index_queue(queue, options ->> 'ordering');
	END IF;
	PERFORM dbqueue._equip_for_limits(queue, previous, options);
	IF changes ->> 'history' IS NOT NULL THEN
		PERFORM dbqueue._equip_for_history(queue);
	ELSIF changes ? 'history' THEN
		PERFORM dbqueue._drop_history(queue, force => false);
	END IF;
	PERFORM dbqueue._store_queue_options(queue, options);
	IF changes ? 'message_types' THEN
		PERFORM dbqueue._check_queue_services(queue);
		PERFORM dbqueue._check_cron_types(name, options -> 'message_types');
		PERFORM dbqueue._check_capture_queue(c.name, c.queue)
		FROM dbqueue.captures c WHERE c.queue = _change_queue.name;
	END IF;
	PERFORM dbqueue._queue_changed(queue);
END
$$;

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
			PERFORM dbqueue._witness('change', jsonb_build_object(
				'kind', 'queue', 'name', sender.name, 'options', '{"max_attempts": null, "dead_letter": null}'::jsonb));
		END IF;
	END LOOP;
END
$$;

-- Another owner's transfer into the queue stays, and keeps its messages waiting in its source.
CREATE FUNCTION dbqueue._do_release_queue(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	released regclass := (request ->> 'queue')::oid;
	released_name text := (SELECT t.name FROM dbqueue._queue_tables() t WHERE t.queue = released);
	service record;
BEGIN
	PERFORM dbqueue._require_queue_owner(caller, released);
	PERFORM dbqueue._take_queue_turn(released);
	PERFORM dbqueue._release_queue_plans(caller, dbqueue._full_address('queue', released_name),
										 request -> 'force' = 'true');
	FOR service IN
		SELECT * FROM dbqueue._live_services s
		WHERE s.queue = released OR s.options ->> 'target' = released_name ORDER BY s.name
	LOOP
		IF (request ->> 'force')::boolean IS NOT TRUE THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('%s "%s" uses queue "%s"', service.kind, service.name, released_name),
				HINT = 'Drop it with dbqueue.drop_service() first, or pass force => true.';
		ELSIF pg_has_role(caller::oid, service.owner, 'USAGE') THEN
			PERFORM dbqueue._remove_service(service.id);
		END IF;
	END LOOP;
	PERFORM dbqueue._forget_cursor(b.id) FROM dbqueue._bookmark b WHERE b.queue = released;
	PERFORM dbqueue._name_arrivals(released);
	PERFORM dbqueue._prune_turns();
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._release_queue(queue regclass, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('release_queue', jsonb_build_object('queue', queue::oid, 'force', force));
END
$$;

CREATE FUNCTION dbqueue._drop_queue(queue_name text, if_exists boolean, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
	queue regclass := dbqueue._hold_queue(queue_name, 'rebuild', if_exists);
	dependents text;
BEGIN
	IF queue IS NULL THEN
		RETURN;
	END IF;

	PERFORM dbqueue._flush_queue(queue);
	PERFORM dbqueue._release_queue(queue, force IS TRUE);
	PERFORM dbqueue._release_dead_letters(queue_name, force);
	PERFORM dbqueue._release_captures(queue_name, force);
	PERFORM dbqueue._queue_changed(queue);
	IF force THEN
		PERFORM dbqueue._drop_history(queue, force => true);
		EXECUTE format('DROP TABLE %s CASCADE', queue);
		RETURN;
	ELSIF dbqueue._has_messages(queue) THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('queue "%s" still holds messages', queue_name),
			HINT = 'Consume or purge them first, or pass force => true.';
	END IF;

	BEGIN
		PERFORM dbqueue._elevate('drop_queue_functions', jsonb_build_object('queue', queue_name));
		PERFORM dbqueue._drop_history(queue, force => false);
		EXECUTE format('DROP TABLE %s', queue);
	EXCEPTION WHEN dependent_objects_still_exist THEN
		GET STACKED DIAGNOSTICS dependents = PG_EXCEPTION_DETAIL;
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('other objects depend on queue "%s"', queue_name), DETAIL = dependents,
			HINT = 'Drop them first, or pass force => true.';
	END;
END
$$;
