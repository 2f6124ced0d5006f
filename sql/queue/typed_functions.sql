-- The typed functions of a visible queue: enq_NAME, deq_NAME and qar_NAME.

CREATE FUNCTION dbqueue._generated_functions(queue regclass)
RETURNS TABLE (prefix text, function regprocedure)
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT left(p.proname, 4), p.oid::regprocedure
	FROM pg_catalog.pg_class c
	JOIN pg_catalog.pg_proc p ON p.pronamespace = c.relnamespace
		AND p.proname = ANY (ARRAY['enq_' || c.relname, 'deq_' || c.relname, 'qar_' || c.relname]::name[])
	WHERE c.oid = queue
		AND (p.prorettype = c.reltype OR EXISTS (
			SELECT FROM pg_catalog.pg_depend d
			WHERE d.classid = 'pg_catalog.pg_proc'::regclass AND d.objid = p.oid
				AND d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjid = c.oid))
	UNION ALL
	-- Those that _replace_enq_function has set aside.
	SELECT DISTINCT 'enq_', p.oid::regprocedure
	FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_proc p ON p.oid = d.objid JOIN pg_catalog.pg_class c ON c.oid = queue
	WHERE d.classid = 'pg_catalog.pg_proc'::regclass AND d.refclassid = 'pg_catalog.pg_class'::regclass
		AND d.refobjid = queue AND p.pronamespace = c.relnamespace AND p.proname = ('enq_' || c.relname || '$' || p.pronargs)::name;
END;

-- A number literal has no implicit cast to smallint or money.
CREATE FUNCTION dbqueue._parameter_type(field_type regtype) RETURNS text
LANGUAGE sql STABLE
RETURN CASE field_type
	WHEN 'smallint'::regtype THEN 'integer'
	WHEN 'smallint[]'::regtype THEN 'integer[]'
	WHEN 'money'::regtype THEN 'numeric'
	WHEN 'money[]'::regtype THEN 'numeric[]'
	ELSE pg_catalog.format_type(field_type, -1)
END;

-- The planner inlines it, so a call costs no more than that of the C function. Columns that were
-- added after the queue was made come last, so that old calls keep their meaning.
CREATE FUNCTION dbqueue._create_enq_function(queue regclass) RETURNS regprocedure
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	options jsonb := dbqueue._queue_options(queue);
	leading_fields integer := (options ->> 'leading_fields')::integer;
	parameters text;
	types text;
	fields text;
	function_name text := format('dbq.%I', 'enq_' || dbqueue._name_of(queue));
	created regprocedure;
BEGIN
	WITH parameter (part, place, name, type, fallback) AS (
		SELECT CASE WHEN f.place <= leading_fields THEN 1 ELSE 3 END, f.place, f.name,
			   dbqueue._parameter_type(f.type), 'NULL'
		FROM dbqueue._message_fields(options -> 'message_types' ->> 0) f
		UNION ALL VALUES
			(2, 1, 'msg_subject', 'text', 'NULL'),
			(2, 2, 'msg_id', 'bigint', 'NULL'),
			(2, 3, 'msg_priority', 'integer', '0'),
			(2, 4, 'msg_headers', 'jsonb', 'NULL'),
			(2, 5, 'msg_delay', 'interval', 'NULL'),
			(2, 6, 'msg_ttl', 'interval', 'NULL')
	)
	SELECT string_agg(format('%I %s DEFAULT %s', p.name, p.type, p.fallback), ', ' ORDER BY p.number),
		   string_agg(p.type, ', ' ORDER BY p.number),
		   string_agg('$' || p.number, ', ' ORDER BY p.number) FILTER (WHERE p.part <> 2)
	INTO parameters, types, fields
	FROM (SELECT *, row_number() OVER (ORDER BY part, place) AS number FROM parameter) p;

	EXECUTE format('CREATE FUNCTION %s(%s) RETURNS bigint LANGUAGE sql '
				   'RETURN dbqueue._enqueue_fields(%L::regclass, msg_subject, msg_id, msg_priority, '
				   'msg_headers, msg_delay, msg_ttl, %s)', function_name, parameters, queue, fields);
	created := format('%s(%s)', function_name, types)::regprocedure;
	EXECUTE format('COMMENT ON FUNCTION %s IS %L', created,
				   format('enqueue a message to %s; returns its msg_id', dbqueue._name_of(queue)));
	RETURN created;
END
$$;

-- src/queue/api/typed.c runs it.
CREATE FUNCTION dbqueue._create_reading_function(queue regclass, prefix text, leading_parameters text,
												 reader text, description text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	queue_name text := dbqueue._name_of(queue);
BEGIN
	EXECUTE format('CREATE FUNCTION dbq.%I(%s, subject text DEFAULT NULL, id bigint DEFAULT NULL, '
				   'message_type text DEFAULT NULL) RETURNS SETOF %s LANGUAGE dbqueue ROWS 10 AS %L',
				   prefix || queue_name, leading_parameters, queue, reader);
	EXECUTE format('COMMENT ON FUNCTION %s IS %L',
				   (SELECT g.function FROM dbqueue._generated_functions(queue) g
					WHERE g.prefix = _create_reading_function.prefix),
				   format(description, queue_name));
END
$$;

CREATE FUNCTION dbqueue._create_queue_functions(queue regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_enq_function(queue);
	PERFORM dbqueue._create_reading_function(
		queue, 'deq_', 'max_messages integer DEFAULT 1, wait interval DEFAULT ''0''',
		'dequeue', 'take messages from %s');
	PERFORM dbqueue._create_reading_function(
		queue, 'qar_', 'max_messages integer DEFAULT 100, after bigint DEFAULT NULL',
		'browse', 'show messages of %s without taking them');
END
$$;

-- Gives enq_NAME the columns that its type has now, and keeps its owner and grants. The other two
-- functions follow the table's row type by themselves.
CREATE FUNCTION dbqueue._replace_enq_function(queue regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	previous record;
	created regprocedure;
	command text;
BEGIN
	SELECT g.function, p.pronargs, p.proowner::regrole AS owner,
		   coalesce(p.proacl, acldefault('f', p.proowner)) AS grants
	INTO previous
	FROM dbqueue._generated_functions(queue) g JOIN pg_proc p ON p.oid = g.function
	WHERE g.prefix = 'enq_'
	ORDER BY p.pronargs DESC LIMIT 1;
	IF NOT FOUND THEN
		EXECUTE format('ALTER FUNCTION %s OWNER TO %s', dbqueue._create_enq_function(queue),
					   (SELECT c.relowner::regrole FROM pg_class c WHERE c.oid = queue));
		RETURN;
	END IF;

	-- A view or a function that uses the old one keeps it, under another name.
	BEGIN
		EXECUTE format('DROP FUNCTION %s', previous.function);
	EXCEPTION WHEN dependent_objects_still_exist THEN
		EXECUTE format('ALTER FUNCTION %s RENAME TO %I', previous.function,
					   format('enq_%s$%s', dbqueue._name_of(queue), previous.pronargs));
	END;
	created := dbqueue._create_enq_function(queue);
	EXECUTE format('ALTER FUNCTION %s OWNER TO %s', created, previous.owner);

	FOR command IN
		SELECT format(change.template, created,
					  CASE change.grantee WHEN 0 THEN 'PUBLIC' ELSE change.grantee::regrole::text END)
		FROM (
			SELECT 1, 'REVOKE ALL ON FUNCTION %s FROM %s', a.grantee
			FROM pg_proc p, aclexplode(coalesce(p.proacl, acldefault('f', p.proowner))) a
			WHERE p.oid = created
			UNION ALL
			SELECT 2, concat('GRANT EXECUTE ON FUNCTION %s TO %s',
							 CASE WHEN a.is_grantable THEN ' WITH GRANT OPTION' END), a.grantee
			FROM aclexplode(previous.grants) a
		) change (step, template, grantee)
		ORDER BY change.step
	LOOP
		EXECUTE command;
	END LOOP;
END
$$;

-- Elevated, because ALTER TABLE ... OWNER TO leaves the functions with the former owner. The table's
-- owner could drop them with CASCADE, but would lose other dependents unawares.
CREATE FUNCTION dbqueue._do_drop_queue_functions(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	queue regclass;
	generated regprocedure;
BEGIN
	SELECT q.queue INTO queue
	FROM dbqueue._queues() q
	WHERE q.name = request ->> 'queue' AND pg_has_role(caller::oid, q.owner::oid, 'USAGE');
	IF NOT FOUND THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('must be owner of queue "%s"', request ->> 'queue'),
			HINT = 'Ask its owner to make the change.';
	END IF;

	FOR generated IN SELECT g.function FROM dbqueue._generated_functions(queue) g LOOP
		EXECUTE format('DROP FUNCTION %s', generated);
	END LOOP;
	RETURN NULL;
END
$$;
