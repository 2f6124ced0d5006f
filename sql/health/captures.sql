-- Health rows for captures. A remedy is one statement, and what else there is to say follows it as a comment.
-- Nothing here reads a capture's condition, which would wait for a locked table.

-- Why a write to the table would fail.
CREATE FUNCTION dbqueue._failing_writes(capture text, source_table regclass, owner regrole, queue_name text,
										figures dbqueue._figures)
RETURNS TABLE (problem text, remedy text)
LANGUAGE plpgsql ROWS 1 SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
	queue record;
	capacity bigint;
	stored bigint;
BEGIN
	RETURN QUERY
	SELECT 'it has lost its condition',
		   format('SELECT dbqueue.set_option(''capture'', %L, ''condition'', NULL); -- or give the condition in place of NULL, '
				  'which sends all rows', capture)
	WHERE dbqueue._has_lost_condition(capture, source_table)
	UNION ALL
	SELECT format('%s may not call %s, which its condition uses', owner, p.oid::regprocedure),
		   format('GRANT EXECUTE ON FUNCTION %s TO %s', p.oid::regprocedure, owner)
	FROM dbqueue._triggers_on(source_table) t
	JOIN pg_depend d ON d.classid = 'pg_trigger'::regclass AND d.objid = t.trigger
	LEFT JOIN pg_operator o ON (o.tableoid, o.oid) = (d.refclassid, d.refobjid)
	JOIN pg_proc p ON p.oid = CASE d.refclassid WHEN 'pg_proc'::regclass THEN d.refobjid ELSE o.oprcode::oid END
	WHERE t.sort = 'condition' AND t.capture = _failing_writes.capture AND p.prorettype <> 'trigger'::regtype
		AND NOT has_function_privilege(owner::oid, p.oid, 'EXECUTE');

	SELECT c.oid::regclass AS relation, dbqueue._queue_options(c.oid) AS options,
		   c.relrowsecurity AND NOT r.rolsuper AND NOT r.rolbypassrls
			   AND (c.relforcerowsecurity OR NOT pg_has_role(r.oid, c.relowner, 'USAGE')) AS has_policies
	INTO queue FROM pg_class c, pg_roles r
	WHERE c.relnamespace = 'dbq'::regnamespace AND c.relname = queue_name::name AND c.relkind = 'r' AND r.oid = owner;
	IF NOT FOUND THEN
		RETURN QUERY SELECT format('queue "%s" does not exist', queue_name), format(
			'SELECT dbqueue.create_queue(%L); -- or, if it was renamed, put the new name in the capture''s option queue', queue_name);
		RETURN;
	END IF;

	capacity := (queue.options ->> 'capacity')::bigint;
	stored := figures.ready + figures.delayed + figures.leased + figures.lapsed;
	RETURN QUERY
	SELECT format('%s may not enqueue to "%s"', owner, queue_name), format('GRANT INSERT ON %s TO %s', queue.relation, owner)
	WHERE NOT has_table_privilege(owner::oid, queue.relation::oid, 'INSERT')
	UNION ALL
	SELECT format('queue "%s" has row-level security that applies to %s', queue_name, owner),
		   format('ALTER TABLE %s DISABLE ROW LEVEL SECURITY', queue.relation)
	WHERE queue.has_policies
	UNION ALL
	SELECT format('queue "%s" does not take the message type json', queue_name),
		   CASE queue.options ->> 'layout'
		   WHEN 'visible' THEN format(
			   'SELECT dbqueue.create_queue(%1$L), dbqueue.set_option(''capture'', %2$L, ''queue'', %1$L)',
			   left(queue_name, 43) || '_json', capture)
		   ELSE format('SELECT dbqueue.set_option(''queue'', %L, ''message_types'', %L)', queue_name,
					   dbqueue._texts(queue.options -> 'message_types') || 'json'::text) END
	WHERE NOT queue.options -> 'message_types' ? 'json'
	UNION ALL
	SELECT format('queue "%s" is full', queue_name), format(
		'SELECT dbqueue.set_option(''queue'', %L, ''capacity'', %s); -- or have its messages consumed', queue_name, stored * 2)
	WHERE stored >= capacity * CASE WHEN figures.estimated THEN 0.98 ELSE 1 END
	UNION ALL
	SELECT format('queue "%s" is not usable', queue_name),
		   format('SELECT remedy FROM dbqueue.health WHERE entity = %L; -- and follow that', queue_name)
	WHERE figures.defect IS NOT NULL OR queue.options IS NULL;
END
$$;

-- Who writes to the table with session_replication_role = replica, and so fires only triggers that are enabled
-- ALWAYS. A replica that also gets the queue's rows must not capture them again.
CREATE FUNCTION dbqueue._replica_writer(relation regclass, source_table regclass, queue text) RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT min(w.writer COLLATE "C") FROM (
		SELECT format('subscription "%s"', s.subname)
		FROM pg_catalog.pg_subscription_rel r JOIN pg_catalog.pg_subscription s ON s.oid = r.srsubid
		WHERE (r.srrelid = relation OR r.srrelid IN (SELECT pg_catalog.pg_partition_ancestors(relation)))
			AND NOT EXISTS (SELECT FROM pg_catalog.pg_subscription_rel fed JOIN pg_catalog.pg_class q ON q.oid = fed.srrelid
							WHERE q.relnamespace = to_regnamespace('dbq') AND q.relname = queue)
		UNION ALL
		SELECT CASE d.setrole WHEN 0 THEN 'every session' ELSE 'role ' || d.setrole::regrole::text END
			|| ', whose session_replication_role is replica'
		FROM pg_catalog.pg_db_role_setting d, unnest(d.setconfig) setting
		WHERE d.setdatabase IN (0, dbqueue._this_database()) AND lower(setting) = 'session_replication_role=replica'
			AND CASE d.setrole WHEN 0 THEN true
				ELSE EXISTS (SELECT FROM unnest(ARRAY[source_table, relation]::oid[]) t
							 WHERE has_any_column_privilege(d.setrole, t, 'INSERT, UPDATE')
								 OR has_table_privilege(d.setrole, t, 'DELETE, TRUNCATE')) END
	) w (writer);
END;

-- Why its triggers do not fire for some changes.
CREATE FUNCTION dbqueue._silent_triggers(capture text, source_table regclass, trigger_name name, queue text,
										 server_is_replica boolean)
RETURNS TABLE (problem text, remedy text)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
	WITH row_trigger AS MATERIALIZED (
		SELECT * FROM dbqueue._row_triggers(source_table, trigger_name)
	), root AS MATERIALIZED (
		SELECT t.tgenabled AS firing, t.tgtype, t.tgattr, t.tgqual, dbqueue._capture_options(t.tgargs) AS options
		FROM pg_catalog.pg_trigger t WHERE t.tgrelid = source_table AND t.tgname = trigger_name
	)
	SELECT CASE t.firing WHEN 'D' THEN 'its trigger is disabled' ELSE 'its trigger fires only for replication' END
			   || CASE WHEN t.relation = source_table THEN '' ELSE ' on partition ' || t.relation::text END,
		   format('ALTER TABLE %s ENABLE %sTRIGGER %I', t.relation,
				  CASE WHEN t.firing = 'R' OR root.firing = 'A' THEN 'ALWAYS ' END, trigger_name)
	FROM row_trigger t, root
	WHERE t.firing IN ('D', 'R') AND (t.relation = source_table OR root.firing IN ('O', 'A'))

	UNION ALL
	SELECT format('it misses the changes to %s that are made by %s', source_table, min(w.writer COLLATE "C")),
		   format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', source_table, trigger_name)
	FROM row_trigger t,
		 coalesce(dbqueue._replica_writer(t.relation, source_table, queue),
				  CASE WHEN server_is_replica THEN 'every session, whose session_replication_role is replica' END) w (writer)
	WHERE t.firing = 'O' HAVING count(w.writer) > 0

	UNION ALL
	SELECT 'its trigger has been replaced by one that does not fire for every row', format('SELECT dbqueue._mend_capture(%L)', capture)
	FROM root
	WHERE root.tgtype & 3 <> 1 OR cardinality(root.tgattr::smallint[]) > 0
		OR root.tgqual IS NOT NULL AND NOT root.options ? 'no_rows'

	UNION ALL
	SELECT format('it would miss a TRUNCATE of %s, whose trigger for that is missing or disabled',
				  min(t.relation::text COLLATE "C")),
		   format('SELECT dbqueue._mend_capture(%L)', capture)
	FROM root, row_trigger t JOIN pg_catalog.pg_class r ON r.oid = t.relation AND r.relkind <> 'f'
	WHERE root.options @> '{"truncate": true}' AND NOT EXISTS (
		SELECT FROM dbqueue._triggers_on(t.relation) own
		WHERE own.sort = 'truncate' AND own.capture = _silent_triggers.capture
			AND (own.firing = 'A' OR own.firing = 'O' AND t.firing <> 'A'))
	HAVING count(*) > 0;
END;

-- The parts of the table whose rows can change without firing a trigger.
CREATE FUNCTION dbqueue._unseen_parts(capture text, source_table regclass, operations text[])
RETURNS TABLE (problem text, remedy text)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
	SELECT p.problem, p.remedy
	FROM (SELECT source_table UNION ALL SELECT dbqueue._descendants(source_table)) part (relation)
	JOIN pg_catalog.pg_class r ON r.oid = part.relation
	LEFT JOIN LATERAL (SELECT * FROM pg_catalog.pg_inherits i
					   WHERE i.inhrelid = r.oid AND r.oid <> source_table ORDER BY i.inhseqno LIMIT 1) i ON true
	CROSS JOIN LATERAL (
		SELECT format('%s inherits from %s, and its changes are not captured', part.relation, source_table),
			   CASE r.relkind WHEN 'f' THEN format('ALTER TABLE %s NO INHERIT %s', part.relation, i.inhparent::regclass)
			   ELSE format('SELECT dbqueue._copy_capture(%L, %L); -- gives it a capture of its own', capture, part.relation) END
		WHERE r.oid <> source_table AND NOT r.relispartition AND r.relpersistence <> 't'
			AND NOT EXISTS (SELECT FROM dbqueue._triggers_on(r.oid) own WHERE own.sort = 'row')
		UNION ALL
		SELECT format('partition %s is a foreign table, so changes that are made at its server are not captured', part.relation),
			   format('ALTER TABLE %s DETACH PARTITION %s; -- and capture it at its server', i.inhparent::regclass, part.relation)
		WHERE r.relkind = 'f' AND r.relispartition
		UNION ALL
		SELECT format('partition %s is half detached, so its rows have left %s with no message', part.relation, source_table),
			   format('ALTER TABLE %s DETACH PARTITION %s FINALIZE', i.inhparent::regclass, part.relation)
		WHERE i.inhdetachpending AND operations && '{delete,truncate}'
		UNION ALL
		SELECT format('%s is unlogged, so a crash would empty it with no message', part.relation),
			   format('ALTER TABLE %s SET LOGGED', part.relation)
		WHERE r.relkind = 'r' AND r.relpersistence = 'u' AND (r.relispartition OR r.oid = source_table)
			AND operations && '{delete,truncate}'
	) p (problem, remedy);
END;

-- One remedy mends both lists, since a change of either checks the other.
CREATE FUNCTION dbqueue._missing_columns(capture text, source_table regclass, columns text[], key_columns text[])
RETURNS TABLE (problem text, remedy text)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
	WITH listed AS (
		SELECT l.*, EXISTS (SELECT FROM pg_catalog.pg_attribute a
							WHERE a.attrelid = source_table AND a.attname = l.name) AS is_there
		FROM (SELECT 'columns', * FROM unnest(columns) WITH ORDINALITY
			  UNION ALL
			  SELECT 'key_columns', * FROM unnest(key_columns) WITH ORDINALITY) l (option, name, place)
	), mended (options) AS (
		SELECT jsonb_object_agg(o.option, o.names)
		FROM (SELECT l.option, array_agg(l.name ORDER BY l.place) FILTER (WHERE l.is_there)
			  FROM listed l GROUP BY l.option HAVING NOT bool_and(l.is_there)) o (option, names)
	)
	SELECT format(CASE l.option WHEN 'columns' THEN '%s no longer has column "%s"'
				  ELSE '%s no longer has key column "%s", so different rows may share a key' END, source_table, l.name),
		   -- With no list of columns, it would send those that were meant to be left out.
		   CASE WHEN m.options -> 'columns' = 'null'
		   THEN format('SELECT dbqueue.drop_capture(%L); -- or name other columns in its option columns', capture)
		   ELSE format('SELECT dbqueue.define(''capture'', %L, %L); -- if a column was renamed, add its new name',
					   capture, m.options) END
	FROM listed l, mended m WHERE NOT l.is_there;
END;

CREATE VIEW dbqueue._capture_problems AS
WITH queue AS MATERIALIZED (
	SELECT q.name, dbqueue._census(q.queue) AS figures FROM dbqueue._queue_tables() q
	WHERE q.name IN (SELECT c.queue FROM dbqueue.captures c)
), server AS MATERIALIZED (
	SELECT bool_or(s.name = 'session_replication_role' AND s.setting = 'replica'
				   AND s.source IN ('configuration file', 'command line')) AS is_replica,
		   count(*) FILTER (WHERE (s.name, s.reset_val) IN (('search_path', ''), ('check_function_bodies', 'off'))) = 2
			   AS looks_like_restore
	FROM pg_catalog.pg_settings s
)
SELECT 'capture ' || c.name AS entity, p.severity, p.problem, p.remedy
FROM dbqueue.captures c LEFT JOIN queue q ON q.name = c.queue
CROSS JOIN LATERAL (
	SELECT 'error', format('%s, so writes to %s fail', f.problem, c.source_table), f.remedy
	FROM dbqueue._failing_writes(c.name, c.source_table, c.owner, c.queue, q.figures) f
	UNION ALL
	SELECT 'warning', * FROM dbqueue._silent_triggers(c.name, c.source_table, c.trigger_name, c.queue,
													  (SELECT s.is_replica FROM server s))
	UNION ALL
	SELECT 'error', format('sessions start with the settings of a restore, so inserts by %s are not captured', c.owner),
		   format('ALTER DATABASE %I SET check_function_bodies = on; -- and have them connect again', current_database())
	FROM server s WHERE s.looks_like_restore AND 'insert' = ANY (c.operations)
	UNION ALL
	SELECT 'warning', * FROM dbqueue._unseen_parts(c.name, c.source_table, c.operations)
	UNION ALL
	SELECT 'warning', * FROM dbqueue._missing_columns(c.name, c.source_table, c.columns, c.key_columns)
	UNION ALL
	SELECT 'warning',
		   format(CASE g.cause
				  WHEN 'attached' THEN 'partition %s was attached to %s with rows that have not been sent'
				  WHEN 'rewritten' THEN 'column "%s" of %s was rewritten, and its new values have not been sent'
				  WHEN 'condition' THEN 'its condition has changed, and the rows of %2$s that the earlier one left out have not been sent'
				  WHEN 'detached' THEN 'partition %s was detached, so its rows have left %s with no message'
				  ELSE 'partition %s was dropped, so any rows that it had have left %s with no message' END, g.object, c.source_table)
			   || CASE WHEN g.earlier > 0 AND g.cause <> 'condition' THEN format(' (and %s more before it)', g.earlier) ELSE '' END,
		   CASE WHEN g.cause IN ('attached', 'rewritten', 'condition') AND EXISTS (
			   SELECT FROM pg_catalog.pg_index x WHERE x.indrelid = c.source_table AND x.indisprimary)
		   THEN format('CALL dbqueue.backfill(%1$L); -- or, if they are not needed, run SELECT dbqueue.resume_capture(%1$L)', c.name)
		   ELSE format('SELECT dbqueue.resume_capture(%L); -- once any copies of the table have been put right', c.name) END
	FROM dbqueue._capture_gap g WHERE g.capture = c.name AND g.source_table = c.source_table
) p (severity, problem, remedy)

UNION ALL
SELECT 'capture ' || b.capture, 'warning',
	   format('its backfill was interrupted, so some rows of %s may not have been sent', b.source_table),
	   format('CALL dbqueue.backfill(%1$L); -- or, if they are not needed, run SELECT dbqueue.resume_capture(%1$L)', b.capture)
FROM dbqueue.backfills b WHERE b.state = 'interrupted'

UNION ALL
SELECT 'capture ' || b.capture, 'warning',
	   format('its backfill has waited for %s for %s', b.waiting_for, dbqueue._rounded_age(b.updated_at)),
	   CASE b.waiting_for
	   WHEN 'a lock' THEN format(
		   'SELECT pg_terminate_backend(unnest(pg_blocking_pids(%s))); -- if that transaction cannot be left to end', b.pid)
	   ELSE format('SELECT dbqueue.set_option(''queue'', %L, ''capacity'', NULL); -- or have its messages consumed', c.queue) END
FROM dbqueue.backfills b JOIN dbqueue.captures c ON (c.name, c.source_table) = (b.capture, b.source_table)
WHERE b.state = 'waiting'
	AND b.updated_at <= clock_timestamp() - current_setting('dbqueue.health_max_age', true)::interval

UNION ALL
SELECT 'capture ' || u.capture, 'error',
	   format(CASE WHEN u.has_moved THEN 'it has followed its table to a new name, and the table that is now %s is not captured'
			  ELSE 'its trigger or its table was dropped or replaced, so %s is not captured' END, u.source_table),
	   CASE WHEN u.has_moved
	   THEN format('SELECT dbqueue._move_capture(%1$L, %2$L); -- or, if it is to stay, run SELECT dbqueue.resume_capture(%1$L)',
				   u.capture, u.source_table)
	   ELSE format('SELECT dbqueue.define(''capture'', %1$L, %2$L); -- or, if it is not needed, run SELECT dbqueue.drop_capture(%1$L)',
				   u.capture, u.options || jsonb_build_object('source_table', u.source_table)) END
FROM dbqueue._uncaptured_tables u

UNION ALL
SELECT 'capture ' || t.tgname::text COLLATE "default", 'error',
	   format('this trigger was made by hand and is no capture, so writes to %s fail', t.tgrelid::regclass),
	   format('DROP TRIGGER %I ON %s', t.tgname, t.tgrelid::regclass)
FROM (SELECT tgrelid, tgname, tgargs FROM pg_catalog.pg_trigger
	  WHERE tgfoid = 'dbqueue._capture'::regproc AND tgparentid = 0 AND tgenabled <> 'D' OFFSET 0) t
JOIN pg_catalog.pg_class r ON r.oid = t.tgrelid AND r.relpersistence <> 't'
WHERE dbqueue._capture_options(t.tgargs) ->> 'name' IS NULL;
