-- The plans of transfers and QTMs, and the checks on routes that span databases.

CREATE TYPE dbqueue._transfer_arguments AS (
	source text, target text, qtm text, retention interval, subject text, message_types text[],
	starts_at timestamptz, every interval, duration interval, time_zone text
);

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
