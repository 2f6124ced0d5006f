-- A queue's table, indexes and triggers. src/catalog/queue_def.c checks all that is made here.

-- The columns of a packaged queue's table, from src/catalog/header.h. `part` is header, body or lease.
CREATE FUNCTION dbqueue._header_columns()
RETURNS TABLE (place integer, part text, name name, type oid, is_required boolean)
LANGUAGE c IMMUTABLE PARALLEL SAFE ROWS 16 AS 'MODULE_PATHNAME', 'dbqueue_header_columns';

CREATE FUNCTION dbqueue._lane_key(subject text, priority integer, due timestamptz, msg_no bigint)
RETURNS bytea
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'dbqueue_lane_key';

CREATE FUNCTION dbqueue._sweep_key(due timestamptz, expires timestamptz, lease bigint, msg_no bigint)
RETURNS bytea
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'dbqueue_sweep_key';

CREATE FUNCTION dbqueue._guard_queue() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_guard_queue';

CREATE FUNCTION dbqueue._watch_queue() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_watch_queue';

CREATE FUNCTION dbqueue._start_counting(queue regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_start_counting';

CREATE FUNCTION dbqueue._flush_queue(queue regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_flush_queue';

CREATE FUNCTION dbqueue._queue_changed(queue regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_queue_changed';

CREATE FUNCTION dbqueue._has_messages(queue regclass) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_has_messages';

CREATE FUNCTION dbqueue._name_of(queue regclass) RETURNS text
LANGUAGE sql STABLE STRICT
RETURN (pg_catalog.pg_identify_object_as_address(
	'pg_catalog.pg_class'::regclass, queue, 0)).object_names[2];

-- Every row dies, so vacuum comes early and does not pause. It leaves the file's empty end for the
-- next burst: cutting it off takes an exclusive lock, which stalls the queue and its standbys.
CREATE FUNCTION dbqueue._storage_settings() RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT string_agg(format('%1$s, toast.%1$s', setting), ', ')
		FROM unnest(ARRAY['autovacuum_vacuum_threshold = 1000', 'autovacuum_vacuum_scale_factor = 0.02',
						  'autovacuum_vacuum_cost_delay = 0', 'vacuum_index_cleanup = on',
						  'vacuum_truncate = false']) setting);

CREATE FUNCTION dbqueue._create_queue_table(name text, options jsonb) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	is_visible boolean := coalesce(options ->> 'layout' = 'visible', false);
	column_list text;
BEGIN
	-- In a visible queue, the fields of the message type take the place of the body.
	SELECT string_agg(format('%I %s %s', c.name, format_type(c.type, c.typmod),
							 CASE WHEN c.is_required THEN 'NOT NULL' END), ', ' ORDER BY c.place, c.field)
	INTO column_list
	FROM (SELECT h.place, 0, h.name::text, h.type, NULL::integer, h.is_required
		  FROM dbqueue._header_columns() h
		  WHERE h.part <> 'body' OR NOT is_visible
		  UNION ALL
		  SELECT h.place, f.place, f.name, f.type, f.typmod, f.is_required
		  FROM dbqueue._header_columns() h, dbqueue._message_fields(options -> 'message_types' ->> 0) f
		  WHERE h.part = 'body' AND is_visible) c (place, field, name, type, typmod, is_required);

	EXECUTE format('CREATE TABLE dbq.%I (%s) USING heap WITH (%s)', name, column_list, dbqueue._storage_settings());
	RETURN format('dbq.%I', name)::regclass;
END
$$;

-- A name for one of a queue's indexes. The plain one may still be that of a queue that has been renamed.
CREATE FUNCTION dbqueue._index_name(queue regclass, suffix text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	name text := dbqueue._name_of(queue) || suffix;
	clashes integer := 0;
BEGIN
	WHILE to_regclass(format('dbq.%I', name)) IS NOT NULL LOOP
		clashes := clashes + 1;
		name := format('%s$%s%s', dbqueue._name_of(queue), clashes, suffix);
	END LOOP;
	RETURN name;
END
$$;

-- Drops a lane's index, and makes it again unless the key is NULL. Each key has the message's number in it, so
-- looking for duplicates would only cost time.
CREATE FUNCTION dbqueue._index_lane(queue regclass, suffix text, key text, condition text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	outdated regclass;
BEGIN
	-- The table may have been renamed since its indexes were made.
	FOR outdated IN
		SELECT i.indexrelid::regclass FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
		WHERE i.indrelid = queue AND right(c.relname, length(suffix)) = suffix
	LOOP
		EXECUTE format('DROP INDEX %s', outdated);
	END LOOP;
	IF key IS NOT NULL THEN
		EXECUTE format('CREATE INDEX %I ON %s (%s) WITH (deduplicate_items = off) %s',
					   dbqueue._index_name(queue, suffix), queue, key, 'WHERE ' || condition);
	END IF;
END
$$;

-- Makes a target queue's indexes, in place of any that it has. src/queue/lane/lane.c forms the same keys.
CREATE FUNCTION dbqueue._index_queue(queue regclass, ordering text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
	by_priority boolean := ordering = 'priority';
	priority text := CASE WHEN by_priority THEN 'msg_priority' ELSE '0' END;
	lane record;
BEGIN
	FOR lane IN
		SELECT suffix, key, condition
		FROM (VALUES
			('$id', format('msg_id, %s msg_no', CASE WHEN by_priority THEN 'msg_priority DESC,' END),
			 NULL),
			('$priority',
			 CASE WHEN by_priority THEN 'dbqueue._lane_key(NULL, msg_priority, NULL, msg_no)' END,
			 'msg_due IS NULL'),
			('$due', format('dbqueue._lane_key(NULL, %s, msg_due, msg_no)', priority),
			 'msg_due IS NOT NULL'),
			('$subject', format('dbqueue._lane_key(msg_subject, %s, msg_due, msg_no)', priority),
			 'msg_subject IS NOT NULL'),
			('$sweep', 'dbqueue._sweep_key(msg_due, msg_expires, msg_lease, msg_no)',
			 'msg_expires IS NOT NULL OR msg_lease < 0')
		) lanes (suffix, key, condition)
	LOOP
		PERFORM dbqueue._index_lane(queue, lane.suffix, lane.key, lane.condition);
	END LOOP;
END
$$;

CREATE FUNCTION dbqueue._store_queue_options(queue regclass, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	EXECUTE format('CREATE OR REPLACE TRIGGER dbqueue_guard BEFORE INSERT OR UPDATE ON %s '
				   'FOR EACH STATEMENT EXECUTE FUNCTION dbqueue._guard_queue(%L)',
				   queue, jsonb_strip_nulls(options));
END
$$;

-- Turns a new table into a queue.
CREATE FUNCTION dbqueue._equip_queue(queue regclass, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	EXECUTE format('ALTER TABLE %s ADD CONSTRAINT %I PRIMARY KEY (msg_no) '
				   'WITH (deduplicate_items = off)',
				   queue, dbqueue._index_name(queue, '$no'));
	IF options ->> 'role' = 'target' THEN
		PERFORM dbqueue._index_queue(queue, options ->> 'ordering');
	END IF;

	PERFORM dbqueue._store_queue_options(queue, options);
	EXECUTE format('CREATE TRIGGER dbqueue_watch BEFORE INSERT OR UPDATE ON %s '
				   'FOR EACH ROW EXECUTE FUNCTION dbqueue._watch_queue()', queue);
	EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER dbqueue_watch', queue);
	EXECUTE format('COMMENT ON TABLE %s IS %L', queue,
				   format('%s %s queue', options ->> 'layout', options ->> 'role'));
	PERFORM dbqueue._start_counting(queue);
END
$$;
