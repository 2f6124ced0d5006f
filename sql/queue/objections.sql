-- What PostgreSQL would let someone do to a queue's table, but the engine cannot honour. It writes rows
-- without the executor, so it applies no default, checks no constraint and fires no trigger or rule.
--
-- These read the system catalogs alone and take no lock, so that one queue cannot stall dbqueue.health.

-- A queue's columns, and for those that the engine fills the type that they must have.
CREATE FUNCTION dbqueue._expected_columns(queue regclass)
RETURNS TABLE (name name, type oid, typmod integer, is_field boolean)
LANGUAGE sql STABLE ROWS 20
BEGIN ATOMIC
	SELECT h.name, h.type, -1, false FROM dbqueue._header_columns() h
	WHERE h.part <> 'body' OR dbqueue._queue_options(queue) ->> 'layout' <> 'visible'
	UNION ALL
	SELECT a.attname, a.atttypid, a.atttypmod, true
	FROM dbqueue._queue_options(queue) o (options)
	JOIN pg_catalog.pg_class t
		ON t.relname = (o.options -> 'message_types' ->> 0)::name AND t.relnamespace = to_regnamespace('dbq_type')
	JOIN pg_catalog.pg_attribute a ON a.attrelid = t.oid AND NOT a.attisdropped
	WHERE o.options ->> 'layout' = 'visible';
END;

-- In these three, `undo` is a statement that ends the problem, if there is one.
CREATE FUNCTION dbqueue._column_objections(queue regclass)
RETURNS TABLE (problem text, instead text, undo text)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
	SELECT format('column "%s" %s', coalesce(a.attname, e.name), o.problem), o.instead,
		   format('ALTER TABLE %s ' || o.undo, queue, coalesce(a.attname, e.name), o.type)
	FROM (SELECT a.attname, a.attnum, a.attrelid, a.atttypid, a.atttypmod, a.attnotnull, a.atthasdef, a.attidentity,
				 a.attgenerated, a.attstorage, a.attisdropped
		  FROM pg_catalog.pg_attribute a WHERE a.attrelid = queue AND a.attnum > 0 AND NOT a.attisdropped) a
	FULL JOIN dbqueue._expected_columns(queue) e ON e.name = a.attname
	CROSS JOIN LATERAL format_type(e.type, e.typmod) t (name)
	LEFT JOIN pg_catalog.pg_type y ON y.oid = a.atttypid
	CROSS JOIN LATERAL (
		SELECT 'of the message type is not in the table', 'Use dbqueue.add_message_column().',
			   'ADD COLUMN %I %s', t.name
		WHERE a.attname IS NULL AND e.is_field
		UNION ALL
		SELECT format('is %s in the table, but messages have %s', format_type(a.atttypid, a.atttypmod), t.name),
			   'Create a new message type and queue, and move to those.', 'ALTER COLUMN %I TYPE %s',
			   format_type(e.type, -1)
		-- Without a modifier, a column holds every value of its type unchanged.
		WHERE a.atttypid <> e.type OR a.atttypmod NOT IN (e.typmod, -1) AND e.name IS NOT NULL
		UNION ALL
		SELECT 'has a default, which new messages do not get',
			   'Put the value into the message or its headers.',
			   CASE WHEN a.attidentity <> '' THEN 'ALTER COLUMN %I DROP IDENTITY'
					WHEN a.attgenerated <> '' THEN 'DROP COLUMN %I' ELSE 'ALTER COLUMN %I DROP DEFAULT' END, NULL
		WHERE a.atthasdef OR a.attidentity <> ''
		UNION ALL
		SELECT 'is NOT NULL, but new messages may have no value for it, so a dump would not restore',
			   'Leave out NOT NULL.', 'ALTER COLUMN %I DROP NOT NULL', NULL
		WHERE a.attnotnull
			AND (e.name IS NULL OR e.name IN (SELECT h.name FROM dbqueue._header_columns() h WHERE NOT h.is_required))
		UNION ALL
		SELECT 'has a domain, whose default and constraints do not apply to new messages',
			   'Use the domain''s base type.', 'ALTER COLUMN %I TYPE %s', format_type(y.typbasetype, -1)
		WHERE y.typtype = 'd' AND e.name IS NULL
		UNION ALL
		SELECT 'has PLAIN storage, so a dump with a large value would not restore',
			   'Choose MAIN, EXTERNAL or EXTENDED.', 'ALTER COLUMN %I SET STORAGE EXTENDED', NULL
		WHERE a.attstorage = 'p' AND y.typstorage <> 'p'
	) o (problem, instead, undo, type);
END;

CREATE FUNCTION dbqueue._dependent_objections(queue regclass)
RETURNS TABLE (problem text, instead text, undo text)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
	SELECT format('constraint "%s" is not checked as messages come and go, so a dump might not restore', c.conname),
		   'Check in the application, or add it NOT VALID if it only documents the data.',
		   format('ALTER TABLE %s DROP CONSTRAINT %I', c.conrelid::regclass, c.conname)
	FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_constraint c ON c.oid = d.objid
	WHERE d.classid = 'pg_catalog.pg_constraint'::regclass AND d.refclassid = 'pg_catalog.pg_class'::regclass
		AND d.refobjid = queue AND c.contype IN ('c', 'f') AND c.convalidated AND c.conparentid = 0
	GROUP BY c.oid, c.conname, c.conrelid
	UNION ALL
	-- The bits stand for a row trigger, for INSERT and for UPDATE.
	SELECT format('trigger "%s" does not fire as messages come and go', t.tgname),
		   'To act on messages, use a handler or a transfer. To compact the table, use VACUUM FULL.',
		   format('DROP TRIGGER %I ON %s', t.tgname, queue)
	FROM pg_catalog.pg_trigger t
	WHERE t.tgrelid = queue AND NOT t.tgisinternal AND t.tgenabled <> 'D'
		AND (t.tgtype & (1 | 4 | 16) <> 0 OR t.tgoldtable IS NOT NULL)
		AND t.tgfoid NOT IN ('dbqueue._guard_queue'::regproc, 'dbqueue._watch_queue'::regproc,
							 'dbqueue._release_row'::regproc, 'dbqueue._history_trigger'::regproc)
	UNION ALL
	SELECT format('trigger "%s" would let rows be written unnoticed', t.tgname), 'Leave it enabled.',
		   format('ALTER TABLE %s ENABLE TRIGGER dbqueue_guard, ENABLE ALWAYS TRIGGER dbqueue_watch', queue)
	FROM pg_catalog.pg_trigger t
	WHERE t.tgrelid = queue AND t.tgname IN ('dbqueue_guard', 'dbqueue_watch') AND t.tgenabled = 'R'
	UNION ALL
	SELECT 'trigger "dbqueue_release" would let rows be deleted unnoticed', 'Leave it enabled.',
		   format('ALTER TABLE %s ENABLE ALWAYS TRIGGER dbqueue_release', queue)
	FROM pg_catalog.pg_trigger t WHERE t.tgrelid = queue AND t.tgname = 'dbqueue_release' AND t.tgenabled = 'R'
	UNION ALL
	-- The bits stand for AFTER DELETE FOR EACH ROW. The only condition allowed is OLD.msg_due IS NOT NULL.
	SELECT format('trigger "%s" is not the one that frees the key and the place of a deleted message', t.tgname),
		   'dbqueue makes that trigger for a queue with a key or a limit. Give your own another name and function.',
		   format('DROP TRIGGER %I ON %s', t.tgname, queue)
	FROM pg_catalog.pg_trigger t
	LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = t.tgrelid AND a.attname = 'msg_due'
	WHERE t.tgrelid = queue AND (t.tgname = 'dbqueue_release' OR t.tgfoid = 'dbqueue._release_row'::regproc)
		AND (t.tgfoid <> 'dbqueue._release_row'::regproc OR t.tgtype <> (1 | 8) OR t.tgdeferrable
			 OR t.tgqual::text !~ format('^[{]NULLTEST :arg [{]VAR :varno 1 :varattno %s [^}]*[}] :nulltesttype 1 ', a.attnum))
	UNION ALL
	SELECT format('rule "%s" does not apply as messages come and go', r.rulename),
		   'To act on messages, use a handler or a transfer.',
		   format('DROP RULE %I ON %s', r.rulename, queue)
	FROM pg_catalog.pg_rewrite r WHERE r.ev_class = queue AND NOT r.is_instead AND r.ev_enabled <> 'D'
	UNION ALL
	SELECT format('its messages can be rewritten through its parent, %s', i.inhparent::regclass),
		   'To read several queues together, use a view.',
		   CASE WHEN c.relispartition THEN format('ALTER TABLE %s DETACH PARTITION %s', i.inhparent::regclass, queue)
				ELSE format('ALTER TABLE %s NO INHERIT %s', queue, i.inhparent::regclass) END
	FROM pg_catalog.pg_inherits i JOIN pg_catalog.pg_class c ON c.oid = i.inhrelid WHERE i.inhrelid = queue
	UNION ALL
	-- Unless the replica identity is FULL, a removal carries only msg_no, which is column 1.
	SELECT format('the subscribers of publication "%s" are not told when a message leaves', p.pubname),
		   'Publish all its rows and the column msg_no, or first set REPLICA IDENTITY FULL.',
		   format('ALTER PUBLICATION %I DROP TABLE %s', p.pubname, queue)
	FROM pg_catalog.pg_publication_rel r
	JOIN pg_catalog.pg_publication p ON p.oid = r.prpubid AND p.pubdelete
	JOIN pg_catalog.pg_class c ON c.oid = r.prrelid
	WHERE r.prrelid = queue
		AND (c.relreplident = 'd' AND r.prqual::text ~ ':varattno (?!1 )' OR 1 <> ALL (r.prattrs::smallint[]));
END;

CREATE FUNCTION dbqueue._table_objections(queue regclass)
RETURNS TABLE (problem text, instead text, undo text)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
	SELECT o.problem, o.instead, format('ALTER TABLE %s %s', queue, o.undo)
	FROM pg_catalog.pg_class c, LATERAL (
		SELECT 'its table is not logged, so a crash would empty it',
			   'To commit without waiting for the disk, set synchronous_commit to off.', 'SET LOGGED'
		WHERE c.relpersistence <> 'p'
		UNION ALL
		SELECT 'its table does not use the access method "heap"', 'Leave it as it is.', 'SET ACCESS METHOD heap'
		WHERE c.relam <> (SELECT m.oid FROM pg_catalog.pg_am m WHERE m.amname = 'heap')
		UNION ALL
		SELECT 'its table is outside schema "dbq", so its services would be forgotten',
			   'To keep its messages, copy them with CREATE TABLE AS.', 'SET SCHEMA dbq'
		WHERE c.relnamespace <> to_regnamespace('dbq')
		UNION ALL
		SELECT format('its columns can be changed through type %s', c.reloftype::regtype), 'Leave it untyped.', 'NOT OF'
		WHERE c.reloftype <> 0
		UNION ALL
		SELECT 'it has no replica identity, so subscribers would not be told when a message leaves',
			   'Choose DEFAULT or FULL.', 'REPLICA IDENTITY DEFAULT'
		WHERE c.relreplident = 'n' OR c.relreplident = 'i'
			AND NOT EXISTS (SELECT FROM pg_catalog.pg_index i WHERE i.indrelid = queue AND i.indisreplident)
	) o (problem, instead, undo)
	WHERE c.oid = queue
	UNION ALL
	SELECT format('it needs its message type "%s" in schema "dbq_type"', t.name),
		   'Keep the type there under that name, or create it again with dbqueue.create_message_type().', NULL
	FROM jsonb_array_elements_text(dbqueue._queue_options(queue) -> 'message_types') t (name)
	WHERE t.name <> 'json' AND NOT EXISTS (
		SELECT FROM pg_catalog.pg_class c
		WHERE c.relname = t.name::name AND c.relnamespace = to_regnamespace('dbq_type') AND c.relkind = 'c')
	UNION ALL
	-- A visible queue's fields cannot change at all, and the type "json" has every field.
	SELECT format('its key is %s, but none of its message types has that field', o.options ->> 'key'),
		   'First give the queue another key, or none, with dbqueue.set_option().', NULL
	FROM dbqueue._queue_options(queue) o (options)
	WHERE starts_with(o.options ->> 'key', 'body.') AND o.options ->> 'layout' = 'packaged' AND NOT EXISTS (
		SELECT FROM jsonb_array_elements_text(o.options -> 'message_types') t (name)
		LEFT JOIN pg_catalog.pg_class c ON c.relname = t.name::name AND c.relnamespace = to_regnamespace('dbq_type')
		WHERE c.oid IS NULL OR EXISTS (
			SELECT FROM pg_catalog.pg_attribute a
			WHERE a.attrelid = c.oid AND a.attname = split_part(o.options ->> 'key', '.', 2)::name))
	UNION ALL
	-- With no `instead`, this refuses no command, since that extension may mean its queue to start empty.
	SELECT format('it belongs to extension "%s", so dumps leave out its messages', e.extname), NULL,
		   format('ALTER EXTENSION %I DROP TABLE %s', e.extname, queue)
	FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_extension e ON e.oid = d.refobjid
	WHERE d.classid = 'pg_catalog.pg_class'::regclass AND d.objid = queue AND d.deptype = 'e'
		AND queue::oid <> ALL (coalesce(e.extconfig, '{}'));
END;

CREATE FUNCTION dbqueue._history_objections(queue regclass, history regclass)
RETURNS TABLE (problem text, instead text, undo text)
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN QUERY
	SELECT 'the columns of its history table are not those that dbqueue writes',
		   'Leave them as they are. To start the history afresh, set the option to NULL and then again.', NULL
	WHERE ARRAY(SELECT (a.attname, a.atttypid, a.atttypmod, a.attnotnull, a.attgenerated = '', a.attstorage = 'p')::text
				FROM pg_attribute a WHERE a.attrelid = history AND a.attnum > 0 ORDER BY a.attnum)
	   <> ARRAY(SELECT (c.name, c.type, -1, c.name = 'finished_at', true, y.typstorage = 'p')::text
				FROM dbqueue._history_columns() c JOIN pg_type y ON y.oid = c.type ORDER BY c.place)
	UNION ALL
	SELECT format('trigger "%s" does not fire as its history is written', t.tgname),
		   'To act on finished messages, read dbqueue.history(). To compact the table, use VACUUM FULL.',
		   format('DROP TRIGGER %I ON %s', t.tgname, history)
	FROM pg_trigger t
	WHERE t.tgrelid = history AND NOT t.tgisinternal AND t.tgenabled <> 'D'
	UNION ALL
	SELECT format('constraint "%s" is not checked as its history is written, so a dump might not restore', c.conname),
		   'Add it NOT VALID if it only documents the data.',
		   format('ALTER TABLE %s DROP CONSTRAINT %I', c.conrelid::regclass, c.conname)
	FROM pg_constraint c
	WHERE history IN (c.conrelid, c.confrelid) AND c.contype IN ('c', 'f') AND c.convalidated AND c.conparentid = 0
	UNION ALL
	SELECT o.problem, o.instead, format('ALTER TABLE %s %s', history, o.undo)
	FROM pg_class h, pg_class q, LATERAL (
		SELECT 'its history table is not logged, so a crash would empty it', 'Leave it logged.', 'SET LOGGED'
		WHERE h.relpersistence <> 'p'
		UNION ALL
		SELECT 'its history table does not use the access method "heap"', 'Leave it as it is.', 'SET ACCESS METHOD heap'
		WHERE h.relam <> (SELECT m.oid FROM pg_am m WHERE m.amname = 'heap')
		UNION ALL
		SELECT format('its history table belongs to %s, who can read it', h.relowner::regrole), NULL,
			   format('OWNER TO %s', q.relowner::regrole)
		WHERE h.relowner <> q.relowner
	) o (problem, instead, undo)
	WHERE h.oid = history AND q.oid = queue;
END
$$;

CREATE FUNCTION dbqueue._objections(queue regclass)
RETURNS TABLE (problem text, instead text, undo text)
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
	RETURN QUERY
	SELECT * FROM dbqueue._table_objections(queue)
	UNION ALL
	-- Without its options or its message type, nobody can say what the columns should be.
	SELECT * FROM dbqueue._column_objections(queue)
	WHERE EXISTS (SELECT FROM dbqueue._expected_columns(queue) e WHERE e.is_field OR e.name = 'body')
	UNION ALL
	SELECT * FROM dbqueue._dependent_objections(queue)
	UNION ALL
	SELECT o.* FROM dbqueue._history_of(queue) h (history), dbqueue._history_objections(queue, h.history) o
	WHERE h.history IS NOT NULL;
END
$$;

-- Those that came before the event trigger, or with a restore.
CREATE FUNCTION dbqueue._ddl_health() RETURNS SETOF dbqueue._finding
LANGUAGE sql
BEGIN ATOMIC
	SELECT c.relname::text COLLATE "default", 'warning', o.problem, coalesce('Run ' || o.undo || '.', o.instead)
	FROM pg_catalog.pg_trigger t JOIN pg_catalog.pg_class c ON c.oid = t.tgrelid,
		 dbqueue._objections(t.tgrelid) o
	WHERE t.tgname = 'dbqueue_guard' AND t.tgfoid = 'dbqueue._guard_queue'::regproc AND c.relpersistence <> 't'
	UNION ALL
	SELECT 'dbqueue', 'warning', format('event trigger "%s" is disabled, so harmful changes are not refused', e.evtname),
		   format('Run ALTER EVENT TRIGGER %I ENABLE ALWAYS.', e.evtname)
	FROM pg_catalog.pg_event_trigger e
	WHERE e.evtname IN ('dbqueue_capture_ddl', 'dbqueue_capture_drops', 'dbqueue_capture_maker', 'dbqueue_ddl_guard',
						'dbqueue_drop_guard')
		AND e.evtenabled NOT IN ('O', 'A');
END;
