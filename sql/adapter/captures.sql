-- A capture is a trigger on the user's table, and has no other record. See src/service/adapter/capture.c.

CREATE FUNCTION dbqueue._capture() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_capture';

-- NULL for a trigger that was made by hand, with an argument that is not a definition.
CREATE FUNCTION dbqueue._capture_options(argument bytea) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN convert_from(rtrim(argument, decode('00', 'hex')), getdatabaseencoding())::jsonb;
EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
	RETURN NULL;
END
$$;

CREATE VIEW dbqueue.captures AS
SELECT o.options ->> 'name' AS name,
	   t.tgrelid::regclass AS source_table,
	   o.options ->> 'queue' AS queue,
	   array_remove(ARRAY[CASE WHEN t.tgtype & 4 <> 0 THEN 'insert' END,
						  CASE WHEN t.tgtype & 16 <> 0 THEN 'update' END,
						  CASE WHEN t.tgtype & 8 <> 0 THEN 'delete' END], NULL) AS operations,
	   CASE WHEN jsonb_typeof(o.options -> 'columns') = 'array'
			THEN ARRAY(SELECT jsonb_array_elements_text(o.options -> 'columns')) END AS columns,
	   t.tgenabled IN ('O', 'A') AS enabled,
	   c.relowner::regrole AS owner,
	   t.tgname AS trigger_name,
	   CASE WHEN jsonb_typeof(o.options -> 'key_columns') = 'array'
			THEN ARRAY(SELECT jsonb_array_elements_text(o.options -> 'key_columns')) END AS key_columns
FROM (SELECT tgrelid, tgname, tgtype, tgenabled, tgargs FROM pg_catalog.pg_trigger
	  WHERE tgfoid = 'dbqueue._capture'::regproc AND tgparentid = 0 OFFSET 0) t
JOIN pg_catalog.pg_class c ON c.oid = t.tgrelid
CROSS JOIN LATERAL dbqueue._capture_options(t.tgargs) o (options)
WHERE o.options ->> 'name' IS NOT NULL AND c.relpersistence <> 't'
ORDER BY o.options ->> 'name' COLLATE "C";

COMMENT ON VIEW dbqueue.captures IS 'triggers that enqueue the changes of a table';
COMMENT ON COLUMN dbqueue.captures.columns IS 'NULL for all that the table has';
COMMENT ON COLUMN dbqueue.captures.owner IS 'owner of the table, whose right to enqueue is used';

-- Takes no lock, as pg_partition_tree() would.
CREATE FUNCTION dbqueue._descendants(parent regclass) RETURNS SETOF regclass
LANGUAGE sql STABLE ROWS 5
BEGIN ATOMIC
	WITH RECURSIVE descendant (relation) AS (
		SELECT i.inhrelid FROM pg_catalog.pg_inherits i WHERE i.inhparent = parent
		UNION
		SELECT i.inhrelid FROM descendant d JOIN pg_catalog.pg_inherits i ON i.inhparent = d.relation)
	SELECT relation::regclass FROM descendant;
END;

CREATE FUNCTION dbqueue._require_table_owner(caller regrole, name text, source_table regclass)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT EXISTS (SELECT FROM pg_class c
				   WHERE c.oid = source_table AND pg_has_role(caller::oid, c.relowner, 'USAGE'))
	THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('must be owner of table %s for capture "%s"', source_table, name),
			HINT = 'Ask its owner to make the change.';
	END IF;
END
$$;

-- The TRIGGER privilege alone would otherwise borrow the owner's right to enqueue, on any queue.
-- EXECUTE on the trigger's function cannot be withheld: partitions and restores need it.
-- This runs for every new trigger, so it names nothing that its caller may have no right to.
CREATE FUNCTION dbqueue._check_capture_maker() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	made record;
BEGIN
	SELECT t.tgname AS name, t.tgrelid::regclass AS source_table INTO made
	FROM pg_event_trigger_ddl_commands() d
	JOIN pg_trigger t ON t.oid = d.objid AND d.classid = 'pg_trigger'::regclass
	JOIN pg_proc p ON p.oid = t.tgfoid AND p.proname = '_capture'
	JOIN pg_namespace n ON n.oid = p.pronamespace AND n.nspname = 'dbqueue'
	JOIN pg_class c ON c.oid = t.tgrelid AND NOT pg_has_role(c.relowner, 'USAGE')
	LIMIT 1;
	IF FOUND THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('must be owner of table %s for capture "%s"', made.source_table, made.name),
			HINT = 'Ask its owner to make the change.';
	END IF;
END
$$;
CREATE EVENT TRIGGER dbqueue_capture_maker ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER')
EXECUTE FUNCTION dbqueue._check_capture_maker();
COMMENT ON EVENT TRIGGER dbqueue_capture_maker IS 'only a table''s owner may put a capture on it';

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

CREATE FUNCTION dbqueue._check_capture_queue(name text, queue text) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target regclass := dbqueue._hold_queue(queue, 'refer');
BEGIN
	IF NOT dbqueue._queue_options(target) -> 'message_types' ? 'json' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" would not take the messages of capture "%s"', queue, name),
			HINT = 'A capture needs a queue with the message type "json".';
	END IF;
	RETURN target;
END
$$;

-- Checks a definition against its table and its queue, and makes or replaces the trigger.
CREATE FUNCTION dbqueue._put_capture(capture dbqueue.captures) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target regclass := dbqueue._check_capture_queue(capture.name, capture.queue);
	owner regrole := (SELECT c.relowner FROM pg_class c WHERE c.oid = capture.source_table);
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

	EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER %s ON %s '
				   'FOR EACH ROW EXECUTE FUNCTION dbqueue._capture(%L)',
				   capture.trigger_name, array_to_string(capture.operations, ' OR '), capture.source_table,
				   jsonb_strip_nulls(jsonb_build_object('name', capture.name, 'queue', capture.queue,
														'columns', capture.columns, 'key_columns', capture.key_columns)));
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
		RAISE undefined_object USING MESSAGE = format('capture "%s" does not exist', name),
			HINT = 'See dbqueue.captures, or call dbqueue.create_capture().';
	END IF;
	RETURN capture;
END
$$;

CREATE FUNCTION dbqueue.drop_capture(name text, if_exists boolean DEFAULT false,
									 force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	capture dbqueue.captures := dbqueue._hold_capture(dbqueue._local_name('capture', name), if_exists);
BEGIN
	IF capture.name IS NOT NULL THEN
		EXECUTE format('DROP TRIGGER %I ON %s %s', capture.trigger_name, capture.source_table,
					   CASE WHEN force THEN 'CASCADE' END);
	END IF;
END
$$;
COMMENT ON FUNCTION dbqueue.drop_capture IS 'stop capturing; the messages stay in their queue';

CREATE FUNCTION dbqueue._change_capture(name text, changes jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	capture dbqueue.captures := dbqueue._hold_capture(name, false);
	firing text := (SELECT CASE t.tgenabled WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA'
											WHEN 'D' THEN 'DISABLE' END
					FROM pg_trigger t
					WHERE t.tgrelid = capture.source_table AND t.tgname = capture.trigger_name);
BEGIN
	capture := jsonb_populate_record(capture, dbqueue._checked_changes('capture', name, changes));
	PERFORM dbqueue._put_capture(capture);

	-- Replacing a trigger resets when it fires.
	IF firing IS NOT NULL THEN
		EXECUTE format('ALTER TABLE %s %s TRIGGER %I', capture.source_table, firing, capture.trigger_name);
	END IF;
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
