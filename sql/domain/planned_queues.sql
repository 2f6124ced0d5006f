-- The plans of queues. A message type is the catalog's own, and travels with the queues that take it.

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
