-- The plans of queues. A message type is the catalog's own, and travels with the queues that take it.

-- A queue that this database has or plans. Its options are NULL if there is none.
CREATE FUNCTION dbqueue._defined_queue(address text, OUT options jsonb, OUT owner regrole)
LANGUAGE sql
BEGIN ATOMIC
	SELECT p.definition, p.owner FROM dbqueue._live_plan p
	WHERE p.kind = 'queue' AND p.name = split_part(_defined_queue.address, ':', 3)
	  AND p.address = _defined_queue.address
	UNION ALL
	SELECT dbqueue._queue_options(t.queue), t.owner FROM dbqueue._queue_tables() t
	WHERE dbqueue._place_of(address) = dbqueue._here() AND t.name = split_part(address, ':', 3);
END;

-- Keeps a queue that this database has or plans from changing until the transaction ends.
CREATE FUNCTION dbqueue._require_queue(address text, OUT options jsonb, OUT owner regrole)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._require_administered('queue', address);
	IF dbqueue._place_of(address) = dbqueue._here() THEN
		PERFORM dbqueue._lock_queue_table(split_part(address, ':', 3), 'refer');
	END IF;
	PERFORM dbqueue._take_plan_turn('queue', address);
	SELECT q.options, q.owner INTO options, owner FROM dbqueue._defined_queue(address) q;
	IF options IS NULL THEN
		RAISE undefined_object USING MESSAGE = format('queue "%s" is not defined', address),
			HINT = 'See dbqueue.queues, or call dbqueue.create_queue().';
	END IF;
END
$$;

-- The name of an entity that must be at a place. A bare name means that place.
CREATE FUNCTION dbqueue._name_at(place text, kind text, address text) RETURNS text
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	full_address text := dbqueue._full_address(kind, address);
BEGIN
	IF strpos(address, ':') > 0 AND dbqueue._place_of(full_address) <> place THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('%s "%s" is not at data source "%s"', kind, address,
							 dbqueue._data_source_name(place)),
			HINT = 'A queue''s dead-letter queue and the QTM of its transfers are at its own data source.';
	END IF;
	RETURN split_part(full_address, ':', 3);
END
$$;

CREATE FUNCTION dbqueue._check_queue_plan(address text, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	prefix text := dbqueue._place_of(address) || ':';
	chain text[] := ARRAY[address];
	link text := prefix || (options ->> 'dead_letter');
BEGIN
	PERFORM dbqueue._check_queue_options(address, options);
	WHILE link IS NOT NULL LOOP
		IF link = ANY (chain) THEN
			RAISE invalid_parameter_value USING
				MESSAGE = format('dead letters of queue "%s" would go round in a loop', address),
				DETAIL = format('Their path would be %s.', array_to_string(chain || link, ' -> ')),
				HINT = 'Choose a dead-letter queue whose own dead letters do not come back.';
		END IF;
		chain := chain || link;
		PERFORM dbqueue._take_plan_turn('queue', link);
		link := prefix || ((dbqueue._defined_queue(link)).options ->> 'dead_letter');
	END LOOP;

	IF chain[2] IS NULL THEN
		RETURN;
	ELSIF NOT (dbqueue._require_queue(chain[2])).options @> '{"layout": "packaged", "role": "target"}' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" cannot take the dead letters of queue "%s"', chain[2], address),
			HINT = 'A dead-letter queue has the layout "packaged" and the role "target".';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._do_plan_queue(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._full_address('queue', request ->> 'name');
	options jsonb;
BEGIN
	IF dbqueue._claim_address(caller, 'queue', address, request -> 'if_not_exists' = 'true') THEN
		options := jsonb_build_object(
			'message_types', dbqueue._hold_message_types(address, (request ->> 'message_types')::text[]),
			'layout', request ->> 'layout', 'role', request ->> 'role', 'ordering', request ->> 'ordering',
			'capacity', (request ->> 'capacity')::bigint,
			'max_attempts', (request ->> 'max_attempts')::integer,
			'dead_letter', dbqueue._name_at(dbqueue._place_of(address), 'queue', request ->> 'dead_letter'));
		PERFORM dbqueue._check_queue_plan(address, options);
		PERFORM dbqueue._add_plan(caller, 'queue', address, options);
	END IF;
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._do_set_queue_plan_option(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._full_address('queue', request ->> 'name');
	plan dbqueue._live_plan := dbqueue._own_plan(caller, 'queue', address, false);
	option text := request ->> 'option';
	change jsonb;
BEGIN
	PERFORM dbqueue._require_changeable(address, option, plan.definition ->> 'layout');
	change := jsonb_build_object(option, CASE option
		WHEN 'dead_letter' THEN to_jsonb(dbqueue._name_at(dbqueue._place_of(address), 'queue', request ->> 'value'))
		ELSE dbqueue._parse_queue_option(address, option, request ->> 'value') END);
	PERFORM dbqueue._check_queue_plan(address, plan.definition || change);
	PERFORM dbqueue._change_plan(plan.id, change);
	IF option = 'message_types' THEN
		PERFORM dbqueue._check_routes_of(address);
	END IF;
	RETURN NULL;
END
$$;

-- Deals with what depends on a queue that is being dropped, be that queue a plan or a table. What
-- belongs to another role stays.
CREATE FUNCTION dbqueue._release_queue_plans(caller regrole, address text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	dependent record;
BEGIN
	FOR dependent IN
		SELECT 'transfer' AS kind, r.name, r.id, r.owner FROM dbqueue._routes r
		WHERE address IN (r.source, r.target)
		  AND (r.is_planned OR dbqueue._place_of(address) <> dbqueue._here())
		UNION ALL
		SELECT p.kind, p.address, p.id, p.owner FROM dbqueue._live_plan p
		WHERE p.kind = 'queue' AND dbqueue._place_of(p.address) || ':' || (p.definition ->> 'dead_letter')
			= _release_queue_plans.address
		ORDER BY 1, 2
	LOOP
		IF force IS NOT TRUE THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('%s "%s" depends on queue "%s"', dependent.kind, dependent.name, address),
				HINT = 'Drop or change it first, or pass force => true.';
		END IF;
		CONTINUE WHEN NOT pg_has_role(caller::oid, dependent.owner::oid, 'USAGE');
		IF dependent.kind = 'queue' THEN
			PERFORM dbqueue._change_plan(dependent.id, '{"max_attempts": null, "dead_letter": null}');
		ELSE
			PERFORM dbqueue._remove_route(dependent.id);
		END IF;
	END LOOP;
END
$$;

-- The name of a message type, which must be the caller's.
CREATE FUNCTION dbqueue._own_message_type(caller regrole, name text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type_name text := dbqueue._local_name('message type', name);
	composite regclass := dbqueue._hold_message_type(type_name, 'refer');
BEGIN
	PERFORM dbqueue._require_role(caller, (SELECT c.relowner::regrole FROM pg_class c WHERE c.oid = composite),
								  'message type', type_name);
	RETURN type_name;
END
$$;

CREATE FUNCTION dbqueue._do_outdate_type_plans(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type_name text := dbqueue._own_message_type(caller, request ->> 'name');
BEGIN
	UPDATE dbqueue._plan p SET is_implemented = false, revision = p.revision + 1
	WHERE p.kind = 'queue' AND p.definition -> 'message_types' ? type_name;
	RETURN NULL;
END
$$;

-- For a message type that is being dropped. Each site is told, and drops it if it got it from here.
CREATE FUNCTION dbqueue._do_release_type_plans(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type_name text := dbqueue._own_message_type(caller, request ->> 'name');
	plan dbqueue._live_plan;
	other_types jsonb;
BEGIN
	FOR plan IN
		SELECT * FROM dbqueue._live_plan p
		WHERE p.kind = 'queue' AND p.definition -> 'message_types' ? type_name
		ORDER BY p.address FOR UPDATE
	LOOP
		IF request -> 'force' IS DISTINCT FROM 'true' THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('message type "%s" is used by queue "%s"', type_name, plan.address),
				HINT = 'Drop the queue or change its message_types, or pass force => true.';
		END IF;
		PERFORM dbqueue._require_role(caller, plan.owner, 'queue', plan.address);
		other_types := (plan.definition -> 'message_types') - type_name;
		IF other_types = '[]' THEN
			PERFORM dbqueue._release_queue_plans(caller, plan.address, true);
			PERFORM dbqueue._retire_plan(plan.id, true);
		ELSE
			PERFORM dbqueue._change_plan(plan.id, jsonb_build_object('message_types', other_types));
		END IF;
	END LOOP;

	DELETE FROM dbqueue._plan p WHERE p.kind = 'message_type' AND p.name = type_name;
	INSERT INTO dbqueue._plan (place, kind, name, owner, definition, is_dropped)
	SELECT d.place, 'message_type', type_name, caller, '{}', true
	FROM dbqueue._data_source d WHERE dbqueue._is_catalog() AND NOT dbqueue._is_foreign(d.place);
	RETURN NULL;
END
$$;
