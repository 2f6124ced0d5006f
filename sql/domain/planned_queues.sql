-- The plans of queues. A message type is the catalog's own, and travels with the queues that take it.

-- Checks the way of a planned queue's dead letters, which may lead through other plans.
CREATE FUNCTION dbqueue._check_queue_plan(address text, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	prefix text := dbqueue._place_of(address) || ':';
	chain text[] := ARRAY[address];
	link text := prefix || (options ->> 'dead_letter');
BEGIN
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
	IF NOT dbqueue._claim_address(caller, 'queue', address, request -> 'if_not_exists' = 'true') THEN
		RETURN NULL;
	END IF;
	options := dbqueue._checked_queue_options(address, NULL, request -> 'options', dbqueue._place_of(address));
	PERFORM dbqueue._check_queue_plan(address, options);
	PERFORM dbqueue._add_plan(caller, 'queue', address, options);
	RETURN jsonb_build_object();
END
$$;

CREATE FUNCTION dbqueue._do_set_queue_plan_option(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text := dbqueue._full_address('queue', request ->> 'name');
	plan dbqueue._live_plan := dbqueue._own_plan(caller, 'queue', address, false);
	options jsonb := dbqueue._checked_queue_options(address, plan.definition, request -> 'options',
													dbqueue._place_of(address));
BEGIN
	PERFORM dbqueue._check_queue_plan(address, options);
	PERFORM dbqueue._redefine_plan(plan.id, options);
	IF request -> 'options' ? 'message_types' THEN
		PERFORM dbqueue._check_routes_of(address);
		PERFORM dbqueue._check_attachments_of(address, options);
	END IF;
	RETURN NULL;
END
$$;
