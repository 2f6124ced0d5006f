-- Forms of value that the description of the options refers to.

-- A relative ipc path would lie in the data directory. 107 bytes is what a socket address holds.
CREATE FUNCTION dbqueue._is_valid_url(url text) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	host CONSTANT text := '(?:[A-Za-z0-9._-]*|[*]|[[][0-9A-Fa-f:.]+[]])';
	port text;
BEGIN
	IF url IS NULL OR octet_length(url) > 1024 THEN
		RETURN false;
	ELSIF starts_with(url, 'ipc://') THEN
		RETURN url ~ '^ipc:///.*[^/]$' AND octet_length(url) - length('ipc://') <= 107;
	END IF;
	port := coalesce(substring(url FROM '^(?:tcp|tls[+]tcp)://' || host || ':([0-9]{1,5})$'),
					 substring(url FROM '^wss?://' || host || ':([0-9]{1,5})(?:/[!-~]*)?$'));
	RETURN coalesce(port::integer BETWEEN 1 AND 65535, false);
END
$$;

-- The SET clause undoes set_config on return.
CREATE FUNCTION dbqueue._is_time_zone(zone text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
BEGIN
	RETURN set_config('timezone', zone, true) IS NOT NULL;
EXCEPTION WHEN data_exception THEN
	RETURN false;
END
$$;

-- Has no search_path of its own, since it is to use the caller's. An unknown name comes back as it is.
CREATE FUNCTION dbqueue._qualified_function(name text) RETURNS text
LANGUAGE sql STABLE STRICT
RETURN coalesce(
	(SELECT format('%s.%I', p.pronamespace::regnamespace, p.proname) FROM pg_catalog.pg_proc p
	 WHERE p.oid = to_regprocedure(CASE WHEN name LIKE '%)' THEN name ELSE name || '(dbqueue.message)' END)
		AND p.pronargs = 1 AND p.proargtypes[0] = 'dbqueue.message'::regtype),
	name);
