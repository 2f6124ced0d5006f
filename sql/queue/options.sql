-- The rules for a queue's options that involve two of them, or another entity. They hold for plans too.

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
	for_consumers text := CASE WHEN options ->> 'ordering' = 'priority' THEN 'priority ordering' ELSE (
		SELECT o.name FROM dbqueue._option o
		WHERE o.kind = 'queue' AND o.name IN ('max_attempts', 'key', 'key_concurrency', 'concurrency', 'key_rate', 'rate', 'backoff',
											  'history')
		  AND options ? o.name AND options ->> o.name IS DISTINCT FROM o.default_value
		ORDER BY o.position LIMIT 1) END;
BEGIN
	IF options ->> 'layout' = 'visible'
		AND (jsonb_array_length(options -> 'message_types') <> 1 OR options -> 'message_types' ? 'json')
	THEN
		PERFORM dbqueue._refuse_value('queue', queue, 'message_types',
			'A visible queue has one message type, made with dbqueue.create_message_type().');
	ELSIF options ->> 'max_attempts' IS NOT NULL AND options ->> 'dead_letter' IS NULL THEN
		PERFORM dbqueue._refuse_value('queue', queue, 'dead_letter',
			'A queue with max_attempts needs a dead_letter queue for the messages that use them up.');
	END IF;

	IF options ->> 'role' = 'source' AND for_consumers IS NOT NULL THEN
		RAISE wrong_object_type USING
			MESSAGE = format('source queue "%s" cannot have %s', queue, for_consumers),
			DETAIL = 'Services pass on each of its messages, in commit order.',
			HINT = 'Set the option on the target queue.';
	END IF;
END
$$;

-- Returns the options that a queue is to have: the given ones, checked, over those that it has. For a new
-- queue `present` is NULL. The message types that are given cannot change until the transaction ends.
CREATE FUNCTION dbqueue._checked_queue_options(queue text, present jsonb, given jsonb, place text DEFAULT NULL)
RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	fixed text := (SELECT min(key) FROM jsonb_object_keys(given) key
				   WHERE key IN ('layout', 'role') OR (key = 'message_types' AND present ->> 'layout' = 'visible'));
	checked jsonb;
BEGIN
	IF present IS NULL THEN
		given := dbqueue._with_defaults('queue', queue, given);
	ELSIF fixed IS NOT NULL THEN
		RAISE wrong_object_type USING
			MESSAGE = format('the %s of %s queue "%s" cannot change', fixed, present ->> 'layout', queue),
			HINT = 'Create another queue, and move the messages there.';
	ELSE
		PERFORM dbqueue._require_known_options('queue', queue, given, is_change => true);
	END IF;

	checked := dbqueue._checked_options('queue', queue, given, place);
	PERFORM dbqueue._hold_message_type(t, 'refer') FROM jsonb_array_elements_text(checked -> 'message_types') t;
	checked := coalesce(present, '{}') || checked;
	PERFORM dbqueue._check_queue_options(queue, checked);
	PERFORM dbqueue._check_key(queue, checked) WHERE given ?| ARRAY['key', 'ordering', 'message_types'];
	RETURN dbqueue._stored_options('queue', checked);
END
$$;
