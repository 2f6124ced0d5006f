-- Reaching a site from the catalog, with the current role's user mapping.

-- The statement that the current role needs before it can use a server, or NULL.
CREATE FUNCTION dbqueue._missing_mapping(server text) RETURNS text
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
	SELECT format('role "%s" has no user mapping for server "%s". In database "%s", run: %s',
				  current_user, server, current_database(), dbqueue._mapping_statement(quote_ident(current_user), server))
	FROM pg_catalog.pg_foreign_server s
	WHERE s.srvname = server AND NOT EXISTS (
		SELECT FROM pg_catalog.pg_user_mappings m
		WHERE m.srvid = s.oid AND (m.umuser = 0 OR m.usename = current_user));
END;

-- The server that leads to a site. An error unless the current role can connect through it.
CREATE FUNCTION dbqueue._way_to(place text) RETURNS name
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	server text := (dbqueue._find_data_source(place)).server;
	missing text := dbqueue._missing_mapping(server);
BEGIN
	PERFORM dbqueue._refuse_copy('connects to no site');
	PERFORM dbqueue._require_server(quote_ident(current_user)::regrole, server);
	IF missing IS NOT NULL THEN
		RAISE undefined_object USING MESSAGE = missing;
	END IF;
	RETURN server;
END
$$;

-- The part of a request by which a database can tell whether it is the site that is meant.
CREATE FUNCTION dbqueue._addressee(place text) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (SELECT jsonb_build_object('version', 1, 'domain', s.domain, 'id', s.domain_id,
								  'data_source', split_part(place, ':', 2))
		FROM dbqueue._site s);

-- The full address of an entity at one of this catalog's sites, or NULL if it is anywhere else.
CREATE FUNCTION dbqueue._address_at_site(kind text, address text) RETURNS text
LANGUAGE sql STRICT
BEGIN ATOMIC
	SELECT a.address FROM dbqueue._full_address(kind, _address_at_site.address) a (address)
	JOIN dbqueue._data_source d ON d.place = dbqueue._place_of(a.address)
	WHERE dbqueue._is_catalog() AND NOT dbqueue._is_foreign(d.place);
END;

-- Likewise. A service that the catalog defines needs no address.
CREATE FUNCTION dbqueue._service_at_site(service text) RETURNS text
LANGUAGE sql STRICT
RETURN CASE WHEN dbqueue._is_catalog()
	THEN dbqueue._address_at_site('service', coalesce((dbqueue._planned_service(service)).address, service)) END;

-- See src/net/database/call.c.
CREATE FUNCTION dbqueue._call_at(server name, addressee jsonb, function_name text, arguments text[], only_if text)
RETURNS text[]
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_call_at';

-- Calls a public function at a site, with the entity's name and then these arguments, and returns its rows as text.
-- With `blocker`, the site rolls back a skip of any other message.
CREATE FUNCTION dbqueue._run_at_site(function_name text, address text, arguments text[], blocker bigint DEFAULT NULL)
RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	place text := dbqueue._place_of(address);
	result text[];
BEGIN
	result := dbqueue._call_at(dbqueue._way_to(place), dbqueue._addressee(place), function_name,
							   array_prepend(split_part(address, ':', 3), arguments), blocker::text);
	IF result IS NULL THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('data source "%s" has not joined the domain', dbqueue._data_source_name(place)),
			HINT = 'Call dbqueue.implement() first.';
	ELSIF blocker IS NOT NULL THEN
		PERFORM dbqueue._require_blocker(address, blocker, result[1]::bigint);
	END IF;
	RETURN result;
EXCEPTION WHEN undefined_function THEN
	IF strpos(SQLERRM, format('dbqueue.%s(', function_name)) = 0 THEN
		RAISE;
	END IF;
	RAISE undefined_function USING
		MESSAGE = format('data source "%s" has a version of dbqueue that lacks the function %s',
						 dbqueue._data_source_name(place), function_name),
		HINT = format('Install version %s or later there, and run ALTER EXTENSION dbqueue UPDATE.', dbqueue._library_version());
END
$$;

-- What dbqueue.events calls it when a function is called at a site; NULL if such a call leaves no event.
CREATE FUNCTION dbqueue._action_of_call(function_name text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN substring(function_name FROM '^(pause|redrive|resume|rewind|run_now|skip|start|stop)');

-- Like _run_at_site(), and records an act here too, since the site knows only the mapped user.
CREATE FUNCTION dbqueue._call_site(function_name text, address text, arguments text[] DEFAULT '{}',
								   blocker bigint DEFAULT NULL) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF dbqueue._action_of_call(function_name) IS NULL THEN
		RETURN dbqueue._run_at_site(function_name, address, arguments);
	END IF;

	-- There is no event, and so no result, if nothing has moved.
	RETURN coalesce(
		dbqueue._texts(dbqueue._witness('call_site', jsonb_build_object(
			'function', function_name, 'address', address, 'arguments', arguments, 'blocker', blocker)) -> 'rows'),
		ARRAY[CASE dbqueue._action_of_call(function_name) WHEN 'redrive' THEN '0' END]);
END
$$;
