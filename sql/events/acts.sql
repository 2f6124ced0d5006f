-- The acts that run with their caller's rights, each called by _witness(). They cannot be elevated, since they
-- may set off users' triggers and index expressions.

CREATE FUNCTION dbqueue._event_of(kind text, name text, action text, detail text, options jsonb) RETURNS jsonb
LANGUAGE sql STABLE
RETURN jsonb_build_object('entity', kind || ' ' || name, 'action', action, 'detail', detail,
						  'queue', CASE kind WHEN 'queue' THEN name ELSE options ->> 'queue' END);

CREATE FUNCTION dbqueue._act_create(request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	kind text := request ->> 'kind';
	name text := dbqueue._local_name(dbqueue._noun(kind), request ->> 'name');
	options jsonb := request -> 'options';
	if_not_exists boolean := (request ->> 'if_not_exists')::boolean;
	is_created boolean;
BEGIN
	is_created := CASE kind
		WHEN 'queue' THEN dbqueue._create_queue(name, options, if_not_exists)
		WHEN 'capture' THEN dbqueue._create_capture(name, options, if_not_exists)
		WHEN 'token_group' THEN dbqueue._create_token_group(name, options, if_not_exists) END;
	IF is_created IS NOT TRUE THEN
		RETURN NULL;
	END IF;
	options := (dbqueue._present(kind, name)).options;
	RETURN dbqueue._event_of(kind, name, 'create', dbqueue._list_options(kind, options), options);
END
$$;

-- The entity is held first, so that what it had is not changed by another in between.
CREATE FUNCTION dbqueue._act_change(request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	kind text := request ->> 'kind';
	name text := dbqueue._local_name(dbqueue._noun(kind), request ->> 'name');
	changes jsonb := request -> 'options';
	previous jsonb;
	options jsonb;
BEGIN
	CASE kind
		WHEN 'queue' THEN PERFORM dbqueue._hold_queue_for_change(name, changes);
		WHEN 'capture' THEN PERFORM dbqueue._hold_capture(name, false);
		WHEN 'token_group' THEN PERFORM dbqueue._hold_token_group(name, false);
	END CASE;
	previous := (dbqueue._present(kind, name)).options;
	CASE kind
		WHEN 'queue' THEN PERFORM dbqueue._change_queue(name, changes);
		WHEN 'capture' THEN PERFORM dbqueue._change_capture(name, changes);
		WHEN 'token_group' THEN PERFORM dbqueue._change_token_group(name, changes);
	END CASE;
	options := (dbqueue._present(kind, name)).options;
	RETURN (SELECT dbqueue._event_of(kind, name, 'change', detail, options)
			FROM dbqueue._list_changes(kind, previous, options) detail WHERE detail IS NOT NULL);
END
$$;

CREATE FUNCTION dbqueue._act_purge(request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	name text := dbqueue._local_name('queue', request ->> 'queue');
	unsent bigint;
	removed bigint;
BEGIN
	PERFORM dbqueue._require_execute(quote_ident(current_user)::regrole, 'purge');
	unsent := dbqueue._note_unsent(dbqueue._hold_for_purge(name));
	removed := dbqueue._purge(name);
	RETURN dbqueue._event_of('queue', name, 'purge',
							 concat(dbqueue._count_of_messages(removed), ', ' || nullif(unsent, 0)::text || ' of them unsent'),
							 NULL) || jsonb_build_object('removed', removed);
END
$$;

CREATE FUNCTION dbqueue._act_call_site(request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	function_name text := request ->> 'function';
	action text := dbqueue._action_of_call(function_name);
	address text := dbqueue._address_at_site('entity', request ->> 'address');
	arguments text[] := dbqueue._texts(request -> 'arguments');
	name text := substr(address, strpos(address, ':') + 1);
	result text[];
BEGIN
	IF action IS NULL OR address IS NULL THEN
		RAISE invalid_parameter_value USING MESSAGE = 'that is no act at a site';
	END IF;
	result := dbqueue._run_at_site(function_name, address, arguments, (request ->> 'blocker')::bigint);
	IF result[1] IS NULL OR (action = 'redrive' AND result[1] = '0') THEN
		RETURN NULL;
	END IF;

	RETURN jsonb_build_object('rows', result, 'action', action, 'entity', CASE
		WHEN action = 'redrive' THEN 'queue ' || name
		WHEN action IN ('start', 'stop') THEN 'qtm ' || name
		WHEN function_name = 'resume_capture' THEN 'capture ' || name
		WHEN function_name = 'rewind_listener' THEN format('listener %s of %s', arguments[1], name)
		ELSE coalesce((dbqueue._planned_service(address)).kind, 'service') || ' ' || name END,
		'detail', CASE action
		WHEN 'redrive' THEN dbqueue._count_of_messages(result[1]::bigint)
		WHEN 'skip' THEN 'message ' || result[1]
		WHEN 'rewind' THEN 'to message ' || coalesce(nullif(result[1], ''), arguments[cardinality(arguments)]) END);
END
$$;
