-- The plans of transfers and QTMs, and what the plans of all services share.

-- Keeps the QTM of a planned service as it is. `reader` is that service, if it must keep its messages in order.
CREATE FUNCTION dbqueue._check_planned_qtm(place text, qtm_name text, reader text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	tokens integer;
BEGIN
	IF place = dbqueue._here() THEN
		tokens := (dbqueue._hold_qtm(qtm_name)).tokens;
	ELSE
		-- "default" cannot be dropped, so those who use it need not wait for one another.
		PERFORM dbqueue._own_plan(NULL, 'qtm', place || ':' || qtm_name, false) WHERE qtm_name <> 'default';
		SELECT (p.definition ->> 'tokens')::integer INTO tokens FROM dbqueue._live_plan p
		WHERE p.kind = 'qtm' AND p.name = qtm_name AND p.place = _check_planned_qtm.place;
	END IF;
	PERFORM dbqueue._check_order_kept(qtm_name, tokens, reader);
END
$$;

-- For a new plan of a service that reads this source queue.
CREATE FUNCTION dbqueue._require_one_qtm(source_address text, qtm_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	other_qtm text := (
		SELECT min(reader.qtm) FROM (
			SELECT r.options ->> 'qtm' FROM dbqueue._routes r WHERE r.source = source_address
			UNION ALL
			SELECT s.qtm FROM dbqueue._planned_services s WHERE s.queue = source_address AND s.reads_source) reader (qtm)
		WHERE reader.qtm <> qtm_name);
BEGIN
	IF other_qtm IS NOT NULL THEN
		RAISE invalid_parameter_value USING MESSAGE = format('queue "%s" is read by QTM "%s"', source_address, other_qtm),
			DETAIL = 'All the services that read one source queue belong to one QTM.',
			HINT = format('Pass qtm => %L.', other_qtm);
	END IF;
END
$$;

-- The services that read one source queue can only move together.
CREATE FUNCTION dbqueue._move_planned_readers(source_address text, qtm_name text) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._change_plan(s.id, jsonb_build_object('qtm', qtm_name))
	FROM dbqueue._planned_services s WHERE s.queue = source_address AND s.reads_source;
END;

-- Checks a planned transfer's whole definition, new or changed, and returns it as it is to be stored.
-- Its source is a bare name at `place`, and its target an address as the caller would give it.
CREATE FUNCTION dbqueue._checked_transfer_plan(name text, place text, given jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source text := place || ':' || (given ->> 'source');
	options jsonb := dbqueue._checked_options('transfer', name, given - 'source', place);
	service dbqueue._service := (NULL, name, 'transfer', NULL, NULL, options, false);
	target text := options ->> 'target';
BEGIN
	PERFORM dbqueue._check_source(service, source, (dbqueue._require_queue(source)).options);
	PERFORM dbqueue._check_route(name, source, target, nullif(options -> 'message_types', 'null'));
	PERFORM dbqueue._check_planned_qtm(place, options ->> 'qtm', name);

	RETURN dbqueue._stored_options('transfer', options || dbqueue._checked_schedule(service) || jsonb_build_object(
		'source', given -> 'source', 'is_paused', given -> 'is_paused',
		'target', CASE dbqueue._place_of(target) WHEN place THEN split_part(target, ':', 3) ELSE target END));
END
$$;

CREATE FUNCTION dbqueue._do_plan_transfer(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	given jsonb := dbqueue._with_defaults('transfer', request ->> 'name', request -> 'options');
	source text := dbqueue._full_address('queue', given ->> 'source');
	place text := dbqueue._place_of(source);
	transfer text := dbqueue._name_at(place, 'transfer', coalesce(request ->> 'name', ''));
	source_owner regrole := (dbqueue._require_queue(source)).owner;
	definition jsonb;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'create_transfer');
	PERFORM dbqueue._require_role(caller, source_owner, 'queue', source);
	IF NOT dbqueue._claim_service_name(transfer, request -> 'if_not_exists' = 'true') THEN
		RETURN NULL;
	END IF;

	definition := dbqueue._checked_transfer_plan(transfer, place,
		given || jsonb_build_object('source', split_part(source, ':', 3)));
	PERFORM dbqueue._require_one_qtm(source, definition ->> 'qtm');
	PERFORM dbqueue._add_plan(source_owner, 'transfer', place || ':' || transfer, definition);
	RETURN jsonb_build_object();
END
$$;

CREATE FUNCTION dbqueue._do_set_transfer_plan_option(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	plan dbqueue._live_plan :=
		dbqueue._own_plan(caller, 'transfer', (dbqueue._planned_service(request ->> 'name')).address, false);
	route dbqueue._routes := (SELECT r FROM dbqueue._routes r WHERE r.id = plan.id);
	checked jsonb;
BEGIN
	PERFORM dbqueue._require_known_options('transfer', plan.name, request -> 'options', is_change => true);
	checked := dbqueue._checked_transfer_plan(plan.name, dbqueue._place_of(plan.address),
		plan.definition || jsonb_build_object('target', route.target) || coalesce(request -> 'options', '{}'));
	PERFORM dbqueue._redefine_plan(plan.id, checked);
	PERFORM dbqueue._move_planned_readers(route.source, checked ->> 'qtm');
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._do_pause_plan(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	plan dbqueue._live_plan :=
		(SELECT dbqueue._own_plan(caller, s.kind, s.address, false) FROM dbqueue._planned_service(request ->> 'name') s);
BEGIN
	PERFORM dbqueue._change_plan(plan.id, jsonb_build_object('is_paused', request -> 'pause' = 'true'));
	RAISE NOTICE '% "%" is % at the next dbqueue.implement()', plan.kind, plan.name,
		CASE request -> 'pause' WHEN 'true' THEN 'paused' ELSE 'resumed' END;
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._check_qtm_plan(address text, definition jsonb) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._check_qtm_size(address, (definition ->> 'instances')::integer,
								   (definition ->> 'tokens')::integer);
	SELECT dbqueue._check_order_kept(_check_qtm_plan.address, (_check_qtm_plan.definition ->> 'tokens')::integer, min(s.name))
	FROM dbqueue._planned_services s WHERE s.reads_source AND s.place || ':' || s.qtm = _check_qtm_plan.address;
END;

-- The options of a site's QTM "default" until the catalog changes them.
CREATE FUNCTION dbqueue._default_qtm() RETURNS jsonb
LANGUAGE sql
RETURN dbqueue._checked_options('qtm', 'default', dbqueue._with_defaults('qtm', 'default', '{}'));

-- A plan's options as its owner would give them from here, or NULL if there is no such plan.
CREATE FUNCTION dbqueue._plan_options(kind text, address text) RETURNS jsonb
LANGUAGE sql
RETURN CASE kind
	WHEN 'transfer' THEN (
		SELECT r.options || jsonb_build_object('source', r.source, 'target', r.target) FROM dbqueue._routes r
		WHERE r.is_planned AND dbqueue._place_of(r.source) || ':' || r.name = address)
	ELSE coalesce(
		(SELECT p.definition FROM dbqueue._live_plan p
		 WHERE p.kind = _plan_options.kind AND p.address = _plan_options.address),
		(SELECT dbqueue._default_qtm() FROM dbqueue._data_source d
		 WHERE kind = 'qtm' AND address = d.place || ':default' AND NOT dbqueue._is_foreign(d.place)))
END;

CREATE FUNCTION dbqueue._do_plan_qtm(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._full_address('QTM', request ->> 'name');
	definition jsonb;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'create_qtm');
	IF dbqueue._place_of(address) = dbqueue._here() THEN
		RETURN dbqueue._do_create_qtm(caller, request);
	ELSIF NOT dbqueue._claim_address(caller, 'qtm', address, request -> 'if_not_exists' = 'true') THEN
		RETURN NULL;
	END IF;
	definition := dbqueue._checked_options('qtm', address, dbqueue._with_defaults('qtm', address, request -> 'options'));
	PERFORM dbqueue._check_qtm_plan(address, definition);
	PERFORM dbqueue._add_plan(caller, 'qtm', address, definition);
	RETURN jsonb_build_object();
END
$$;

-- Stops or starts a QTM, or changes its options. A site's "default" gets a plan when it is first changed.
CREATE FUNCTION dbqueue._do_change_qtm_plan(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._full_address('QTM', request ->> 'name');
	plan dbqueue._live_plan;
	change jsonb;
BEGIN
	PERFORM dbqueue._require_execute(caller, CASE request -> 'pause'
		WHEN 'true' THEN 'stop_qtm' WHEN 'false' THEN 'start_qtm' ELSE 'create_qtm' END);
	change := CASE WHEN request -> 'pause' IN ('true', 'false') THEN jsonb_build_object('is_paused', request -> 'pause')
			  ELSE dbqueue._checked_changes('qtm', address, request -> 'options') END;

	PERFORM dbqueue._require_administered('QTM', address);
	IF split_part(address, ':', 3) = 'default' AND dbqueue._place_of(address) <> dbqueue._here()
		AND (dbqueue._own_plan(caller, 'qtm', address, true)).id IS NULL
	THEN
		PERFORM dbqueue._add_plan(caller, 'qtm', address, dbqueue._default_qtm());
	END IF;
	plan := dbqueue._own_plan(caller, 'qtm', address, false);
	PERFORM dbqueue._check_qtm_plan(address, plan.definition || change);
	PERFORM dbqueue._change_plan(plan.id, change);
	UPDATE dbqueue._plan p SET owner = caller WHERE p.id = plan.id;
	RETURN NULL;
END
$$;
