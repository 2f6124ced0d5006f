-- Sending the rows that a captured table already has. See src/service/adapter/backfill.c.

-- Each capture's latest backfill.
CREATE TABLE dbqueue._backfill (
	capture text,
	source_table regclass,
	estimated_rows bigint,
	rows_read bigint NOT NULL DEFAULT 0,
	rows_sent bigint NOT NULL DEFAULT 0,
	waiting_for text,
	started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
	updated_at timestamptz NOT NULL DEFAULT clock_timestamp(),
	finished_at timestamptz,
	PRIMARY KEY (capture, source_table)
);

-- A row would fail the restore of a dump that leaves its table out, so only those that health needs are dumped.
SELECT pg_catalog.pg_extension_config_dump('dbqueue._backfill', 'WHERE finished_at IS NULL');

-- Its publisher's backfills would seem interrupted to a logical replica.
CREATE TRIGGER ignore_replicated BEFORE INSERT OR UPDATE OR DELETE ON dbqueue._backfill
FOR EACH ROW EXECUTE FUNCTION dbqueue._ignore_replicated_row();
ALTER TABLE dbqueue._backfill ENABLE REPLICA TRIGGER ignore_replicated;

-- It takes no turn, since it changes no definition.
CREATE FUNCTION dbqueue._capture_to_backfill(address text, OUT name text, OUT source_table regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	name := dbqueue._local_name('capture', address);
	source_table := (SELECT c.source_table FROM dbqueue.captures c WHERE c.name = _capture_to_backfill.name
					 ORDER BY pg_has_role(c.owner::oid, 'USAGE') DESC LIMIT 1);
	PERFORM dbqueue._refuse_missing_capture(name) WHERE source_table IS NULL;
	PERFORM dbqueue._require_table_owner(quote_ident(current_user)::regrole, name, source_table);
END
$$;

-- Returns about how many rows there are, or 0 if that is unknown.
CREATE FUNCTION dbqueue._begin_backfill(capture text, source_table regclass) RETURNS bigint
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._record('capture ' || capture, 'backfill');
	UPDATE dbqueue._capture_gap g SET is_covered = true
	WHERE (g.capture, g.source_table) = (_begin_backfill.capture, _begin_backfill.source_table)
		AND g.cause IN ('attached', 'rewritten', 'condition');
	DELETE FROM dbqueue._backfill b
	WHERE (b.capture, b.source_table) = (_begin_backfill.capture, _begin_backfill.source_table);
	INSERT INTO dbqueue._backfill (capture, source_table, estimated_rows)
	SELECT capture, source_table,
		   nullif(sum(CASE WHEN c.reltuples > 0 THEN c.reltuples::bigint ELSE pg_stat_get_live_tuples(c.oid) END), 0)
	FROM pg_catalog.pg_class c
	WHERE c.relkind = 'r'
		AND (c.oid = source_table OR c.relispartition AND c.oid IN (SELECT dbqueue._descendants(source_table)))
	RETURNING coalesce(estimated_rows, 0);
END;

CREATE FUNCTION dbqueue._note_backfill(capture text, source_table regclass, rows_read bigint, rows_sent bigint,
									   waiting_for text) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	UPDATE dbqueue._backfill b
	SET rows_read = _note_backfill.rows_read, rows_sent = _note_backfill.rows_sent,
		waiting_for = _note_backfill.waiting_for, updated_at = clock_timestamp()
	WHERE (b.capture, b.source_table) = (_note_backfill.capture, _note_backfill.source_table);
END;

CREATE FUNCTION dbqueue._finish_backfill(capture text, source_table regclass, rows_read bigint, rows_sent bigint)
RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._note_backfill(capture, source_table, rows_read, rows_sent, NULL);
	UPDATE dbqueue._backfill b SET finished_at = b.updated_at
	WHERE (b.capture, b.source_table) = (_finish_backfill.capture, _finish_backfill.source_table);
	DELETE FROM dbqueue._capture_gap g
	WHERE (g.capture, g.source_table) = (_finish_backfill.capture, _finish_backfill.source_table) AND g.is_covered;
END;

CREATE PROCEDURE dbqueue.backfill(capture text, batch_size integer DEFAULT 1000)
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_backfill';
COMMENT ON PROCEDURE dbqueue.backfill IS 'send the rows that a captured table already has, beside live writes';

-- The process of each backfill that is running, by its capture's trigger. 3513 is RUNNING_LOCK in backfill_progress.c.
CREATE FUNCTION dbqueue._backfill_processes() RETURNS jsonb
LANGUAGE sql
BEGIN ATOMIC
	SELECT coalesce(jsonb_object_agg(l.objid::text, l.pid), '{}') FROM pg_catalog.pg_locks l
	WHERE l.locktype = 'object' AND l.database = dbqueue._this_database()
		AND l.classid = 'pg_catalog.pg_trigger'::regclass AND l.objsubid = 3513 AND l.granted;
END;

-- Looks for the processes both before and after it reads the rows, so that a backfill which begins or ends just
-- then does not seem interrupted.
CREATE FUNCTION dbqueue._backfills() RETURNS TABLE (backfill dbqueue._backfill, pid integer)
LANGUAGE plpgsql ROWS 5 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	processes jsonb;
	backfills dbqueue._backfill[];
BEGIN
	IF NOT EXISTS (SELECT FROM dbqueue._backfill) THEN
		RETURN;
	END IF;
	processes := dbqueue._backfill_processes();
	backfills := ARRAY(SELECT b FROM dbqueue._backfill b);
	processes := processes || dbqueue._backfill_processes();

	RETURN QUERY
	SELECT b, CASE WHEN b.finished_at IS NULL THEN (processes ->> t.trigger::text)::integer END
	FROM unnest(backfills) b, dbqueue._triggers_on(b.source_table) t WHERE t.sort = 'row' AND t.capture = b.capture;
END
$$;

-- A standby cannot see its primary's processes. A backfill cannot record a wait that begins within a batch.
CREATE VIEW dbqueue.backfills AS
SELECT b.capture, b.source_table,
	   CASE WHEN b.finished_at IS NOT NULL THEN 'done'
			WHEN pg_is_in_recovery() THEN 'unknown'
			WHEN r.pid IS NULL THEN 'interrupted'
			WHEN w.waiting_for IS NOT NULL THEN 'waiting'
			ELSE 'running' END AS state,
	   b.rows_read, b.rows_sent, b.estimated_rows, b.started_at, b.updated_at, b.finished_at, r.pid, w.waiting_for
FROM dbqueue._backfills() r, LATERAL (SELECT (r.backfill).*) b,
	 LATERAL (SELECT CASE WHEN r.pid IS NULL THEN NULL
						  WHEN b.updated_at > clock_timestamp() - interval '1 s' THEN b.waiting_for
						  WHEN cardinality(pg_blocking_pids(r.pid)) > 0 THEN 'a lock'
						  ELSE b.waiting_for END) w (waiting_for)
ORDER BY b.capture COLLATE "C";

COMMENT ON VIEW dbqueue.backfills IS 'the progress of each capture''s latest backfill';
COMMENT ON COLUMN dbqueue.backfills.state IS 'running, waiting, interrupted or done; on a standby, done or unknown';
COMMENT ON COLUMN dbqueue.backfills.rows_read IS 'rows that it has been through';
COMMENT ON COLUMN dbqueue.backfills.rows_sent IS 'those of them that met the condition';
COMMENT ON COLUMN dbqueue.backfills.estimated_rows IS 'the table''s rows at the start, by its statistics';

-- For a capture that is new or dropped. One that `goes_on` keeps a backfill that is running or done.
CREATE FUNCTION dbqueue._do_forget_capture(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	name text := request ->> 'name';
	relation regclass := (request ->> 'table')::oid;
BEGIN
	PERFORM dbqueue._require_table_owner(caller, name, relation);
	PERFORM dbqueue._record('capture ' || c.name, 'resume') FROM dbqueue.captures c
	WHERE request ? 'goes_on' AND c.name = request ->> 'name' AND c.source_table = relation;
	DELETE FROM dbqueue._capture_gap g WHERE g.capture = name AND g.source_table = relation;
	DELETE FROM dbqueue._backfill b
	WHERE b.capture = name AND b.source_table = relation AND NOT (request ? 'goes_on' AND EXISTS (
		SELECT FROM dbqueue.backfills v
		WHERE (v.capture, v.source_table) = (b.capture, b.source_table) AND v.state <> 'interrupted'));

	-- A new capture with the name of another owner's lost one must not hide that loss.
	DELETE FROM dbqueue._lost_capture l
	WHERE l.capture = name AND NOT EXISTS (
		SELECT FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
		WHERE (n.nspname, t.relname) = (l.schema_name, l.table_name) AND NOT pg_has_role(caller::oid, t.relowner, 'USAGE'));
	RETURN NULL;
END
$$;
