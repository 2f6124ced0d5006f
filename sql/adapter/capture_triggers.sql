-- A capture's triggers, which are its only record. See src/service/adapter/capture_def.h.
--
-- _dbq_capture_NAME  Enqueues each changed row. Its argument has the options.
-- _dbq_where_NAME    Never fires, but keeps the condition. See capture_condition.h.
-- _dbq_trunc_NAME    Enqueues a TRUNCATE, if the first would fire on that table.
--
-- PostgreSQL copies the first two to each partition, and dbqueue._align_triggers() the third. Their names may
-- be changed by hand, so the last two are known by their functions, and have the capture's name as argument.

CREATE FUNCTION dbqueue._capture() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_capture';

CREATE FUNCTION dbqueue._keep_condition() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_keep_condition';

CREATE FUNCTION dbqueue._capture_truncate() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_capture_truncate';

-- Waits for a table that is locked against reading.
CREATE FUNCTION dbqueue._condition_of(capture text, source_table regclass) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'dbqueue_condition_of';

-- NULL for a trigger that was made by hand, with an argument that is not a definition.
CREATE FUNCTION dbqueue._capture_options(argument bytea) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	options jsonb;
BEGIN
	options := convert_from(rtrim(argument, decode('00', 'hex')), getdatabaseencoding())::jsonb;
	RETURN CASE WHEN options ->> 'queue' IS NOT NULL THEN options END;
EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
	RETURN NULL;
END
$$;

-- A trigger needs an event. So that of a capture which has only truncate is for inserts, but never fires.
CREATE VIEW dbqueue.captures AS
SELECT o.options ->> 'name' AS name,
	   t.tgrelid::regclass AS source_table,
	   o.options ->> 'queue' AS queue,
	   array_remove(ARRAY[CASE WHEN t.tgtype & 4 <> 0 AND NOT o.options @> '{"no_rows": true}' THEN 'insert' END,
						  CASE WHEN t.tgtype & 16 <> 0 THEN 'update' END,
						  CASE WHEN t.tgtype & 8 <> 0 THEN 'delete' END,
						  CASE WHEN o.options @> '{"truncate": true}' THEN 'truncate' END], NULL) AS operations,
	   CASE WHEN jsonb_typeof(o.options -> 'columns') = 'array'
			THEN ARRAY(SELECT jsonb_array_elements_text(o.options -> 'columns')) END AS columns,
	   t.tgenabled IN ('O', 'A') AS enabled,
	   c.relowner::regrole AS owner,
	   t.tgname AS trigger_name,
	   CASE WHEN jsonb_typeof(o.options -> 'key_columns') = 'array'
			THEN ARRAY(SELECT jsonb_array_elements_text(o.options -> 'key_columns')) END AS key_columns,
	   -- The mark is no expression, so that neither a change nor an export can drop a lost condition unnoticed.
	   CASE WHEN o.options @> '{"has_condition": true}'
			THEN coalesce(dbqueue._condition_of(o.options ->> 'name', t.tgrelid), '<lost>') END AS condition,
	   o.options @> '{"skip_unchanged": true}' AS skip_unchanged,
	   o.options @> '{"transaction_header": true}' AS transaction_header
FROM (SELECT tgrelid, tgname, tgtype, tgenabled, tgargs FROM pg_catalog.pg_trigger
	  WHERE tgfoid = 'dbqueue._capture'::regproc AND tgparentid = 0 OFFSET 0) t
JOIN pg_catalog.pg_class c ON c.oid = t.tgrelid
CROSS JOIN LATERAL dbqueue._capture_options(t.tgargs) o (options)
WHERE o.options ->> 'name' IS NOT NULL AND c.relpersistence <> 't'
ORDER BY o.options ->> 'name' COLLATE "C";

COMMENT ON VIEW dbqueue.captures IS 'triggers that enqueue the changes of a table';
COMMENT ON COLUMN dbqueue.captures.columns IS 'NULL for all that the table has';
COMMENT ON COLUMN dbqueue.captures.owner IS 'owner of the table, whose right to enqueue is used';
COMMENT ON COLUMN dbqueue.captures.condition IS 'what a row must meet to be sent; NULL for all rows';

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

-- A capture's row trigger on its table, and the copies of it on the partitions.
CREATE FUNCTION dbqueue._row_triggers(source_table regclass, trigger_name name)
RETURNS TABLE (relation regclass, trigger oid, firing "char")
LANGUAGE sql STABLE ROWS 5
BEGIN ATOMIC
	SELECT t.tgrelid::regclass, t.oid, t.tgenabled
	FROM (SELECT source_table UNION ALL SELECT dbqueue._descendants(source_table)) r (relation)
	JOIN pg_catalog.pg_trigger t ON t.tgrelid = r.relation AND t.tgname = trigger_name
	WHERE t.tgparentid <> 0 OR t.tgrelid = source_table;
END;

-- The triggers of all three sorts on one table. `options` is NULL but for the first.
CREATE FUNCTION dbqueue._triggers_on(relation regclass)
RETURNS TABLE (sort text, capture text, options jsonb, trigger oid, name name, firing "char", is_copy boolean)
LANGUAGE sql STABLE ROWS 2
BEGIN ATOMIC
	SELECT s.sort, coalesce(o.options ->> 'name', encode(rtrim(t.tgargs, decode('00', 'hex')), 'escape')), o.options,
		   t.oid, t.tgname, t.tgenabled, t.tgparentid <> 0
	FROM pg_catalog.pg_trigger t
	JOIN (VALUES ('row', 'dbqueue._capture'::regproc), ('condition', 'dbqueue._keep_condition'::regproc),
				 ('truncate', 'dbqueue._capture_truncate'::regproc)) s (sort, function) ON s.function = t.tgfoid,
	LATERAL (SELECT CASE s.sort WHEN 'row' THEN dbqueue._capture_options(t.tgargs) END) o (options)
	WHERE t.tgrelid = relation;
END;

CREATE FUNCTION dbqueue._has_lost_condition(capture text, source_table regclass) RETURNS boolean
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT bool_or(t.options @> '{"has_condition": true}') AND NOT bool_or(t.sort = 'condition')
	FROM dbqueue._triggers_on(source_table) t WHERE t.capture = _has_lost_condition.capture;
END;

-- Gives a table and its partitions the triggers for TRUNCATE that their row triggers ask for, and drops the
-- triggers that no capture needs any more. Those for TRUNCATE fire always, since the row trigger decides.
CREATE FUNCTION dbqueue._align_triggers(top regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
	command text;
BEGIN
	FOR command IN
		WITH present AS MATERIALIZED (
			SELECT c.oid::regclass AS relation, c.relkind, t.*
			FROM pg_class c, dbqueue._triggers_on(c.oid) t
			WHERE c.oid = ANY (top || ARRAY(SELECT dbqueue._descendants(top)))
		), wanted AS (
			SELECT p.relation, p.capture, w.sort
			FROM present p JOIN (VALUES ('truncate', 'truncate'), ('condition', 'has_condition')) w (sort, flag)
				ON p.options -> w.flag = 'true' AND p.relkind <> 'f'
		)
		SELECT CASE
			WHEN w.sort IS NULL THEN format('DROP TRIGGER IF EXISTS %I ON %s', p.name, relation)
			WHEN p.sort IS NULL THEN format(
				'CREATE OR REPLACE TRIGGER %1$I AFTER TRUNCATE ON %2$s EXECUTE FUNCTION dbqueue._capture_truncate(%3$L);'
				'ALTER TABLE %2$s ENABLE ALWAYS TRIGGER %1$I', '_dbq_trunc_' || capture, relation, capture)
			ELSE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', relation, p.name) END
		FROM wanted w FULL JOIN (SELECT * FROM present e WHERE e.sort <> 'row') p USING (relation, capture, sort)
		WHERE CASE WHEN w.sort IS NULL THEN NOT p.is_copy
			  ELSE w.sort = 'truncate' AND p.firing IS DISTINCT FROM 'A' END
	LOOP
		EXECUTE command;
	END LOOP;
END
$$;

CREATE FUNCTION dbqueue._refuse_missing_capture(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RAISE undefined_object USING MESSAGE = format('capture "%s" does not exist', name),
		HINT = 'See dbqueue.captures, or call dbqueue.create_capture().';
END
$$;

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

-- A partition may belong to another role than its table.
CREATE FUNCTION dbqueue._do_align_triggers(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._require_table_owner(caller, request ->> 'name', (request ->> 'table')::oid);
	PERFORM dbqueue._align_triggers((request ->> 'table')::oid);
	RETURN NULL;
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
	JOIN pg_proc p ON p.oid = t.tgfoid AND p.proname IN ('_capture', '_keep_condition')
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
