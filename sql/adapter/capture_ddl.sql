-- Following the DDL that bears on captures: new partitions need a trigger for TRUNCATE, and some commands add or
-- remove rows, or the capture itself, unseen. src/service/adapter/capture_ddl.c calls these functions.

-- The captures of a table, and of those that it is a partition of.
CREATE FUNCTION dbqueue._captures_over(relation regclass)
RETURNS TABLE (name text, source_table regclass, operations text[], columns text[])
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
	SELECT c.name, c.source_table, c.operations, c.columns FROM dbqueue.captures c
	WHERE EXISTS (SELECT FROM dbqueue._triggers_on(relation))
		AND (c.source_table = relation OR c.source_table IN (SELECT pg_catalog.pg_partition_ancestors(relation)));
END;

CREATE FUNCTION dbqueue._follow_new_partitions() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._align_triggers(d.objid) FROM pg_event_trigger_ddl_commands() d
	WHERE d.object_type = 'table' AND EXISTS (SELECT FROM dbqueue._triggers_on(d.objid));
END
$$;

CREATE FUNCTION dbqueue._follow_partition(parent regclass, partition regclass, is_attached boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	concerned text[] := CASE WHEN is_attached THEN ARRAY['insert'] ELSE ARRAY['delete', 'truncate'] END;
BEGIN
	IF NOT EXISTS (SELECT FROM dbqueue._captures_over(parent)) THEN
		RETURN;
	END IF;
	PERFORM dbqueue._align_triggers(partition);
	IF dbqueue._has_rows(partition) THEN
		PERFORM dbqueue._note_capture_gap(c.name, c.source_table, CASE WHEN is_attached THEN 'attached' ELSE 'detached' END,
										  partition::text)
		FROM dbqueue._captures_over(parent) c WHERE c.operations && concerned;
	END IF;
END
$$;

-- After ALTER COLUMN ... TYPE ... USING, which also reaches the tables below.
CREATE FUNCTION dbqueue._follow_rewrite(relation regclass, column_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._note_capture_gap(c.name, c.source_table, 'rewritten', column_name)
	FROM (SELECT c.name, c.source_table FROM dbqueue.captures c
		  WHERE c.source_table = ANY (relation || ARRAY(SELECT dbqueue._descendants(relation)))
			  AND 'update' = ANY (c.operations) AND coalesce(column_name = ANY (c.columns), true) OFFSET 0) c
	WHERE dbqueue._has_rows(c.source_table);
END
$$;

-- The next three are STABLE, and the C code has them read the catalogs as the command found them.

-- A row for dbqueue._lost_capture. It has only the options that differ from their defaults. The condition of a
-- table that has been dropped can no longer be spelled out, so the text that it was given as stands in.
CREATE FUNCTION dbqueue._remember_capture(capture dbqueue.captures) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT jsonb_build_object('capture', (capture).name, 'schema_name', n.nspname, 'table_name', t.relname, 'options',
		dbqueue._stored_options('capture', dbqueue._described_options('capture', to_jsonb(capture))) - 'source_table'
		|| jsonb_strip_nulls(jsonb_build_object('condition',
			CASE (capture).condition WHEN '<lost>' THEN dbqueue._capture_options(r.tgargs) -> 'condition_as_given' END)))
	FROM pg_catalog.pg_class t JOIN pg_catalog.pg_namespace n ON n.oid = t.relnamespace
	JOIN pg_catalog.pg_trigger r ON r.tgrelid = t.oid AND r.tgname = (capture).trigger_name
	WHERE t.oid = (capture).source_table;
END;

-- Those of a table that has got a new name or schema, or has had a trigger replaced.
CREATE FUNCTION dbqueue._captures_of_changed_table() RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN to_jsonb(ARRAY(
		SELECT dbqueue._remember_capture(c) FROM dbqueue.captures c
		WHERE c.source_table = ANY (ARRAY(
			SELECT unnest(CASE d.classid
				WHEN 'pg_trigger'::regclass THEN ARRAY(SELECT t.tgrelid FROM pg_trigger t WHERE t.oid = d.objid)
				WHEN 'pg_namespace'::regclass THEN ARRAY(SELECT t.oid FROM pg_class t WHERE t.relnamespace = d.objid)
				ELSE ARRAY[d.objid] END)
			FROM pg_event_trigger_ddl_commands() d))));
END
$$;

-- An object for each capture, condition, partition and queue that has gone.
CREATE FUNCTION dbqueue._dropped_from_captures() RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
	triggers oid[] := ARRAY(
		SELECT t.oid FROM pg_event_trigger_dropped_objects() d JOIN pg_trigger t ON t.oid = d.objid
		WHERE d.classid = 'pg_trigger'::regclass
			AND t.tgfoid IN ('dbqueue._capture'::regproc, 'dbqueue._keep_condition'::regproc));
	gone jsonb[] := ARRAY(
		SELECT jsonb_build_object('what', 'queue', 'object', l.options ->> 'queue')
		FROM pg_event_trigger_dropped_objects() d,
			 LATERAL (SELECT * FROM dbqueue._lost_capture l WHERE l.options ->> 'queue' = d.object_name LIMIT 1) l
		WHERE d.object_type = 'table' AND d.schema_name = 'dbq');
BEGIN
	IF cardinality(triggers) = 0 THEN
		RETURN to_jsonb(gone);
	END IF;
	RETURN to_jsonb(gone || ARRAY(
		SELECT jsonb_build_object('capture', c.name, 'source_table', c.source_table::oid) || p.facts
		FROM dbqueue.captures c
		JOIN pg_trigger root ON (root.tgrelid, root.tgname) = (c.source_table, c.trigger_name)
		CROSS JOIN LATERAL (
			SELECT jsonb_build_object('what', 'capture') || (
				SELECT dbqueue._remember_capture(own) FROM dbqueue.captures own
				WHERE (own.source_table, own.trigger_name) = (c.source_table, c.trigger_name))
			WHERE root.oid = ANY (triggers)
			UNION ALL
			SELECT jsonb_build_object('what', 'condition') FROM dbqueue._triggers_on(c.source_table) t
			WHERE root.oid <> ALL (triggers) AND t.sort = 'condition' AND t.capture = c.name AND t.trigger = ANY (triggers)
			UNION ALL
			-- Its rows can no longer be read, but its file stays until the commit, and tells if it never had any.
			SELECT jsonb_build_object('what', 'partition', 'object', format('%I.%I', n.nspname, r.relname))
			FROM dbqueue._row_triggers(c.source_table, c.trigger_name) t
			JOIN pg_class r ON r.oid = t.relation JOIN pg_namespace n ON n.oid = r.relnamespace
			WHERE root.oid <> ALL (triggers) AND c.operations && '{delete,truncate}' AND t.trigger = ANY (triggers)
				AND r.relkind = 'r' AND (r.reltablespace <> 0 OR (pg_stat_file(regexp_replace(
					pg_relation_filepath('pg_class'), '[0-9]+$', r.relfilenode::text), true)).size IS DISTINCT FROM 0)
		) p (facts)));
END
$$;

CREATE FUNCTION dbqueue._follow_drops(dropped jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	gone record;
BEGIN
	PERFORM dbqueue._note_lost_captures(dropped);
	FOR gone IN
		SELECT * FROM jsonb_to_recordset(dropped)
			d (what text, capture text, source_table oid, object text, options jsonb, schema_name text, table_name text)
		ORDER BY d.object COLLATE "C"
	LOOP
		IF gone.what = 'condition' AND dbqueue._has_lost_condition(gone.capture, gone.source_table) THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('cannot drop the condition of capture "%s", or anything that it uses', gone.capture),
				HINT = 'First change the condition with dbqueue.set_option(), or drop the capture.';
		ELSIF gone.what = 'partition' THEN
			PERFORM dbqueue._note_capture_gap(gone.capture, gone.source_table, 'dropped', gone.object);
		ELSIF gone.what = 'capture' THEN
			DELETE FROM dbqueue._capture_gap g WHERE g.capture = gone.capture AND g.source_table = gone.source_table;
			DELETE FROM dbqueue._backfill b WHERE b.capture = gone.capture AND b.source_table = gone.source_table;
			PERFORM dbqueue._align_triggers(gone.source_table);

			-- A trigger that was made by hand may have any name, even that of another table's capture.
			PERFORM dbqueue._record('capture ' || left(gone.capture, 64), 'drop',
				format('from table %I.%I', gone.schema_name, gone.table_name), coalesce(left(gone.options ->> 'queue', 64), ''));
		END IF;
	END LOOP;

	-- A capture whose queue has gone too is not missed.
	DELETE FROM dbqueue._lost_capture l WHERE to_regclass(format('dbq.%I', l.options ->> 'queue')) IS NULL;
END
$$;

CREATE FUNCTION dbqueue._follow_ddl() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_follow_ddl';

CREATE EVENT TRIGGER dbqueue_capture_ddl ON ddl_command_end
WHEN TAG IN ('ALTER INDEX', 'ALTER SCHEMA', 'ALTER TABLE', 'CREATE SCHEMA', 'CREATE TABLE', 'CREATE TRIGGER')
EXECUTE FUNCTION dbqueue._follow_ddl();
ALTER EVENT TRIGGER dbqueue_capture_ddl ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dbqueue_capture_ddl IS 'extends captures to new partitions, and notes the rows that they miss';

CREATE EVENT TRIGGER dbqueue_capture_drops ON sql_drop EXECUTE FUNCTION dbqueue._follow_ddl();
ALTER EVENT TRIGGER dbqueue_capture_drops ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dbqueue_capture_drops IS 'notes dropped captures and partitions, and guards conditions';
