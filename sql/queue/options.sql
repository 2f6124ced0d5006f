-- Checking and changing a queue's options.

CREATE FUNCTION dbqueue._refuse_queue_option(queue text, option text, rule text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RAISE invalid_parameter_value USING
		MESSAGE = format('invalid %s for queue "%s"', option, queue), HINT = rule;
END
$$;

-- Folds the names, drops repeats, and keeps the types from changing until the transaction ends.
CREATE FUNCTION dbqueue._hold_message_types(queue text, message_types text[]) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	names text[];
BEGIN
	IF coalesce(cardinality(message_types), 0) = 0 THEN
		PERFORM dbqueue._refuse_queue_option(queue, 'message_types',
											 'Name at least one message type, such as ''{json}''.');
	END IF;

	names := ARRAY(
		SELECT dbqueue._local_name('message type', t.name)
		FROM unnest(message_types) WITH ORDINALITY t (name, place)
		GROUP BY 1 ORDER BY min(t.place));
	PERFORM dbqueue._hold_message_type(name, 'refer') FROM unnest(names) name;
	RETURN to_jsonb(names);
END
$$;

-- Each queue of the chain stays locked against changes, so two administrators cannot each add half
-- of a loop.
CREATE FUNCTION dbqueue._check_dead_letter(queue text, owner regrole, dead_letter text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	chain text[] := ARRAY[queue];
	link text := dead_letter;
	target regclass;
BEGIN
	WHILE link IS NOT NULL LOOP
		IF link = ANY (chain) THEN
			RAISE invalid_parameter_value USING
				MESSAGE = format('dead letters of queue "%s" would go round in a loop', queue),
				DETAIL = format('Their path would be %s.', array_to_string(chain || link, ' -> ')),
				HINT = 'Choose a dead-letter queue whose own dead letters do not come back.';
		END IF;
		chain := chain || link;
		link := dbqueue._queue_options(dbqueue._lock_queue_table(link, 'refer')) ->> 'dead_letter';
	END LOOP;

	target := dbqueue._hold_queue(dead_letter, 'refer');
	IF NOT dbqueue._queue_options(target) @> '{"layout": "packaged", "role": "target"}' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" cannot take the dead letters of queue "%s"', dead_letter, queue),
			HINT = 'A dead-letter queue has the layout "packaged" and the role "target".';
	ELSIF NOT has_table_privilege(owner::oid, target::oid, 'INSERT') THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('permission denied for dead-letter queue "%s"', dead_letter),
			DETAIL = format('The owner of queue "%s" must be able to enqueue there.', queue),
			HINT = format('Its owner can run: GRANT INSERT ON %s TO %s', target, owner);
	END IF;
END
$$;

-- The rules that need no look at another entity.
CREATE FUNCTION dbqueue._check_queue_options(queue text, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	broken record;
BEGIN
	SELECT r.option, r.rule INTO broken
	FROM (VALUES
		('layout', options ->> 'layout' IN ('packaged', 'visible'),
		 'The layout is "packaged" or "visible".'),
		('role', options ->> 'role' IN ('target', 'source'), 'The role is "target" or "source".'),
		('ordering', options ->> 'ordering' IN ('fifo', 'priority'),
		 'The ordering is "fifo" or "priority".'),
		('message_types', options ->> 'layout' = 'packaged'
			OR (jsonb_array_length(options -> 'message_types') = 1
				AND NOT options -> 'message_types' ? 'json'),
		 'A visible queue has one message type, made with dbqueue.create_message_type().'),
		('capacity', coalesce((options ->> 'capacity')::bigint, 1) > 0,
		 'The capacity is at least 1, or NULL for no limit.'),
		('max_attempts', coalesce((options ->> 'max_attempts')::integer, 1) > 0,
		 'max_attempts is at least 1, or NULL for no limit.'),
		('dead_letter', options ->> 'max_attempts' IS NULL OR options ->> 'dead_letter' IS NOT NULL,
		 'A queue with max_attempts needs a dead_letter queue for the messages that use them up.')
	) r (option, holds, rule)
	WHERE r.holds IS NOT TRUE LIMIT 1;
	IF FOUND THEN
		PERFORM dbqueue._refuse_queue_option(queue, broken.option, broken.rule);
	END IF;

	IF options ->> 'role' = 'source'
		AND (options ->> 'ordering' = 'priority' OR options ->> 'max_attempts' IS NOT NULL)
	THEN
		RAISE wrong_object_type USING
			MESSAGE = format('source queue "%s" cannot have %s', queue,
							 CASE options ->> 'ordering' WHEN 'priority' THEN 'priority ordering'
							 ELSE 'max_attempts' END),
			DETAIL = 'Services pass on each of its messages, in commit order.',
			HINT = 'Set the option on the target queue.';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._parse_queue_option(queue text, option text, value text) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	message_types text[];
BEGIN
	IF option = 'ordering' OR (option = 'dead_letter' AND value IS NULL) THEN
		RETURN to_jsonb(value);
	ELSIF option = 'dead_letter' THEN
		RETURN to_jsonb(dbqueue._local_name('queue', value));
	END IF;

	BEGIN
		IF option = 'capacity' THEN
			RETURN to_jsonb(value::bigint);
		ELSIF option = 'max_attempts' THEN
			RETURN to_jsonb(value::integer);
		END IF;
		message_types := value::text[];
	EXCEPTION WHEN data_exception THEN
		RAISE USING ERRCODE = SQLSTATE, MESSAGE = format('invalid %s for queue "%s"', option, queue),
			DETAIL = format('The value does not fit: %s.', left(SQLERRM, 200)),
			HINT = 'Give what that argument of dbqueue.create_queue() would take.';
	END;
	RETURN dbqueue._hold_message_types(queue, message_types);
END
$$;

CREATE FUNCTION dbqueue._require_changeable(name text, option text, layout text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF option IN ('layout', 'role') OR (option = 'message_types' AND layout = 'visible') THEN
		RAISE wrong_object_type USING
			MESSAGE = format('the %s of %s queue "%s" cannot change', option, layout, name),
			HINT = 'Create another queue, and move the messages there.';
	ELSIF option IN ('message_types', 'ordering', 'capacity', 'max_attempts', 'dead_letter') IS NOT TRUE THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('queue "%s" has no option "%s"', name, left(option, 64)),
			HINT = 'Its options are message_types, ordering, capacity, max_attempts and dead_letter.';
	END IF;
END
$$;
