-- Creating, changing and dropping captures.

CREATE FUNCTION dbqueue._do_hold_capture_name(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	name text := dbqueue._fold_name('capture', request ->> 'name');
BEGIN
	PERFORM dbqueue._require_table_owner(caller, name, (request ->> 'table')::oid);
	PERFORM dbqueue._take_turn('capture ' || name);
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._check_captured_type(name text, queue text, queue_options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT queue_options -> 'message_types' ? 'json' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" would not take the messages of capture "%s"', queue, name),
			HINT = 'A capture needs a queue with the message type "json".';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._check_capture_queue(name text, queue text) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target regclass := dbqueue._hold_queue(queue, 'refer');
BEGIN
	PERFORM dbqueue._check_captured_type(name, queue, dbqueue._queue_options(target));
	RETURN target;
END
$$;

CREATE FUNCTION dbqueue._check_keyed_truncate(name text, operations text[], key_columns text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF 'truncate' = ANY (operations) AND key_columns IS NOT NULL THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('capture "%s" cannot have both key_columns and the operation truncate', name),
			DETAIL = 'A truncate has no key, so it could not keep its place among the changes of each row.',
			HINT = 'Leave out one of the two.';
	END IF;
END
$$;

-- Checks a definition against its table and its queue, and makes or replaces the triggers.
CREATE FUNCTION dbqueue._put_capture(capture dbqueue.captures) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target regclass := dbqueue._check_capture_queue(capture.name, capture.queue);
	owner regrole := (SELECT c.relowner FROM pg_class c WHERE c.oid = capture.source_table);
	row_operations text[] := array_remove(capture.operations, 'truncate');
BEGIN
	IF NOT has_table_privilege(owner::oid, target::oid, 'INSERT') THEN
		RAISE insufficient_privilege USING MESSAGE = format('permission denied for queue "%s"', capture.queue),
			DETAIL = format('Capture "%s" enqueues with the rights of the owner of %s.',
							capture.name, capture.source_table),
			HINT = format('The queue''s owner can run: GRANT INSERT ON %s TO %s', target, owner);
	END IF;
	PERFORM dbqueue._require_column('capture', capture.name, capture.source_table, listed)
	FROM unnest(capture.columns || capture.key_columns) listed;
	PERFORM dbqueue._refuse_value('capture', capture.name, 'key_columns',
		format('A trigger cannot read the virtual column "%s". Name the columns that it is made from.', a.attname))
	FROM pg_attribute a
	WHERE a.attrelid = capture.source_table AND a.attname = ANY (capture.key_columns) AND a.attgenerated = 'v';
	PERFORM dbqueue._check_keyed_truncate(capture.name, capture.operations, capture.key_columns);

	EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER %s ON %s FOR EACH ROW %s EXECUTE FUNCTION dbqueue._capture(%L)',
				   capture.trigger_name, coalesce(nullif(array_to_string(row_operations, ' OR '), ''), 'insert'),
				   capture.source_table, CASE cardinality(row_operations) WHEN 0 THEN 'WHEN (false)' END,
				   jsonb_strip_nulls(jsonb_build_object(
					   'name', capture.name, 'queue', capture.queue, 'columns', capture.columns,
					   'key_columns', capture.key_columns,
					   'has_condition', nullif(capture.condition IS NOT NULL, false), 'condition_as_given', capture.condition,
					   'skip_unchanged', nullif(capture.skip_unchanged, false),
					   'transaction_header', nullif(capture.transaction_header, false),
					   'truncate', nullif('truncate' = ANY (capture.operations), false),
					   'no_rows', nullif(cardinality(row_operations) = 0, false))));
	PERFORM dbqueue._put_condition(capture.name, capture.source_table, capture.condition)
	WHERE capture.condition IS NOT NULL;
	PERFORM dbqueue._elevate('align_triggers', jsonb_build_object('name', capture.name, 'table', capture.source_table::oid));
END
$$;

-- Returns whether it has created the capture, and not found it.
CREATE FUNCTION dbqueue._create_capture(name text, options jsonb, if_not_exists boolean) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source_table regclass := dbqueue._checked_options('capture', name,
		jsonb_build_object('source_table', options -> 'source_table')) ->> 'source_table';
	capture dbqueue.captures;
BEGIN
	PERFORM dbqueue._check_source_table('capture', name, source_table);
	PERFORM dbqueue._elevate('hold_capture_name', jsonb_build_object('name', name, 'table', source_table::oid));
	IF EXISTS (SELECT FROM dbqueue.captures c WHERE c.name = _create_capture.name) THEN
		PERFORM dbqueue._report_duplicate('capture', name, if_not_exists);
		RETURN false;
	END IF;

	capture := jsonb_populate_record(capture, dbqueue._checked_options('capture', name, options));
	capture.name := name;
	capture.source_table := source_table;

	-- Triggers fire in the order of their names, and another may change the same row again.
	capture.trigger_name := '_dbq_capture_' || name;
	PERFORM dbqueue._put_capture(capture);
	PERFORM dbqueue._elevate('forget_capture', jsonb_build_object('name', name, 'table', source_table::oid));
	RETURN true;
END
$$;

-- For its table's owner. Triggers made by hand may share a name, so the caller's own comes first.
CREATE FUNCTION dbqueue._hold_capture(name text, missing_ok boolean) RETURNS dbqueue.captures
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	capture dbqueue.captures := (SELECT c FROM dbqueue.captures c WHERE c.name = _hold_capture.name
								 ORDER BY pg_has_role(c.owner::oid, 'USAGE') DESC LIMIT 1);
BEGIN
	IF capture.name IS NOT NULL THEN
		PERFORM dbqueue._elevate('hold_capture_name',
								 jsonb_build_object('name', name, 'table', capture.source_table::oid));
		capture := (SELECT c FROM dbqueue.captures c
					WHERE c.name = capture.name AND c.source_table = capture.source_table LIMIT 1);
	END IF;
	IF capture.name IS NULL AND missing_ok IS NOT TRUE THEN
		PERFORM dbqueue._refuse_missing_capture(name);
	END IF;
	RETURN capture;
END
$$;

CREATE FUNCTION dbqueue._drop_capture(name text, if_exists boolean, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	lost_from regclass := dbqueue._lost_from(dbqueue._local_name('capture', name));
	capture dbqueue.captures := dbqueue._hold_capture(dbqueue._local_name('capture', name),
													  if_exists OR lost_from IS NOT NULL);
	request jsonb := jsonb_build_object('name', dbqueue._local_name('capture', name),
										'table', coalesce(capture.source_table, lost_from)::oid);
BEGIN
	IF capture.name IS NOT NULL THEN
		EXECUTE format('DROP TRIGGER %I ON %s %s', capture.trigger_name, capture.source_table,
					   CASE WHEN force THEN 'CASCADE' END);
	END IF;
	IF request ->> 'table' IS NOT NULL THEN
		PERFORM dbqueue._elevate('align_triggers', request), dbqueue._elevate('forget_capture', request);
	END IF;
END
$$;

CREATE FUNCTION dbqueue._change_capture(name text, changes jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	capture dbqueue.captures := dbqueue._hold_capture(name, false);
	old_condition text := capture.condition;
	-- Replacing a trigger resets when it fires. A table's setting reaches its partitions, so it comes first.
	firings text := (
		SELECT string_agg(format('ALTER TABLE %s %s TRIGGER %I', t.relation,
								 CASE t.firing WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA'
											   WHEN 'D' THEN 'DISABLE' ELSE 'ENABLE' END, capture.trigger_name),
						  '; ' ORDER BY (SELECT count(*) FROM pg_partition_ancestors(t.relation)))
		FROM dbqueue._row_triggers(capture.source_table, capture.trigger_name) t
		JOIN pg_trigger own ON own.oid = t.trigger LEFT JOIN pg_trigger parent ON parent.oid = own.tgparentid
		WHERE t.firing <> coalesce(parent.tgenabled, 'O'));
BEGIN
	capture := jsonb_populate_record(capture, dbqueue._checked_changes('capture', name, changes));
	PERFORM dbqueue._put_capture(capture);
	IF firings IS NOT NULL THEN
		EXECUTE firings;
	END IF;

	PERFORM dbqueue._elevate('note_new_condition', jsonb_build_object('name', c.name, 'table', c.source_table::oid))
	FROM dbqueue.captures c
	WHERE (c.name, c.source_table) = (capture.name, capture.source_table) AND old_condition <> coalesce(c.condition, '');
END
$$;

-- As DROP ... CASCADE does, this reaches other owners' tables. A capture left behind would stop
-- their writes, and then feed whoever next made a queue of that name.
CREATE FUNCTION dbqueue._do_drop_captures(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	capture record;
BEGIN
	IF NOT EXISTS (SELECT FROM dbqueue._queue_tables() q
				   WHERE q.name = request ->> 'queue' AND pg_has_role(caller::oid, q.owner::oid, 'USAGE'))
	THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('must be owner of queue "%s"', left(request ->> 'queue', 64)),
			HINT = 'Ask its owner to make the change.';
	END IF;
	FOR capture IN SELECT * FROM dbqueue.captures c WHERE c.queue = request ->> 'queue' LOOP
		EXECUTE format('DROP TRIGGER %I ON %s', capture.trigger_name, capture.source_table);
		PERFORM dbqueue._align_triggers(capture.source_table);
	END LOOP;
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._release_captures(queue text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	capture text := (SELECT min(c.name) FROM dbqueue.captures c WHERE c.queue = _release_captures.queue);
BEGIN
	IF capture IS NOT NULL AND force IS NOT TRUE THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('capture "%s" enqueues to queue "%s"', capture, queue),
			HINT = 'Call dbqueue.drop_capture() first, or pass force => true.';
	ELSIF capture IS NOT NULL THEN
		PERFORM dbqueue._elevate('drop_captures', jsonb_build_object('queue', queue));
	END IF;
END
$$;
