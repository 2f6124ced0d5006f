-- Refuses DDL that would harm a queue. A command is judged by its result: it fails if it leaves an
-- objection that was not there when its transaction began. So an older problem stands in the way of
-- neither other changes nor its own repair.
--
-- The functions are STABLE so that they read with the snapshot that the C code chooses.

-- The objects in the extension's schema that ordinary roles own.
CREATE FUNCTION dbqueue._intruders() RETURNS TABLE (catalog regclass, object oid, owner regrole)
LANGUAGE sql ROWS 1
BEGIN ATOMIC
	SELECT d.classid::regclass, d.objid, r.oid::regrole
	FROM pg_catalog.pg_depend d
	JOIN pg_catalog.pg_shdepend s ON (s.classid, s.objid, s.deptype) = (d.classid, d.objid, 'o')
		AND s.dbid = (SELECT b.oid FROM pg_catalog.pg_database b WHERE b.datname = current_database())
	JOIN pg_catalog.pg_roles r ON r.oid = s.refobjid AND NOT r.rolsuper
	WHERE d.refclassid = 'pg_catalog.pg_namespace'::regclass AND d.refobjid = 'dbqueue'::regnamespace
		AND d.classid <> 'pg_catalog.pg_default_acl'::regclass
		AND r.oid <> (SELECT e.extowner FROM pg_catalog.pg_extension e WHERE e.extname = 'dbqueue');
END;

CREATE FUNCTION dbqueue._problems_before_transaction(queue regclass) RETURNS text[]
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_problems_before_transaction';

CREATE FUNCTION dbqueue._altered_columns(command pg_ddl_command) RETURNS TABLE (name text, change text)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'dbqueue_altered_columns';

-- Makes every process read the queue's definition again.
CREATE FUNCTION dbqueue._reread_queue(queue regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_reread_queue';

-- The queues that a command on this object can have changed, and whether their fields are its columns.
CREATE FUNCTION dbqueue._queues_touched(catalog regclass, object oid, is_altered boolean)
RETURNS TABLE (queue regclass, is_its_type boolean)
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	relations oid[];
BEGIN
	CASE catalog
		WHEN 'pg_class'::regclass THEN
			relations := object || ARRAY(
				SELECT i.inhrelid FROM pg_inherits i WHERE i.inhparent = object
				UNION ALL
				SELECT c.confrelid FROM pg_constraint c WHERE c.conrelid = object
				UNION ALL
				SELECT x.indrelid FROM pg_index x WHERE x.indexrelid = object);
		WHEN 'pg_constraint'::regclass THEN
			relations := ARRAY(SELECT c.conrelid FROM pg_constraint c WHERE c.oid = object);
		WHEN 'pg_type'::regclass THEN
			relations := ARRAY(SELECT t.typrelid FROM pg_type t WHERE t.oid = object);
		WHEN 'pg_trigger'::regclass THEN
			relations := ARRAY(SELECT t.tgrelid FROM pg_trigger t WHERE t.oid = object);
		WHEN 'pg_rewrite'::regclass THEN
			relations := ARRAY(SELECT r.ev_class FROM pg_rewrite r WHERE r.oid = object);
		WHEN 'pg_publication'::regclass, 'pg_publication_rel'::regclass THEN
			relations := ARRAY(SELECT r.prrelid FROM pg_publication_rel r WHERE object IN (r.oid, r.prpubid));
		ELSE
			RETURN;
	END CASE;

	-- A history table stands for its queue.
	relations := relations || ARRAY(
		SELECT t.tgrelid FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid AND t.tgname = 'dbqueue_history'
		WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = ANY (relations) AND d.classid = 'pg_trigger'::regclass);

	RETURN QUERY
	SELECT t.tgrelid::regclass, false FROM pg_trigger t
	WHERE t.tgrelid = ANY (relations) AND t.tgname = 'dbqueue_guard' AND t.tgfoid = 'dbqueue._guard_queue'::regproc
	UNION ALL
	SELECT q.queue, its.has_fields
	FROM pg_class c,
		 LATERAL (SELECT * FROM dbqueue._queues() WHERE c.relkind = 'c' AND is_altered OFFSET 0) q,
		 LATERAL (SELECT c.relnamespace = 'dbq_type'::regnamespace AND q.options ->> 'layout' = 'visible'
					AND q.options -> 'message_types' ? c.relname) its (has_fields)
	WHERE c.oid = ANY (relations) AND (its.has_fields
		-- The command may have taken away the field that has their key.
		OR starts_with(q.options ->> 'key', 'body.') AND q.options -> 'message_types' ? c.relname
		-- The command may have renamed or moved their type.
		OR EXISTS (SELECT FROM jsonb_array_elements_text(q.options -> 'message_types') t (name)
				   WHERE t.name <> 'json' AND to_regclass(format('dbq_type.%I', t.name)) IS NULL));
END
$$;

-- `altered` are the columns whose stored values the command has dropped, or has given another meaning.
CREATE FUNCTION dbqueue._refuse_objections(queue regclass, altered text[]) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	objection record;
BEGIN
	SELECT format('its messages are stored in column "%s"', a) AS problem,
		   'Create a new message type and queue, and move to those. To add a column, use '
		   'dbqueue.add_message_column().' AS instead
	INTO objection FROM unnest(altered) a LIMIT 1;
	IF NOT FOUND THEN
		SELECT o.problem, o.instead INTO objection FROM dbqueue._objections(queue) o
		WHERE o.instead IS NOT NULL AND o.problem <> ALL (dbqueue._problems_before_transaction(queue))
		ORDER BY o.problem COLLATE "C" LIMIT 1;
	END IF;
	IF FOUND THEN
		RAISE feature_not_supported USING
			MESSAGE = format('cannot make this change to queue "%s": %s', dbqueue._name_of(queue), objection.problem),
			HINT = objection.instead;
	END IF;
END
$$;

CREATE FUNCTION dbqueue._check_ddl(is_restoring boolean) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
	done record;
BEGIN
	-- The extension's code finds its own objects by name, and runs them with a superuser's rights.
	FOR done IN
		SELECT d.classid, d.objid, d.object_identity FROM pg_event_trigger_ddl_commands() d WHERE d.schema_name = 'dbqueue'
	LOOP
		IF EXISTS (SELECT FROM dbqueue._intruders() i WHERE (i.catalog, i.object) = (done.classid, done.objid)) THEN
			RAISE insufficient_privilege USING
				MESSAGE = format('only a superuser can own %s', done.object_identity),
				DETAIL = 'Schema "dbqueue" is for the extension''s own objects.', HINT = 'Use another schema.';
		END IF;
	END LOOP;

	-- The engine fires no trigger, so pg_repack would put back an outdated copy.
	IF EXISTS (SELECT FROM pg_event_trigger_ddl_commands() d JOIN pg_trigger t ON t.oid = d.objid
			   WHERE d.classid = 'pg_trigger'::regclass AND t.tgrelid = 'dbqueue._unique_key'::regclass)
	THEN
		RAISE feature_not_supported USING MESSAGE = 'cannot put a trigger on table dbqueue._unique_key',
			DETAIL = 'It would not fire as keys come and go.', HINT = 'To compact the table, use VACUUM FULL.';
	END IF;

	-- A table's column may be retyped to match its message type, and a user's own column may change freely.
	FOR done IN
		SELECT q.queue, d.command_tag, ARRAY(
			SELECT a.name FROM dbqueue._altered_columns(d.command) a
			WHERE q.is_its_type OR d.objid = q.queue AND a.change <> 'retype'
				AND a.name IN (SELECT e.name FROM dbqueue._expected_columns(q.queue) e)) AS altered
		FROM pg_event_trigger_ddl_commands() d, dbqueue._queues_touched(d.classid, d.objid, d.command_tag ~ '^ALTER') q
		WHERE NOT is_restoring
	LOOP
		PERFORM dbqueue._refuse_objections(done.queue, done.altered);

		-- PostgreSQL does not count an index's new name as a change of its table.
		PERFORM dbqueue._reread_queue(done.queue);

		-- The command may have brought back the trigger dbqueue_release, without which a DELETE has freed no key.
		IF done.command_tag IN ('ALTER TABLE', 'ALTER TRIGGER', 'CREATE TRIGGER')
			AND dbqueue._has_limits(dbqueue._queue_options(done.queue))
		THEN
			PERFORM dbqueue._queue_changed(done.queue);
		END IF;
	END LOOP;
END
$$;

-- What DROP has taken from queues that are still there, also by CASCADE. Returns whether a deed, or a queue
-- with unique keys, has gone.
CREATE FUNCTION dbqueue._check_drop() RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
	gone record;
BEGIN
	FOR gone IN
		SELECT d.object_type AS type, to_regclass(format('dbq.%I', d.address_names[2])) AS queue, d.address_names[3] AS name
		FROM pg_event_trigger_dropped_objects() d
		WHERE d.address_names[1] = 'dbq' AND d.object_type IN ('trigger', 'table column', 'index')
	LOOP
		IF gone.type = 'index' THEN
			PERFORM dbqueue._refuse_objections(c.oid, '{}') FROM pg_class c
			WHERE c.relreplident = 'i' AND dbqueue._queue_options(c.oid) IS NOT NULL;
		ELSIF gone.type = 'trigger' AND gone.name = 'dbqueue_guard' AND gone.queue IS NOT NULL THEN
			RAISE feature_not_supported USING
				MESSAGE = format('cannot drop trigger "dbqueue_guard" of queue "%s"', dbqueue._name_of(gone.queue)),
				DETAIL = 'It holds the queue''s options.',
				HINT = 'To keep the messages in a plain table, copy them with CREATE TABLE AS.';
		ELSIF gone.type = 'table column' AND dbqueue._queue_options(gone.queue) IS NOT NULL
			AND gone.name IN (SELECT e.name FROM dbqueue._expected_columns(gone.queue) e)
		THEN
			PERFORM dbqueue._refuse_objections(gone.queue, ARRAY[gone.name]);
		END IF;
	END LOOP;
	RETURN EXISTS (SELECT FROM pg_event_trigger_dropped_objects() d
				   WHERE d.object_type = 'type' AND d.schema_name = 'dbq' AND starts_with(d.object_name, 'owner$')
					  OR d.object_type = 'table' AND d.schema_name = 'dbq'
						 AND EXISTS (SELECT FROM dbqueue._unique_key k WHERE k.queue = d.objid));
END
$$;

-- Calls those two as its own owner, since the command's role may have no right to anything of ours.
CREATE FUNCTION dbqueue._guard_ddl() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_guard_ddl';

CREATE EVENT TRIGGER dbqueue_ddl_guard ON ddl_command_end EXECUTE FUNCTION dbqueue._guard_ddl();
ALTER EVENT TRIGGER dbqueue_ddl_guard ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dbqueue_ddl_guard IS 'refuses changes that would lose messages or spoil a dump';

CREATE EVENT TRIGGER dbqueue_drop_guard ON sql_drop EXECUTE FUNCTION dbqueue._guard_ddl();
ALTER EVENT TRIGGER dbqueue_drop_guard ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dbqueue_drop_guard IS 'refuses to drop a part of a queue that cannot be put back';
