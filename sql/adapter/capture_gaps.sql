-- What captures have missed, where the catalogs no longer show it. capture_ddl.sql writes these rows, and
-- dbqueue.health reads them.

-- Rows that a command has added, changed or removed without firing a trigger, or that an earlier condition left out.
CREATE TABLE dbqueue._capture_gap (
	capture text,
	source_table regclass,
	cause text CHECK (cause IN ('attached', 'rewritten', 'condition', 'detached', 'dropped')),
	object text NOT NULL,                       -- the latest partition or column
	earlier bigint NOT NULL DEFAULT 0,          -- how many there were before it
	is_covered boolean NOT NULL DEFAULT false,  -- a backfill has begun since
	PRIMARY KEY (capture, source_table, cause)
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._capture_gap', '');

-- A name of a table that a capture has left: its trigger was dropped or replaced, or the table dropped or renamed.
-- That matters only while some table has the name, as when a migration has put a new one in the old one's place.
CREATE TABLE dbqueue._lost_capture (
	capture text,
	schema_name name,
	table_name name,
	options jsonb NOT NULL,
	PRIMARY KEY (capture, schema_name, table_name)
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._lost_capture', '');

-- A logical replica runs its own DDL, and so writes its own rows.
CREATE TRIGGER ignore_replicated BEFORE INSERT OR UPDATE OR DELETE ON dbqueue._capture_gap
FOR EACH ROW EXECUTE FUNCTION dbqueue._ignore_replicated_row();
ALTER TABLE dbqueue._capture_gap ENABLE REPLICA TRIGGER ignore_replicated;
CREATE TRIGGER ignore_replicated BEFORE INSERT OR UPDATE OR DELETE ON dbqueue._lost_capture
FOR EACH ROW EXECUTE FUNCTION dbqueue._ignore_replicated_row();
ALTER TABLE dbqueue._lost_capture ENABLE REPLICA TRIGGER ignore_replicated;

-- Those that matter now. has_moved: the capture still exists, on the renamed table.
CREATE VIEW dbqueue._uncaptured_tables AS
SELECT l.capture, t.oid::regclass AS source_table, l.options,
	   EXISTS (SELECT FROM dbqueue.captures c WHERE c.name = l.capture) AS has_moved
FROM dbqueue._lost_capture l
JOIN pg_catalog.pg_namespace n ON n.nspname = l.schema_name
JOIN pg_catalog.pg_class t ON t.relnamespace = n.oid AND t.relname = l.table_name AND t.relkind IN ('r', 'p')
WHERE NOT EXISTS (SELECT FROM dbqueue._triggers_on(t.oid) r
				  WHERE r.sort = 'row' AND (r.capture = l.capture OR r.options -> 'queue' = l.options -> 'queue'));

-- The table of a capture that no longer exists, if dbqueue.health misses it there and the caller owns it.
CREATE FUNCTION dbqueue._lost_from(capture text) RETURNS regclass
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT u.source_table FROM dbqueue._uncaptured_tables u JOIN pg_catalog.pg_class t ON t.oid = u.source_table
	WHERE u.capture = _lost_from.capture AND NOT u.has_moved AND pg_has_role(t.relowner, 'USAGE')
	ORDER BY u.source_table LIMIT 1;
END;

CREATE FUNCTION dbqueue._note_capture_gap(capture text, source_table regclass, cause text, object text) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO dbqueue._capture_gap AS g (capture, source_table, cause, object)
	VALUES (capture, source_table, cause, object)
	ON CONFLICT (capture, source_table, cause)
	DO UPDATE SET object = excluded.object, earlier = g.earlier + 1, is_covered = false;
END;

CREATE FUNCTION dbqueue._has_rows(relation regclass) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_has_rows';

CREATE FUNCTION dbqueue._do_note_new_condition(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._require_table_owner(caller, request ->> 'name', (request ->> 'table')::oid);
	IF dbqueue._has_rows((request ->> 'table')::oid) THEN
		PERFORM dbqueue._note_capture_gap(c.name, c.source_table, 'condition', '') FROM dbqueue.captures c
		WHERE c.name = request ->> 'name' AND c.source_table = (request ->> 'table')::oid;
	END IF;
	RETURN NULL;
END
$$;

-- Takes an array of objects that have the table's columns, and passes over the captures that are still in place.
CREATE FUNCTION dbqueue._note_lost_captures(lost jsonb) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO dbqueue._lost_capture
	SELECT DISTINCT ON (l.capture, l.schema_name, l.table_name) l.*
	FROM jsonb_populate_recordset(NULL::dbqueue._lost_capture, lost) l
	WHERE l.options IS NOT NULL AND NOT EXISTS (
		SELECT FROM dbqueue._triggers_on(to_regclass(quote_ident(l.schema_name) || '.' || quote_ident(l.table_name))) t
		WHERE t.sort = 'row' AND t.options ->> 'name' = l.capture)
	ON CONFLICT (capture, schema_name, table_name) DO UPDATE SET options = excluded.options;
END;
