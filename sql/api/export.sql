-- dbqueue.definitions(), the topology as SQL. Its text depends on no setting and no order of creation, and
-- calls only public functions, since users keep it for later releases.

-- An address as define() takes it here, and in an empty database that is set up from the same export. Only a
-- catalog's export makes the domain, so in any other the domain's databases are foreign ones.
CREATE FUNCTION dbqueue._exported_address(address text) RETURNS text
LANGUAGE sql STABLE STRICT
RETURN CASE
	WHEN split_part(address, ':', 3) = '' THEN address
	WHEN dbqueue._is_catalog() AND NOT dbqueue._is_foreign(dbqueue._place_of(address))
		 AND dbqueue._place_of(address) <> dbqueue._here()
	THEN substr(address, strpos(address, ':') + 1)
	ELSE dbqueue._short_address(address) END;

-- A queue's depth is the number of dead-letter queues that must be made before it.
CREATE FUNCTION dbqueue._exported_queues() RETURNS TABLE (address text, depth integer, options jsonb)
LANGUAGE sql
BEGIN ATOMIC
	WITH RECURSIVE queue (place, name, options) AS (
		SELECT dbqueue._here(), q.name, dbqueue._described_options('queue', q.options) FROM dbqueue._queues() q
		UNION ALL
		SELECT dbqueue._place_of(p.address), p.name, dbqueue._described_options('queue', p.definition)
			|| CASE WHEN p.place IS NULL THEN '{"implement": false}'::jsonb ELSE '{}' END
		FROM dbqueue._live_plan p WHERE p.kind = 'queue'
	), fed (place, name, depth) AS (
		SELECT q.place, q.name, 0 FROM queue q WHERE q.options ->> 'dead_letter' IS NULL
		UNION ALL
		SELECT q.place, q.name, f.depth + 1 FROM fed f
		JOIN queue q ON q.place = f.place AND q.options ->> 'dead_letter' = f.name
	)
	SELECT q.place || ':' || q.name, f.depth, q.options FROM queue q LEFT JOIN fed f USING (place, name);
END;

-- Anyone who owns a table can put a capture's trigger on it by hand, under any name. That must not get into an export.
CREATE FUNCTION dbqueue._can_enqueue(capture dbqueue.captures) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM dbqueue._queue_tables() q
			   WHERE q.name = (capture).queue AND has_table_privilege((capture).owner::oid, q.queue::oid, 'INSERT'));

-- Everything that define() makes. A QTM "default" is there anyway, and is left out until it has been changed.
CREATE FUNCTION dbqueue._exported_entities() RETURNS TABLE (kind text, name text, depth integer, options jsonb)
LANGUAGE sql
BEGIN ATOMIC
	SELECT 'domain', s.domain, 0, to_jsonb(s) FROM dbqueue._site s WHERE s.is_catalog
	UNION ALL
	SELECT 'data_source', CASE WHEN dbqueue._is_catalog() THEN dbqueue._data_source_name(d.place) ELSE d.place END, 0,
		   to_jsonb(d)
	FROM dbqueue._data_source d
	UNION ALL
	SELECT 'message_type', t.name, 0, jsonb_build_object('columns', t.columns) FROM dbqueue.message_types t
	WHERE t.name <> 'json'
	UNION ALL
	SELECT 'queue', dbqueue._exported_address(q.address), q.depth, q.options FROM dbqueue._exported_queues() q
	UNION ALL
	SELECT 'qtm', q.name, 0, q.options
	FROM (SELECT l.name, to_jsonb(l) FROM dbqueue._all_qtms l
		  UNION ALL
		  SELECT dbqueue._exported_address(p.address), p.definition FROM dbqueue._live_plan p WHERE p.kind = 'qtm'
		 ) q (name, options)
	WHERE split_part(q.name, ':', -1) <> 'default' OR dbqueue._list_options('qtm', q.options) IS NOT NULL
	UNION ALL
	SELECT s.kind, s.name, 0, s.options FROM dbqueue._service_definitions s WHERE s.place IS NULL
	UNION ALL
	SELECT p.kind, dbqueue._exported_address(p.address), 0, dbqueue._options_of_plan(p)
	FROM dbqueue._live_plan p WHERE p.kind NOT IN ('queue', 'qtm')
	UNION ALL
	SELECT 'capture', c.name, 0, dbqueue._described_options('capture', to_jsonb(c)) FROM dbqueue.captures c
	WHERE dbqueue._can_enqueue(c)
	UNION ALL
	SELECT 'token_group', g.name, 0, jsonb_build_object('tokens', g.tokens) FROM dbqueue.token_groups g;
END;

-- Each option has a line, which suits version control. Those at their defaults are there too, so that running
-- the statement undoes any later change.
CREATE FUNCTION dbqueue._define_statement(kind text, name text, options jsonb) RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT format('SELECT dbqueue.define(%L, %L, %L);', kind, _define_statement.name,
				  E'{\n' || string_agg(format('    %s: %s', to_jsonb(o.name), o.value), E',\n' ORDER BY o.position) || E'\n}')
	FROM (SELECT w.position, w.name,
				 CASE WHEN w.name IN ('source', 'target', 'queue') THEN to_jsonb(dbqueue._exported_address(w.value #>> '{}'))
				 ELSE w.value END
		  FROM dbqueue._written_options(kind, options) w
		  UNION ALL
		  SELECT NULL, 'implement', options -> 'implement' WHERE options ? 'implement') o (position, name, value);
END;

-- A server that exists keeps its address, since that differs between production and a test.
CREATE FUNCTION dbqueue._server_statements() RETURNS SETOF text
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT format('CREATE SERVER IF NOT EXISTS %I FOREIGN DATA WRAPPER dbqueue%s;', s.srvname, (
		SELECT E'\n    OPTIONS (' || string_agg(format('%I %L', o.option_name, o.option_value), ', '
												ORDER BY o.option_name COLLATE "C") || ')'
		FROM pg_catalog.pg_options_to_table(s.srvoptions) o))
	FROM pg_catalog.pg_foreign_server s JOIN pg_catalog.pg_foreign_data_wrapper w ON w.oid = s.srvfdw
	WHERE w.fdwname = 'dbqueue' AND s.srvname::text IN (SELECT d.server FROM dbqueue.data_sources d)
	ORDER BY s.srvname;
END;

-- "SELECT FROM" keeps a new listener's secret out of the output. A scheduler's weight cannot be changed in place.
CREATE FUNCTION dbqueue._member_statements() RETURNS SETOF text
LANGUAGE sql
BEGIN ATOMIC
	(SELECT format('SELECT FROM dbqueue.add_listener(%L, %L, if_not_exists => true);', l.publisher, l.listener)
	 FROM dbqueue.listeners l ORDER BY l.publisher COLLATE "C", l.listener COLLATE "C")
	UNION ALL
	(SELECT format(step.statement, c.worker_group, c.qtm, c.weight)
	 FROM dbqueue.schedulers c JOIN dbqueue._service_definitions s ON s.name = c.worker_group AND s.place IS NULL,
		  unnest(ARRAY[E'SELECT dbqueue.drop_scheduler(worker_group, qtm) FROM dbqueue.schedulers\n'
					   '    WHERE worker_group = %L AND qtm = %L AND weight <> %s;',
					   'SELECT dbqueue.add_scheduler(%L, %L, %s, if_not_exists => true);'])
		  WITH ORDINALITY step (statement, position)
	 WHERE c.qtm <> s.options ->> 'qtm'
	 ORDER BY c.worker_group COLLATE "C", c.qtm COLLATE "C", step.position);
END;

-- The export names no owners, so whoever runs it would run other roles' code with its own rights.
CREATE FUNCTION dbqueue._mention_other_owners() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	owners text;
BEGIN
	SELECT string_agg(DISTINCT o.owner::text, ', ' ORDER BY o.owner::text) INTO owners
	FROM (SELECT t.owner FROM dbqueue._service_definitions s JOIN dbqueue._queue_tables() t ON t.name = s.options ->> 'queue'
		  WHERE s.kind IN ('handler', 'poller') AND s.place IS NULL
		  UNION ALL
		  SELECT p.owner FROM dbqueue._live_plan p WHERE dbqueue._needs_owner(p.kind)) o
	WHERE o.owner <> quote_ident(current_user)::regrole;
	IF owners IS NOT NULL THEN
		RAISE NOTICE 'the export has handlers, pollers or captures that belong to %', owners USING
			DETAIL = 'The role that runs it in another database will own them, and their code will have its rights.',
			HINT = 'Run it as a role that has no more rights than that code should have.';
	END IF;
END
$$;

CREATE FUNCTION dbqueue.definitions() RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off SET jit = off AS $$
DECLARE
	entity record;
BEGIN
	RETURN NEXT 'CREATE EXTENSION IF NOT EXISTS dbqueue;';
	RETURN QUERY SELECT * FROM dbqueue._server_statements();

	FOR entity IN
		SELECT e.* FROM dbqueue._exported_entities() e JOIN dbqueue._kind k ON k.name = e.kind
		ORDER BY k.position, e.depth, strpos(e.name, ':') > 0, e.name COLLATE "C", e.options::text COLLATE "C"
	LOOP
		IF entity.kind = 'cron' AND entity.options ->> 'body' IS NULL THEN
			RAISE WARNING 'cron "%" is left out, because role "%" may not read its body', entity.name, current_user
			USING HINT = format('Export as the owner of queue "%s", or as a role with SELECT on it.',
								dbqueue._exported_address(entity.options ->> 'queue'));
		ELSE
			RETURN NEXT dbqueue._define_statement(entity.kind, entity.name, entity.options);
		END IF;
	END LOOP;

	FOR entity IN SELECT c.* FROM dbqueue.captures c WHERE NOT dbqueue._can_enqueue(c) LOOP
		RAISE WARNING 'capture "%" of table % is left out, because role % cannot enqueue to queue "%"',
			left(entity.name, 64), entity.source_table, entity.owner, left(entity.queue, 64)
		USING HINT = 'See dbqueue.health.';
	END LOOP;

	RETURN QUERY SELECT * FROM dbqueue._member_statements();
	PERFORM dbqueue._mention_other_owners();
END
$$;
COMMENT ON FUNCTION dbqueue.definitions IS
	'the statements that make every entity of this database and its domain, with no secret';
