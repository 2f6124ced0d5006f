-- The plans of transfers and QTMs, and the checks on routes that span databases.

CREATE TYPE dbqueue._transfer_arguments AS (
	source text, target text, qtm text, retention interval, subject text, message_types text[],
	starts_at timestamptz, every interval, duration interval, time_zone text
);

-- Every transfer that this database has or plans, with the full addresses of its queues.
CREATE VIEW dbqueue._routes AS
SELECT t.id, t.name, t.owner, t.is_planned, t.options, t.place || ':' || (t.options ->> 'source') AS source,
	   CASE WHEN strpos(t.options ->> 'target', ':') = 0 THEN t.place || ':' ELSE '' END
		   || (t.options ->> 'target') AS target
FROM (SELECT s.id, s.name, s.owner::regrole, false, dbqueue._here(),
			 s.options || jsonb_build_object('source', s.queue_name, 'qtm', s.qtm, 'is_paused', s.is_paused)
	  FROM dbqueue._live_services s WHERE s.kind = 'transfer'
	  UNION ALL
	  SELECT p.id, p.name, p.owner, true, dbqueue._place_of(p.address), p.definition
	  FROM dbqueue._live_plan p WHERE p.kind = 'transfer'
) t (id, name, owner, is_planned, place, options);

CREATE FUNCTION dbqueue._remove_route(route uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._remove_service(s.id) FROM dbqueue._service s WHERE s.id = route;
	SELECT dbqueue._retire_plan(route, true);
END;

CREATE FUNCTION dbqueue._check_route_types(transfer text, source text, target text, filter jsonb)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	accepted jsonb := (dbqueue._defined_queue(target)).options -> 'message_types';
	refused text;
BEGIN
	SELECT min(sent) INTO refused
	FROM jsonb_array_elements_text((dbqueue._defined_queue(source)).options -> 'message_types') sent
	WHERE coalesce(filter ? sent, true) AND NOT accepted ? sent;
	IF refused IS NOT NULL THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" does not accept message type "%s", which transfer "%s" sends',
							 dbqueue._short_address(target), refused, transfer),
			HINT = 'Add the type to the target, or leave it out of the transfer''s message_types.';
	END IF;
END
$$;

-- After a change to a queue's message types.
CREATE FUNCTION dbqueue._check_routes_of(address text) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._check_route_types(r.name, r.source, r.target, r.options -> 'message_types')
	FROM dbqueue._routes r WHERE address IN (r.source, r.target);
END;

CREATE FUNCTION dbqueue._check_no_cycle(transfer text, source text, target text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._take_turn('routes');
	IF EXISTS (
		WITH RECURSIVE route AS MATERIALIZED (
			SELECT r.source, r.target FROM dbqueue._routes r WHERE r.name <> transfer
		), reached (address) AS (
			SELECT target
			UNION
			SELECT r.target FROM reached JOIN route r ON r.source = reached.address)
		SELECT FROM reached WHERE reached.address = source)
	THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('transfer "%s" would make a cycle', transfer),
			DETAIL = format('Messages sent to queue "%s" would come back to queue "%s".',
							dbqueue._short_address(target), dbqueue._short_address(source)),
			HINT = 'Choose a target that does not lead to the source.';
	END IF;
END
$$;

-- Checks what can be seen from here of a route. Only a catalog knows the queues of other sites.
CREATE FUNCTION dbqueue._check_route(transfer text, source text, target text, filter jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	place text := dbqueue._place_of(target);
	target_role text;
BEGIN
	IF place <> dbqueue._here() THEN
		PERFORM FROM dbqueue._data_source d WHERE d.place = dbqueue._place_of(target) FOR KEY SHARE;
		PERFORM dbqueue._find_data_source(place);
		IF dbqueue._is_foreign(place) OR NOT dbqueue._is_catalog() THEN
			RETURN;
		END IF;
	END IF;

	target_role := (dbqueue._require_queue(target)).options ->> 'role';
	PERFORM dbqueue._check_route_types(transfer, source, target, filter);
	IF target_role = 'source' THEN
		PERFORM dbqueue._check_no_cycle(transfer, source, target);
	END IF;
END
$$;

-- The options "target" and "server" of a transfer from this database to another.
CREATE FUNCTION dbqueue._checked_remote_target(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target text := dbqueue._full_address('queue', service.options ->> 'target');
	server text;
BEGIN
	PERFORM FROM dbqueue._data_source d WHERE d.place = dbqueue._place_of(target) FOR SHARE;
	server := (dbqueue._find_data_source(dbqueue._place_of(target))).server;
	PERFORM dbqueue._require_server(caller, server);
	PERFORM dbqueue._require_server(t.owner, server) FROM dbqueue._queue_tables() t WHERE t.queue = service.queue;
	PERFORM dbqueue._take_queue_turn(service.queue);
	RETURN jsonb_build_object('target', target, 'server', server);
END
$$;

-- The address of the plan that a service's name stands for, or NULL. Names are unique in a catalog.
CREATE FUNCTION dbqueue._planned_transfer(service text) RETURNS text
LANGUAGE sql
BEGIN ATOMIC
	SELECT coalesce(p.place, dbqueue._here()) || ':' || p.name
	FROM dbqueue._full_address('service', service) address
	JOIN dbqueue._plan p ON p.kind = 'transfer' AND p.name = split_part(address, ':', 3)
	WHERE (strpos(service, ':') = 0 OR coalesce(p.place, dbqueue._here()) = dbqueue._place_of(address))
	  AND NOT (p.is_dropped AND strpos(service, ':') = 0
			   AND EXISTS (SELECT FROM dbqueue.services s WHERE s.name = p.name))
	ORDER BY p.is_dropped LIMIT 1;
END;

CREATE FUNCTION dbqueue._refuse_planned_transfer(service text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	place text := dbqueue._place_of(dbqueue._planned_transfer(service));
BEGIN
	IF place IS NOT NULL THEN
		RAISE undefined_object USING MESSAGE = format('transfer "%s" does not run in this database', service),
			HINT = CASE place WHEN dbqueue._here() THEN 'Call dbqueue.implement() first.'
				   ELSE format('Connect to the database of data source "%s".', split_part(place, ':', 2)) END;
	END IF;
END
$$;

-- Checks a planned transfer's whole definition, new or changed, and returns it as it is to be stored.
-- Its source is a bare name at `place`, and its target an address as the caller would give it.
CREATE FUNCTION dbqueue._checked_transfer_plan(name text, place text, given jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source text := place || ':' || (given ->> 'source');
	target text := dbqueue._full_address('queue', given ->> 'target');
	qtm_name text := dbqueue._name_at(place, 'QTM', coalesce(given ->> 'qtm', ''));
	tokens integer;
	service dbqueue._service;
	options jsonb;
BEGIN
	service.name := name;
	service.kind := 'transfer';
	service.options := given;
	options := dbqueue._checked_options_on(service, source, (dbqueue._require_queue(source)).options)
		|| dbqueue._checked_schedule(service);
	PERFORM dbqueue._check_route(name, source, target, options -> 'message_types');

	IF place = dbqueue._here() THEN
		tokens := (dbqueue._hold_qtm(qtm_name)).tokens;
	ELSE
		-- "default" cannot be dropped, so those who use it need not wait for one another.
		PERFORM dbqueue._own_plan(NULL, 'qtm', place || ':' || qtm_name, false) WHERE qtm_name <> 'default';
		SELECT (p.definition ->> 'tokens')::integer INTO tokens FROM dbqueue._live_plan p
		WHERE p.kind = 'qtm' AND p.name = qtm_name AND p.place = _checked_transfer_plan.place;
	END IF;
	PERFORM dbqueue._check_order_kept(qtm_name, tokens, name);

	RETURN jsonb_strip_nulls(options || jsonb_build_object(
		'source', given -> 'source', 'qtm', qtm_name, 'is_paused', given -> 'is_paused',
		'target', CASE dbqueue._place_of(target) WHEN place THEN split_part(target, ':', 3) ELSE target END));
END
$$;

CREATE FUNCTION dbqueue._do_plan_transfer(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source text := dbqueue._full_address('queue', request ->> 'queue');
	place text := dbqueue._place_of(source);
	transfer text := dbqueue._name_at(place, 'transfer', coalesce(request ->> 'name', ''));
	source_owner regrole := (dbqueue._require_queue(source)).owner;
	definition jsonb;
	other_qtm text;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'create_transfer');
	PERFORM dbqueue._require_role(caller, source_owner, 'queue', source);
	PERFORM dbqueue._take_turn('service ' || transfer);
	IF EXISTS (SELECT FROM dbqueue._live_services s WHERE s.name = transfer)
		OR EXISTS (SELECT FROM dbqueue._live_plan p WHERE p.kind = 'transfer' AND p.name = transfer)
	THEN
		PERFORM dbqueue._report_duplicate('service', transfer, request -> 'if_not_exists' = 'true');
		RETURN NULL;
	END IF;

	definition := dbqueue._checked_transfer_plan(transfer, place, request -> 'options'
		|| jsonb_build_object('source', split_part(source, ':', 3), 'qtm', request -> 'qtm'));
	SELECT min(r.options ->> 'qtm') INTO other_qtm FROM dbqueue._routes r
	WHERE r.source = dbqueue._full_address('queue', request ->> 'queue') AND r.options -> 'qtm' <> definition -> 'qtm';
	IF other_qtm IS NOT NULL THEN
		RAISE invalid_parameter_value USING MESSAGE = format('queue "%s" is read by QTM "%s"', source, other_qtm),
			DETAIL = 'All the services that read one source queue belong to one QTM.',
			HINT = format('Pass qtm => %L.', other_qtm);
	END IF;
	PERFORM dbqueue._add_plan(source_owner, 'transfer', place || ':' || transfer, definition);
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._do_set_transfer_plan_option(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	plan dbqueue._live_plan :=
		dbqueue._own_plan(caller, 'transfer', dbqueue._planned_transfer(request ->> 'name'), false);
	route dbqueue._routes := (SELECT r FROM dbqueue._routes r WHERE r.id = plan.id);
	option text := request ->> 'option';
	changeable text[] := (SELECT k.options FROM dbqueue._service_kind k WHERE k.name = 'transfer');
	checked jsonb;
BEGIN
	IF (option = 'qtm' OR option = ANY (changeable)) IS NOT TRUE THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('transfer "%s" has no option "%s" that can change', plan.name, left(option, 64)),
			HINT = format('Its options are %s and qtm.', array_to_string(changeable, ', '));
	END IF;

	checked := dbqueue._checked_transfer_plan(plan.name, dbqueue._place_of(plan.address),
		plan.definition || jsonb_build_object('target', route.target, option, request -> 'value'));
	PERFORM dbqueue._change_plan(plan.id, jsonb_build_object(option, NULL) || checked);

	-- The services that read one source queue can only move together.
	PERFORM dbqueue._change_plan(r.id, jsonb_build_object('qtm', checked -> 'qtm'))
	FROM dbqueue._routes r WHERE r.is_planned AND r.source = route.source;
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._do_pause_plan(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	plan dbqueue._live_plan :=
		dbqueue._own_plan(caller, 'transfer', dbqueue._planned_transfer(request ->> 'name'), false);
BEGIN
	PERFORM dbqueue._change_plan(plan.id, jsonb_build_object('is_paused', request -> 'pause' = 'true'));
	RAISE NOTICE 'transfer "%" is % at the next dbqueue.implement()', plan.name,
		CASE request -> 'pause' WHEN 'true' THEN 'paused' ELSE 'resumed' END;
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._check_qtm_plan(address text, definition jsonb) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._check_qtm_size(address, (definition ->> 'instances')::integer,
								   (definition ->> 'tokens')::integer);
	SELECT dbqueue._check_order_kept(address, (definition ->> 'tokens')::integer, min(r.name))
	FROM dbqueue._routes r WHERE dbqueue._place_of(r.source) || ':' || (r.options ->> 'qtm') = address;
END;

CREATE FUNCTION dbqueue._do_plan_qtm(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._full_address('QTM', request ->> 'name');
	definition jsonb := jsonb_build_object('instances', (request ->> 'instances')::integer,
										   'tokens', (request ->> 'tokens')::integer);
BEGIN
	PERFORM dbqueue._require_execute(caller, 'create_qtm');
	IF dbqueue._place_of(address) = dbqueue._here() THEN
		RETURN dbqueue._do_create_qtm(caller, request);
	ELSIF dbqueue._claim_address(caller, 'qtm', address, request -> 'if_not_exists' = 'true') THEN
		PERFORM dbqueue._check_qtm_plan(address, definition);
		PERFORM dbqueue._add_plan(caller, 'qtm', address, definition);
	END IF;
	RETURN NULL;
END
$$;

-- Stops or starts a QTM, or sets an option. A site's "default" gets a plan when it is first changed.
CREATE FUNCTION dbqueue._do_change_qtm_plan(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._full_address('QTM', request ->> 'name');
	plan dbqueue._live_plan;
	change jsonb;
BEGIN
	PERFORM dbqueue._require_execute(caller, CASE request -> 'stop'
		WHEN 'true' THEN 'stop_qtm' WHEN 'false' THEN 'start_qtm' ELSE 'create_qtm' END);
	change := CASE WHEN request -> 'stop' IN ('true', 'false') THEN jsonb_build_object('is_paused', request -> 'stop')
			  ELSE dbqueue._parse_qtm_option(address, request ->> 'option', request ->> 'value') END;

	PERFORM dbqueue._require_administered('QTM', address);
	IF split_part(address, ':', 3) = 'default' AND dbqueue._place_of(address) <> dbqueue._here()
		AND (dbqueue._own_plan(caller, 'qtm', address, true)).id IS NULL
	THEN
		PERFORM dbqueue._add_plan(caller, 'qtm', address, '{"instances": 1, "tokens": 1}');
	END IF;
	plan := dbqueue._own_plan(caller, 'qtm', address, false);
	PERFORM dbqueue._check_qtm_plan(address, plan.definition || change);
	PERFORM dbqueue._change_plan(plan.id, change);
	UPDATE dbqueue._plan p SET owner = caller WHERE p.id = plan.id;
	RETURN NULL;
END
$$;

-- Deals with the planned transfers of a QTM that is being dropped.
CREATE FUNCTION dbqueue._release_qtm_plans(caller regrole, address text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	route dbqueue._routes;
BEGIN
	IF split_part(address, ':', 3) = 'default' THEN
		RAISE dependent_objects_still_exist USING MESSAGE = format('QTM "%s" cannot be dropped', address),
			HINT = 'It has a process only while it has services. dbqueue.stop_qtm() stops it.';
	END IF;
	FOR route IN
		SELECT * FROM dbqueue._routes r
		WHERE r.is_planned AND dbqueue._place_of(r.source) || ':' || (r.options ->> 'qtm') = address
		ORDER BY r.name
	LOOP
		IF force IS NOT TRUE THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('service "%s" runs in QTM "%s"', route.name, address),
				HINT = 'Drop the service or move it to another QTM first, or pass force => true.';
		END IF;
		PERFORM dbqueue._require_role(caller, route.owner, 'transfer', route.name);
		PERFORM dbqueue._retire_plan(route.id, true);
	END LOOP;
END
$$;
