-- The table in which a queue keeps its history. src/queue/history/history_table.c checks what is made here.
--
-- The queue names that table in the FROM of a constraint trigger, dbqueue_history, which never fires. That link
-- follows a rename of either table, survives a dump, and can only be made by someone with rights to both.

CREATE FUNCTION dbqueue._history_trigger() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_history_trigger';

-- As the catalog is now, whatever the caller's snapshot. NULL if there is none.
CREATE FUNCTION dbqueue._linked_history(queue regclass) RETURNS regclass
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_linked_history';

-- As the caller's snapshot has it, for the DDL guard.
CREATE FUNCTION dbqueue._history_of(queue regclass) RETURNS regclass
LANGUAGE sql STABLE
RETURN (SELECT nullif(t.tgconstrrelid, 0::oid) FROM pg_catalog.pg_trigger t
		WHERE t.tgrelid = queue AND t.tgname = 'dbqueue_history');

CREATE FUNCTION dbqueue._history_columns() RETURNS TABLE (place integer, name name, type oid)
LANGUAGE sql STABLE ROWS 17
BEGIN ATOMIC
	SELECT h.place, h.name, h.type FROM dbqueue._header_columns() h WHERE h.part <> 'lease'
	UNION ALL
	VALUES (101, 'outcome'::name, 'text'::regtype::oid), (102, 'finished_at', 'timestamptz'::regtype),
		   (103, 'last_error', 'text'::regtype), (104, 'result', 'jsonb'::regtype);
END;

CREATE FUNCTION dbqueue._history_indexes(history regclass, OUT has_by_time boolean, OUT has_by_id boolean)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_history_indexes';

-- Only its owner may read the table itself, since grants on it would not follow those on the queue.
CREATE FUNCTION dbqueue._create_history_table(queue regclass) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	name text := dbqueue._index_name(queue, '$history');
	history regclass;
BEGIN
	EXECUTE format('CREATE TABLE dbq.%I (%s) USING heap WITH (%s)', name,
				   (SELECT string_agg(format('%I %s %s', c.name, c.type::regtype,
											 CASE c.name WHEN 'finished_at' THEN 'NOT NULL' END), ', ' ORDER BY c.place)
					FROM dbqueue._history_columns() c),
				   dbqueue._storage_settings());
	history := format('dbq.%I', name)::regclass;
	PERFORM dbqueue._revoke_default_grants(history);
	EXECUTE format('COMMENT ON TABLE %s IS %L', history, 'history of a queue; read it with dbqueue.history()');
	EXECUTE format('ALTER TABLE %s OWNER TO %s', history,
				   (SELECT t.owner FROM dbqueue._queue_tables() t WHERE t.queue = _create_history_table.queue));
	RETURN history;
END
$$;

-- Makes whichever of the table, the link and the two indexes is missing. dbqueue.health suggests it too.
CREATE FUNCTION dbqueue._equip_for_history(queue regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	history regclass := dbqueue._linked_history(queue);
	found_indexes record;
BEGIN
	IF history IS NULL THEN
		history := dbqueue._create_history_table(queue);
		EXECUTE format('CREATE CONSTRAINT TRIGGER dbqueue_history AFTER INSERT ON %s FROM %s '
					   'FOR EACH ROW WHEN (false) EXECUTE FUNCTION dbqueue._history_trigger()', queue, history);
	END IF;

	SELECT * INTO found_indexes FROM dbqueue._history_indexes(history);
	IF NOT found_indexes.has_by_time THEN
		EXECUTE format('ALTER TABLE %s ADD CONSTRAINT %I PRIMARY KEY (finished_at)', history,
					   dbqueue._index_name(queue, '$finished'));
	END IF;
	IF NOT found_indexes.has_by_id THEN
		EXECUTE format('CREATE INDEX %I ON %s (msg_id, finished_at) WITH (deduplicate_items = off)',
					   dbqueue._index_name(queue, '$tracked'), history);
	END IF;
END
$$;

-- Dropping the table drops the link too.
CREATE FUNCTION dbqueue._drop_history(queue regclass, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
	history regclass := dbqueue._linked_history(queue);
BEGIN
	IF history IS NOT NULL THEN
		EXECUTE format('DROP TABLE %s %s', history, CASE WHEN force THEN 'CASCADE' END);
	END IF;
END
$$;

-- For the event trigger: the history tables of the queues that the command has given to another owner.
CREATE FUNCTION dbqueue._histories_left_behind() RETURNS TABLE (history oid, owner oid)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
	SELECT DISTINCT h.oid, q.relowner
	FROM pg_event_trigger_ddl_commands() d
	JOIN pg_catalog.pg_class q ON d.classid = 'pg_catalog.pg_class'::regclass AND q.oid = d.objid
	JOIN pg_catalog.pg_class h ON h.oid = dbqueue._history_of(q.oid)
	WHERE h.relowner <> q.relowner;
END;
