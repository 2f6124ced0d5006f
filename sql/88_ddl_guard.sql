-- Refuses DDL that would harm a queue. A command is judged by its result: it fails if it leaves an
-- objection that was not there when its transaction began. So an older problem stands in the way of
-- neither other changes nor its own repair.
--
-- The functions are STABLE so that they read with the snapshot that the C code chooses.

CREATE FUNCTION dbqueue._problems_before_transaction(queue regclass) RETURNS text[]
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_problems_before_transaction';

CREATE FUNCTION dbqueue._altered_columns(command pg_ddl_command) RETURNS TABLE (name text, change text)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'dbqueue_altered_columns';

-- The queues that a command on this object can have changed.
CREATE FUNCTION dbqueue._queues_touched(catalog regclass, object oid) RETURNS SETOF regclass
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	relations oid[];
BEGIN
	CASE catalog
		WHEN 'pg_class'::regclass THEN
			relations := object || ARRAY(
				SELECT i.inhrelid FROM pg_inherits i WHERE i.inhparent = object
				UNION ALL
				SELECT c.confrelid FROM pg_constraint c WHERE c.conrelid = object);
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

	RETURN QUERY
	SELECT t.tgrelid::regclass FROM pg_trigger t
	WHERE t.tgrelid = ANY (relations) AND t.tgname = 'dbqueue_guard' AND t.tgfoid = 'dbqueue._guard_queue'::regproc
	UNION
	SELECT q.queue
	FROM pg_class c, LATERAL (SELECT * FROM dbqueue._queues() WHERE c.relkind = 'c' OFFSET 0) q
	WHERE c.oid = ANY (relations) AND (
		c.relnamespace = 'dbq_type'::regnamespace
			AND q.options ->> 'layout' = 'visible' AND q.options -> 'message_types' ? c.relname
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

-- A dump must restore as it is, and dbqueue.health then names what is wrong with it.
CREATE FUNCTION dbqueue._check_ddl(is_restoring boolean) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
	done record;
BEGIN
	FOR done IN SELECT d.classid, d.objid, d.schema_name, d.object_identity FROM pg_event_trigger_ddl_commands() d LOOP
		-- The extension's code finds its own objects by name, and runs them with a superuser's rights.
		IF done.schema_name = 'dbqueue' AND EXISTS (
			SELECT FROM dbqueue._intruders() i WHERE (i.catalog, i.object) = (done.classid, done.objid))
		THEN
			RAISE insufficient_privilege USING
				MESSAGE = format('only a superuser can own %s', done.object_identity),
				DETAIL = 'Schema "dbqueue" is for the extension''s own objects.', HINT = 'Use another schema.';
		END IF;
		IF done.classid = 'pg_namespace'::regclass AND EXISTS (
			SELECT FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'dbqueue'
			JOIN pg_namespace n ON n.oid = d.objid AND n.nspname NOT IN ('dbqueue', 'dbq', 'dbq_type')
			WHERE d.classid = done.classid AND d.objid = done.objid AND d.deptype = 'e')
		THEN
			RAISE feature_not_supported USING MESSAGE = 'cannot rename a schema of dbqueue',
				DETAIL = 'Its queues would stop working, and a dump would not restore.';
		END IF;
	END LOOP;

	-- A table's column may be retyped to match its message type, and a user's own column may change freely.
	PERFORM dbqueue._refuse_objections(q, ARRAY(
		SELECT a.name FROM dbqueue._altered_columns(d.command) a
		WHERE CASE WHEN d.objid = q
			THEN a.change <> 'retype' AND a.name IN (SELECT e.name FROM dbqueue._expected_columns(q) e)
			ELSE EXISTS (SELECT FROM pg_class c WHERE c.oid = d.objid AND c.relkind = 'c') END))
	FROM pg_event_trigger_ddl_commands() d, dbqueue._queues_touched(d.classid, d.objid) q
	WHERE NOT is_restoring;
END
$$;

-- Calls _check_ddl() as its own owner, since the command's role may have no right to anything of ours.
CREATE FUNCTION dbqueue._guard_ddl() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_guard_ddl';

CREATE EVENT TRIGGER dbqueue_ddl_guard ON ddl_command_end EXECUTE FUNCTION dbqueue._guard_ddl();
ALTER EVENT TRIGGER dbqueue_ddl_guard ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dbqueue_ddl_guard IS 'refuses changes that would lose messages or spoil a dump';
